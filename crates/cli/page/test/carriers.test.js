// Chromium's own WebSocket and WebTransport carry a session: a page passes the packets of `tickwire ping` to the server and back.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { launch, tickwire } from "./browser.js";

const site = createServer((_, response) => response.end("<!doctype html>"));
let browser;

before(async () => {
  await once(site.listen(0, "127.0.0.1"), "listening");
  browser = await launch();
});

after(async () => {
  await browser?.close();
  site.close();
});

/** A server for one test, and a page. */
async function start(context, words) {
  const echo = spawn(tickwire, ["echo", ...words.split(" ")]);
  context.after(() => echo.kill());
  const urls = [];
  for await (const line of createInterface(echo.stderr)) {
    const [last] = line.split(" ").slice(-1);
    if (line.startsWith("listening on")) urls.push(last);
    if (line.startsWith("certificate")) {
      // A WebSocket cannot name a certificate by its hash.
      const page = await browser.newPage({ ignoreHTTPSErrors: true });
      await page.goto(`http://127.0.0.1:${site.address().port}/`);
      return { urls, page, hash: [...Buffer.from(last, "hex")] };
    }
  }
}

/** In the page: connects, and from then on `up` sends a packet and `down` is given each that comes. */
async function connect({ url, hash }) {
  if (url.startsWith("ws")) {
    const socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
    socket.onmessage = ({ data }) => window.down([...new Uint8Array(data)]);
    window.up = (packet) => socket.send(new Uint8Array(packet));
    return new Promise((resolve, reject) => Object.assign(socket, { onopen: () => resolve(), onerror: reject }));
  }
  const session = new WebTransport(url, { serverCertificateHashes: [{ algorithm: "sha-256", value: new Uint8Array(hash) }] });
  await session.ready;
  const writer = session.datagrams.writable.getWriter();
  window.up = (packet) => void writer.write(new Uint8Array(packet));
  session.datagrams.readable.pipeTo(new WritableStream({ write: (packet) => void window.down([...packet]) }));
}

for (const [place, carrier] of ["ws", "wss", "https"].entries()) {
  test(`${carrier} carries a session`, async (context) => {
    const { urls, page, hash } = await start(context, "--listen ws://0,wss://0,https://0");
    const udp = createSocket("udp4");
    let client;
    await page.exposeFunction("down", (packet) => udp.send(Buffer.from(packet), client.port, client.address));
    await page.evaluate(connect, { url: `${urls[place]}/play`, hash });
    udp.on("message", (packet, sender) => {
      client = sender;
      page.evaluate((packet) => window.up(packet), [...packet]).catch(() => {});
    });
    await once(udp.bind(0, "127.0.0.1"), "listening");
    context.after(() => page.close().then(() => udp.close()));
    const words = `ping ${udp.address().port} --count 40 --rate 20 --size 3000 --json`;
    const { received, out_of_order, duplicates } = JSON.parse((await promisify(execFile)(tickwire, words.split(" "))).stdout);
    assert.deepEqual([received, out_of_order, duplicates], [40, 0, 0]);
  });
}

test("a page of another origin is refused", async (context) => {
  const { urls, page, hash } = await start(context, "--listen ws://0,https://0 --allow-origin https://game.example");
  for (const url of urls) await assert.rejects(page.evaluate(connect, { url, hash }));
});

test("the door answers text with text", async (context) => {
  const { urls, page } = await start(context, "--door wss://0");
  const echo = await page.evaluate((url) => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send("grüß dich".repeat(10_000));
    return new Promise((resolve) => (socket.onmessage = ({ data }) => resolve(data)));
  }, urls[0]);
  assert.equal(echo, "grüß dich".repeat(10_000));
});
