// How a page gets in, and what it is told when it does not.
/* global Rovers, connect, dial, logIn */
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { blackHole, certify, open, partner, run, serve, through, tickwire } from "./harness.js";

const orders = (all) => (all.length === 0 ? [[]] : all.flatMap((first) => orders(all.filter((it) => it !== first)).map((rest) => [first, ...rest])));

test("two native clients and two pages join one room in every order, and with UDP blocked", { timeout: 300_000 }, async (context) => {
  const [server, pages, hole] = await Promise.all([serve(partner), Promise.all([open(), open()]), blackHole()]);
  let slowest = 0;
  for (const [number, order] of [...orders([0, 1, 2, 3]), [0, 2, 1, 3]].entries()) {
    const [isBlocked, seconds, natives, rooms] = [number === 24, 100 + number, [], new Set()];
    const addresses = isBlocked ? `${hole},https://${hole},${server.ws}` : `${server.udp},${server.https},${server.ws}`;
    for (const player of order) {
      const start = performance.now();
      if (player >= 2) natives.push(run(partner, "rovers", addresses, seconds));
      const [carrier, room] = await (player >= 2 ? natives.at(-1).says(/plays over (\w+) in room (\d+)\n/) : pages[player].evaluate(async ([contact, seconds]) => {
        globalThis.rovers?.client.destroy();
        const { client } = (globalThis.rovers = await Rovers.join(contact, seconds));
        return [client.stats.carrier, String(client.room.id)];
      }, [{ addresses, certificates: server.http }, seconds]));
      slowest = Math.max(slowest, performance.now() - start);
      assert.match(carrier, isBlocked ? /^(ws|websocket)$/ : /^(udp|https|ws|webtransport|websocket)$/);
      rooms.add(room);
    }
    assert.equal(rooms.size, 1);
    natives.forEach((native) => native.kill());
  }
  context.diagnostic(`the slowest took ${Math.round(slowest)} ms`);
});

describe("an exception names its cause", { concurrency: true, timeout: 60_000 }, async () => {
  const [server, picky, page] = await Promise.all([serve(partner), serve(partner, 'origins = ["https://game.example"]'), open()]);
  const { certificates } = await (await fetch(`${picky.http}/v1/server`)).json();
  const causes = {
    "a refused origin": [{ addresses: picky.ws }, /refuses the origin https:\/\/localhost/],
    "a refused origin, over WebTransport": [{ addresses: picky.https, certificates: certificates.join() }, /refuses the origin https:\/\/localhost/],
    "a wrong hash": [{ addresses: server.https, certificates: "ab".repeat(32) }, /its certificate is not of the 1 hashes/],
    "a blocked carrier": [{ addresses: `https://${await blackHole()}` }, /the network blocks it/],
    "an address for native clients": [{ addresses: server.udp }, /a browser needs an address with ws:/],
  };
  for (const [name, [contact, cause]] of Object.entries(causes)) test(name, () => assert.rejects(page.evaluate((contact) => dial(contact), contact), cause));
  test("a login from a refused origin", () => assert.rejects(page.evaluate((url) => logIn(url), picky.http), /has refused the origin/));
});

test("a message of several datagrams goes both ways over WebTransport", { timeout: 60_000 }, async () => {
  const [server, page] = await Promise.all([serve(partner), open()]);
  const echo = await page.evaluate(async (contact) => {
    const [client, { Shout }] = [await dial(contact), await import("/bindings/web/test/built/game.g.js")];
    client.notify(Shout, { value: "x".repeat(5000) });
    return new Promise((resolve) => client.onPush(Shout, resolve));
  }, { addresses: server.https, certificates: server.http });
  assert.equal(echo.value, "x".repeat(5000));
});

test("a session moves to a new line after the certificate was renewed", { timeout: 90_000 }, async () => {
  const { cert, key } = certify("renewed");
  const [server, page] = await Promise.all([serve(tickwire, `cert = "${cert}"\ncert_key = "${key}"`), open()]);
  const hashes = () => page.evaluate(async (url) => String((await (await fetch(`${url}/v1/server`)).json()).certificates), server.http);
  const [{ proxy, address }, old] = [await through("perfect", server.https), await hashes()];
  await page.evaluate(async ([url, addresses]) => void (globalThis.client = await connect({ ...(await logIn(url)), addresses })), [server.http, address]);
  certify("renewed");
  while ((await hashes()) === old) await sleep(100);
  // A new proxy has another port towards the server, and knows nothing of the old line.
  proxy.kill("SIGKILL");
  await page.evaluate(() => new Promise((resolve) => globalThis.client.on("interrupted", resolve)));
  run(tickwire, "proxy", "--listen", address.split("://")[1], "--to", server.https.split("://")[1]);
  assert.equal(await page.evaluate(async () => (globalThis.client.resume(), (await globalThis.client.join({ kind: "messages" })).kind)), "messages");
  await assert.rejects((await open()).evaluate((contact) => dial(contact), { addresses: server.https, certificates: old }), /its certificate is not of/);
});

test("the arena predicts in a page beside native players, and has its seat again after a reload", { timeout: 90_000 }, async () => {
  const server = await serve(tickwire);
  run(tickwire, "bots", server.udp, "--count", 3, "--seconds", 90);
  const page = await open(`/games/arena/web/index.html?server=${server.http}`);
  const frame = () => page.evaluate(() => new Promise((resolve) => addEventListener("frame", ({ detail }) => resolve(detail), { once: true })));
  const until = async (isIt) => {
    for (let seen = await frame(); ; seen = await frame()) if (isIt(seen)) return seen;
  };
  const own = ({ view }) => JSON.stringify(view.units.find(({ id }) => id === 0)?.place);
  const first = await until((seen) => own(seen) && seen.view.units.length > 1 && seen.carrier === "https");
  await page.keyboard.down("KeyS");
  await until((seen) => own(seen) !== own(first));
  await page.keyboard.up("KeyS");
  await page.keyboard.down("KeyE");
  await until(({ effects }) => effects.some(({ outcome }) => outcome === "Predicted"));
  await page.reload();
  const { room, seat } = await frame();
  assert.deepEqual([room, seat], [first.room, first.seat]);
});
