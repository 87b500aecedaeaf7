// The figures in docs/limits.md, at each limit and one past it, with a socket and a clock that the tests drive.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { Line } from "../dist/line.js";
import { logIn } from "../dist/login.js";

/** A line that has dialled to send packet 0, and each socket that it has made. */
function dial(context) {
  const [sockets, real] = [[], globalThis.WebSocket];
  globalThis.WebSocket = class {
    bufferedAmount = 0;
    sent = [];
    constructor() {
      sockets.push(this);
    }
    send(packet) {
      this.sent.push(packet[0]);
    }
  };
  context.after(() => (globalThis.WebSocket = real));
  const line = new Line("ws://127.0.0.1:1", "", () => {});
  line.send(Uint8Array.of(0));
  return { line, sockets };
}

test("four packets wait for a line to open, and then the oldest is lost", (context) => {
  const { line, sockets } = dial(context);
  for (const number of [1, 2, 3, 4]) line.send(Uint8Array.of(number));
  sockets[0].onopen();
  assert.deepEqual(sockets[0].sent, [1, 2, 3, 4]);
});

test("512 packets wait to be read, and then the newest is lost", (context) => {
  const { line, sockets } = dial(context);
  sockets[0].onopen();
  for (let length = 1; length <= 513; length++) sockets[0].onmessage({ data: new ArrayBuffer(length) });
  assert.deepEqual([line.unread.length, line.unread.at(-1).length], [512, 512]);
});

test("a socket that holds back 64 KiB is given no more", (context) => {
  const { line, sockets: [socket] } = dial(context);
  socket.onopen();
  for (const [number, held] of [[1, 65_535], [2, 65_536], [3, 0]]) {
    socket.bufferedAmount = held;
    line.send(Uint8Array.of(number));
  }
  assert.deepEqual(socket.sent, [0, 1, 3]);
});

test("an address that has failed is dialled again after a quarter of a second", async (context) => {
  let now = 0;
  context.mock.method(performance, "now", () => now);
  const { line, sockets } = dial(context);
  sockets[0].onerror();
  await settle();
  const dials = [249, 250].map((time) => {
    now = time;
    line.send(Uint8Array.of(0));
    return sockets.length;
  });
  assert.deepEqual(dials, [1, 2]);
});

test("a login is given up after 15 s", async (context) => {
  const timers = [];
  context.mock.method(AbortSignal, "timeout", (span) => {
    const controller = new AbortController();
    timers.push({ span, controller });
    return controller.signal;
  });
  context.mock.method(globalThis, "fetch", (_, { signal }) => new Promise((_, reject) => (signal.onabort = () => reject(signal.reason))));
  let failure;
  logIn("http://127.0.0.1:1", { device: "a-secret-that-this-device-keeps" }).catch((error) => (failure = error));
  for (const [now, expected] of [[14_999, undefined], [15_000, "TickwireError"]]) {
    for (const { span, controller } of timers) if (span <= now) controller.abort(new DOMException("too late", "TimeoutError"));
    await settle();
    assert.equal(failure?.name, expected);
  }
});
