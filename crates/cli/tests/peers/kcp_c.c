// A client on the unmodified C library of KCP. It sends messages of up to 44 fragments to a port on loopback, and prints how
// many came back whole and in order.

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "ikcp.h"

enum { COUNT = 100, LONGEST = 60000, PATIENCE_MS = 60000 };

static int output(const char *datagram, int length, ikcpcb *kcp, void *udp) {
  (void)kcp;
  return (int)send(*(int *)udp, datagram, (size_t)length, 0);
}

static int fill(char *message, int number) {
  const int lengths[] = {1, 1376, 1377, 5000, LONGEST}, length = lengths[number % 5];
  for (int place = 0; place < length; place++) message[place] = (char)(number + place % 251);
  return length;
}

static IUINT32 now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (IUINT32)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

int main(int count, char **words) {
  if (count != 2) return 2;
  struct sockaddr_in server = {AF_INET, htons((uint16_t)atoi(words[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  int udp = socket(AF_INET, SOCK_DGRAM, 0), echoed = 0;
  if (connect(udp, (struct sockaddr *)&server, sizeof server) != 0) return 2;
  ikcpcb *kcp = ikcp_create(0x11223344, &udp);
  ikcp_setoutput(kcp, output);
  ikcp_nodelay(kcp, 1, 10, 2, 1);
  ikcp_wndsize(kcp, 256, 256);

  static char message[LONGEST], echo[LONGEST];
  for (int number = 0; number < COUNT; number++) ikcp_send(kcp, message, fill(message, number));
  for (const IUINT32 start = now_ms(); echoed < COUNT && now_ms() - start < PATIENCE_MS;) {
    ikcp_update(kcp, now_ms());
    if (poll(&(struct pollfd){udp, POLLIN, 0}, 1, 1) > 0 && ikcp_input(kcp, echo, recv(udp, echo, LONGEST, 0)) < 0) return 1;
    for (int length; (length = ikcp_recv(kcp, echo, LONGEST)) >= 0; echoed++) {
      if (length != fill(message, echoed) || memcmp(echo, message, (size_t)length) != 0) return 1;
    }
  }
  printf("%d\n", echoed);
}
