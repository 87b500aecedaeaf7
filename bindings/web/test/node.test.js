// The package's calls, pushes and rooms, in Node.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Channel, RelayedMatch, connect, decode, encode, logIn } from "tickwire";
import { Code } from "tickwire/protocol";
import { Add, Buy, Everything, Shout, Stall } from "./built/game.g.js";
import { dial, sleep } from "./built/players.js";
import { partner, serve, tickwire } from "./harness.js";

const server = await serve(partner);
const next = (client, event) => new Promise((resolve) => client.on(event, (...told) => resolve(told)));

async function join(context) {
  const client = await dial({ addresses: server.ws });
  context.after(() => client.destroy());
  return client;
}

test("a call ends with its response, its own error, a timeout or a cancel", async (context) => {
  const client = await join(context);
  assert.equal(await client.call(Add, { item0: 2, item1: 3 }), 5);
  await assert.rejects(client.call(Add, { item0: 100, item1: 7 }), { error: { kind: "TooLarge", value: { by: 7 } } });
  await assert.rejects(client.call(Add, { item0: 1001, item1: 0 }), /1001/);
  await assert.rejects(client.call(Add, { item0: "2", item1: 0 }), /"2" is not a whole number/);
  await assert.rejects(client.call(Stall, undefined, { timeout: 50 }), { code: Code.Deadline });
  await assert.rejects(client.call(Stall, undefined, { signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
});

test("a critical request that repeats its key is done once", async (context) => {
  const [client, key] = [await join(context), {}];
  const counts = [await client.call(Buy, undefined, { key }), await client.call(Buy, undefined, { key }), await client.call(Buy, undefined)];
  assert.deepEqual(counts, [1, 1, 2]);
});

test("every kind of field is the same as in Rust", async (context) => {
  const client = await join(context);
  const blank = Everything.read(new (await import("tickwire/flat")).Cursor(new Uint8Array(1024)));
  const { error } = await client.call(Everything, { ...blank, this: [1, 0, 0], base: [1, 0, 0, 0] }).catch((failure) => failure);
  assert.deepEqual([error.long, error.ulong, error.uint, error.toString, error.byte], [-(2n ** 63n), 2n ** 64n - 1n, 2 ** 32 - 1, "héllo 世界", Uint8Array.of(0, 255, 7)]);
  assert.deepEqual(await client.call(Everything, error), error);
  assert.throws(() => decode(Everything, encode(Everything, error).subarray(0, 9)), /ends|short|truncated/i);
});

test("a push comes, and a room has all five classes", async (context) => {
  const [one, other] = [await join(context), await join(context)];
  const shout = { value: "é".repeat(2000) };
  one.notify(Shout, shout);
  assert.deepEqual(await new Promise((resolve) => one.onPush(Shout, resolve)), shout);
  for (const client of [one, other]) await client.join({ kind: "messages" });
  for (const [number, channel] of Object.values(Channel).map((of) => of(1)).entries()) {
    one.send(channel, Uint8Array.of(255, number));
    const [data, came] = await next(other, "message");
    assert.deepEqual([data.at(-1), came], [number, channel === Channel.latest(1) ? Channel.unreliable(1) : channel]);
  }
});

test("what is not bytes is refused", async (context) => {
  const client = await join(context);
  for (const data of [7, new ArrayBuffer(2), Float32Array.of(1.5)]) assert.throws(() => client.send(Channel.ordered(0), data), /is not a Uint8Array/);
});

test("a listener that throws is reported, and the others are told", async (context) => {
  const [client, reports, soon] = [await join(context), [], queueMicrotask];
  context.mock.method(globalThis, "queueMicrotask", (work) => soon(() => Promise.resolve().then(work).catch(({ message }) => reports.push(message))));
  client.on("closed", () => assert.fail("the game's fault"));
  await client.close();
  await sleep(0);
  assert.deepEqual(reports, ["the game's fault"]);
});

test("no message is missed by listening once a join has ended", async (context) => {
  const [talker, room] = [await join(context), { kind: "messages", label: "busy" }];
  await talker.join(room);
  const clients = await Promise.all([1, 2, 3, 4].map(() => join(context)));
  const chatter = setInterval(() => talker.send(Channel.ordered(0), Uint8Array.of(255)), 4);
  context.after(() => clearInterval(chatter));
  for (const client of clients) {
    let early = 0;
    client.on("message", () => early++);
    const missed = client.join(room).then(() => early);
    await sleep(0);
    // While this thread is busy, the answer and some messages pile up.
    for (const end = performance.now() + 30; performance.now() < end; ) talker.update();
    assert.equal(await missed, 0);
    await next(client, "message");
  }
});

test("a held seat is taken again only for its own kind of room, and a search needs no frames", async (context) => {
  const [{ http }, proof] = [await serve(tickwire), { device: "a device that is the same each time" }];
  const again = async (who = proof) => {
    const client = await connect(await logIn(http, who));
    context.after(() => client.destroy());
    return client;
  };
  const lobby = await (await again()).join({ kind: "messages" });
  // Each login races with the end of the last one's session.
  for (let reload = 0; reload < 15; reload++) assert.equal((await (await again()).rejoin())?.id, lobby.id);
  const client = await again();
  const match = new RelayedMatch(client, { start() {}, step() {}, sync() {} }, { build: "idle 1" });
  match.on("putOut", () => {});
  assert.equal((await match.join(match.header(30, 2))).kind, "lockstep");
  const other = await again({ device: "another device, for the opponent" });
  await assert.rejects(client.findMatch({ mode: "duel" }), /played with the build "duel 1", and this is "idle 1"/);
  const [own, others] = await Promise.all([client, other].map((it) => it.findMatch({ mode: "duel", build: "duel 1" })));
  assert.equal(own.room.id, others.room.id);
});

test("a client that is closed says so", async (context) => {
  const client = await join(context);
  const waiting = assert.rejects(client.call(Stall, undefined), { name: "CallError" });
  await client.close();
  await waiting;
  assert.throws(() => client.update(), /the client is closed/);
  await assert.rejects(client.call(Buy, undefined), /the client is closed/);
});

test("two guests log in and find a match", async (context) => {
  const { http } = await serve(tickwire);
  const clients = await Promise.all([0, 1].map(async () => connect(await logIn(http))));
  context.after(() => clients.forEach((client) => client.destroy()));
  const [one, other] = await Promise.all(clients.map((client) => client.findMatch({ mode: "duel" })));
  assert.deepEqual([one.room.id, one.seat + other.seat], [other.room.id, 1]);
  await assert.rejects(logIn(http, { email: "nobody@example.com", password: "not the password" }), /^TickwireError: [A-Z_]+: /);
});
