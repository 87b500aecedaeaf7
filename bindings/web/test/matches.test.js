// Whole matches beside native players, and what a page goes through in them. They mostly wait, so they run at once.
/* global Rovers, playTally */
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { open, partner, run, serve, through } from "./harness.js";

const SECONDS = Number(process.env.SECONDS_OF_PLAY ?? 120);
const HIDDEN = Number(process.env.SECONDS_HIDDEN ?? 300);
const server = await serve(partner);
const contact = async (carrier, link = "4g") => ({ addresses: (await through(link, server[carrier])).address, certificates: server.http });

describe("in Chromium", { concurrency: true, timeout: 1000 * (Math.max(SECONDS, HIDDEN) + 240) }, () => {
  test("a player on each carrier and a native one end with the server's state, through 4g", async (context) => {
    const seats = await Promise.all(["ws", "wss", "https"].map(async (carrier) => [carrier, await open(), await contact(carrier)]));
    const native = run(partner, "rovers", server.udp, SECONDS);
    const ends = seats.map(async ([carrier, page, contact]) => {
      const end = await page.evaluate(async ([contact, seconds]) => (await Rovers.join(contact, seconds)).playOut(), [contact, SECONDS]);
      const { predicted, confirmed, cancelled } = end.horns;
      context.diagnostic(`${carrier}: ${end.corrections} corrections, and a round trip of ${end.stats.roundTrip} ms`);
      assert.deepEqual(end.drawn, end.truth);
      assert.deepEqual([end.truth[end.seat].value.colour, end.hasBlended, end.stats.carrier], [77, true, carrier === "https" ? "webtransport" : "websocket"]);
      // There is a gust in every 5 s, and a horn in every 2.
      assert.ok(end.corrections >= SECONDS / 10 && end.corrections < 3 * SECONDS, `${end.corrections} corrections`);
      assert.ok(confirmed > SECONDS / 8 && confirmed + cancelled === predicted, JSON.stringify(end.horns));
    });
    await Promise.all([...ends, native.says(/Rust ends with the server's state/)]);
  });

  for (const [carrier, rollback] of [["ws", false], ["https", true]]) {
    test(`${rollback ? "rollback" : "lockstep"} over ${carrier} agrees with a native player on every checksum`, async () => {
      const [page, seconds] = [await open(), SECONDS + Number(rollback)];
      const played = page.evaluate((given) => playTally(...given), [await contact(carrier), seconds, rollback]);
      const [end] = await Promise.all([played, run(partner, "tally", server.udp, seconds).says(/Rust agrees/)]);
      assert.deepEqual(end, { isDisputed: false, ticks: 30 * seconds, desyncs: [] });
    });
  }

  /** In the page: how long it takes until the present is drawn, and what else has changed. */
  async function comeBack() {
    const [{ rovers }, start] = [globalThis, performance.now()];
    const [{ steps, clock }, { seat }] = [rovers, rovers.client];
    await rovers.playUntil(() => rovers.clock < clock - 30 * globalThis.secondsAway + 60 || performance.now() - start > 90_000);
    const [span, { tick }] = [performance.now() - start, rovers.match.stats];
    const isBack = rovers.clock < clock - 30 * globalThis.secondsAway + 60;
    await rovers.playUntil(() => !isBack || (rovers.steps > steps && rovers.match.stats.tick > tick + 15));
    return { isBack, clocks: [clock, rovers.clock], span, steps: rovers.steps - steps, hasSeat: rovers.client.seat === seat, received: rovers.client.stats.bytesReceived };
  }

  for (const carrier of ["ws", "https"]) {
    test(`a tab that is hidden for ${HIDDEN} s keeps its seat over ${carrier}, and runs no missed tick`, async (context) => {
      const page = await open();
      await page.evaluate(async ([addresses, certificates, room, seconds]) => {
        globalThis.rovers = await Rovers.join({ addresses, certificates }, 255, 0, room, 2);
        // Headless Chromium hides nothing, so this stands in: no frames, and timers that ring once a minute.
        const [prompt, start] = [setTimeout, performance.now()];
        globalThis.setTimeout = (ring, span) => prompt(ring, Math.min(Math.ceil((performance.now() - start + span) / 60_000) * 60_000, 1000 * seconds) - (performance.now() - start));
        await new Promise((resolve) => prompt(resolve, 1000 * seconds));
        Object.assign(globalThis, { setTimeout: prompt, secondsAway: Math.min(seconds, 240) });
      }, [server[carrier], server.http, carrier.length, HIDDEN]);
      const back = await page.evaluate(comeBack);
      context.diagnostic(JSON.stringify(back));
      assert.ok(back.isBack && back.hasSeat && back.steps < 150 && back.received < 1e6, JSON.stringify(back));
    });

    test(`a page that has slept for 20 s plays on over ${carrier}`, async (context) => {
      const page = await open();
      await page.evaluate(async ([addresses, certificates, room]) => {
        Object.assign(globalThis, { rovers: await Rovers.join({ addresses, certificates }, 255, 0, room), secondsAway: 20 });
      }, [server[carrier], server.http, carrier.length]);
      const debug = await page.context().newCDPSession(page);
      await debug.send("Debugger.enable");
      await debug.send("Debugger.pause");
      await sleep(20_000);
      await debug.send("Debugger.disable");
      const back = await page.evaluate(comeBack);
      context.diagnostic(JSON.stringify(back));
      assert.ok(back.isBack && back.hasSeat && back.steps < 150, JSON.stringify(back));
    });
  }
});
