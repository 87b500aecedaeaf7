// What the C tests share.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tickwire.h"

#define REQUIRE(truth) \
  ((truth) ? (void)0 : (fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #truth, tw_error()), exit(1)))
#define OK(call) REQUIRE((call) == TW_OK)
#define FAILS(call, status, words) REQUIRE((call) == (status) && strstr(tw_error(), words))

static inline int found(TwStatus status) {
  REQUIRE(status >= 0);
  return status == TW_OK;
}

static inline void nap(long milliseconds) {
  struct timespec span = {0, milliseconds * 1000000};
  nanosleep(&span, NULL);
}

static inline TwHandle connect_through(const char *address, const char *link) {
  TwConfig config;
  TW_INIT(config);
  config.addresses = tw_text(address);
  config.link = tw_text(link);
  config.flags = TW_UNPINNED;
  TwHandle client;
  OK(tw_client_open(&config, &client));
  return client;
}

// Passes over the events before one of this kind.
static inline TwEvent await_event(TwHandle link, uint32_t kind, TwBuffer *data) {
  TwEvent event;
  TW_INIT(event);
  while (event.kind != kind) {
    if (!found(tw_poll(link, &event, data))) nap(1);
    REQUIRE(event.kind != TW_EVENT_CLOSED || kind == TW_EVENT_CLOSED);
  }
  return event;
}

static inline void join(TwHandle client, const char *kind, TwBytes setup) {
  TwRoom room;
  TW_INIT(room);
  room.kind = tw_text(kind);
  room.setup = setup;
  OK(tw_client_join(client, &room, NULL));
}
