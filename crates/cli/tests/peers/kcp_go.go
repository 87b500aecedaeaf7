// An echo server and its clients on an unmodified kcp-go, for the tests and for the benchmark of KCP.
//
//	kcp_go [flags] serve        echoes until its input ends
//	kcp_go [flags] call ADDR    checks the echoes of its messages
//
// Each ends by printing how many datagrams its FEC rebuilt, and the microseconds of CPU that it took.
package main

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/xtaci/kcp-go"
)

var (
	data    = flag.Int("data", 0, "FEC's shards of data")
	parity  = flag.Int("parity", 0, "FEC's shards of parity")
	crc     = flag.Bool("crc", false, "the cipher none")
	keyFile = flag.String("key", "", "a file with a key for AES-GCM")
	stream  = flag.Bool("stream", false, "stream mode, with a length before each message")
	clients = flag.Int("clients", 1, "how many call")
	count   = flag.Int("count", 300, "the messages of each")
	size    = flag.Int("size", 200, "the bytes of each")
	gap     = flag.Duration("gap", 2*time.Millisecond, "the time between two")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Debian's kcp-go is older than its AES-GCM, so that framing is put beneath it here.
type sealed struct {
	net.PacketConn
	key cipher.AEAD
}

func (socket sealed) WriteTo(plain []byte, to net.Addr) (int, error) {
	nonce := make([]byte, socket.key.NonceSize())
	must(rand.Read(nonce))
	_, err := socket.PacketConn.WriteTo(socket.key.Seal(nonce, nonce, plain, nil), to)
	return len(plain), err
}

func (socket sealed) ReadFrom(buffer []byte) (int, net.Addr, error) {
	length, from, err := socket.PacketConn.ReadFrom(buffer)
	if err != nil {
		return 0, from, err
	}
	start := socket.key.NonceSize()
	return copy(buffer, must(socket.key.Open(nil, buffer[:start], buffer[start:length], nil))), from, nil
}

func open() (kcp.BlockCrypt, net.PacketConn) {
	socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	must(0, socket.SetReadBuffer(4<<20))
	if *crc {
		return must(kcp.NewNoneBlockCrypt(nil)), socket
	} else if *keyFile != "" {
		return nil, sealed{socket, must(cipher.NewGCM(must(aes.NewCipher(must(os.ReadFile(*keyFile))))))}
	}
	return nil, socket
}

func turbo(session *kcp.UDPSession) *kcp.UDPSession {
	session.SetNoDelay(1, 10, 2, 1)
	session.SetWindowSize(256, 256)
	session.SetStreamMode(*stream)
	return session
}

func serve() {
	block, socket := open()
	listener := must(kcp.ServeConn(block, *data, *parity, socket))
	fmt.Println("listening on", socket.LocalAddr())
	go func() {
		for {
			session := turbo(must(listener.AcceptKCP()))
			go io.CopyBuffer(session, session, make([]byte, 4096))
		}
	}()
	must(io.Copy(io.Discard, os.Stdin))
}

func message(number int) []byte {
	body := bytes.Repeat([]byte{byte(number)}, *size)
	if *stream {
		return append([]byte{0, 0, byte(*size >> 8), byte(*size)}, body...)
	}
	return body
}

func call(address string, start time.Time) {
	block, socket := open()
	session := turbo(must(kcp.NewConn(address, block, *data, *parity, socket)))
	must(0, session.SetDeadline(start.Add(time.Duration(*count)**gap+time.Minute)))
	go func() {
		for number := 0; number < *count; number++ {
			time.Sleep(time.Until(start.Add(time.Duration(number) * *gap)))
			must(session.Write(message(number)))
		}
	}()
	echo := message(0)
	for number := 0; number < *count; number++ {
		must(io.ReadFull(session, echo))
		if !bytes.Equal(echo, message(number)) {
			panic(fmt.Sprint("echo ", number, " is wrong"))
		}
	}
}

func main() {
	flag.Parse()
	if flag.Arg(0) == "serve" {
		serve()
	} else {
		var calls sync.WaitGroup
		for client, start := 0, time.Now(); client < *clients; client++ {
			calls.Add(1)
			// They join over a second, and so are out of step.
			go func(late time.Duration) {
				defer calls.Done()
				call(flag.Arg(1), start.Add(late))
			}(time.Second * time.Duration(client) / time.Duration(*clients))
		}
		calls.Wait()
	}
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	fmt.Println(kcp.DefaultSnmp.Copy().FECRecovered, (usage.Utime.Nano()+usage.Stime.Nano())/1000)
}
