// The package's size, and what a snapshot of 100 entities costs in Chromium.
/* global Rovers */
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { open, partner, root, serve } from "./harness.js";

test("size", (context) => {
  const dist = `${root}/bindings/web/dist`;
  for (const end of [".wasm", ".js"]) {
    const bytes = Buffer.concat(readdirSync(dist).filter((name) => name.endsWith(end)).map((name) => readFileSync(`${dist}/${name}`)));
    context.diagnostic(`${end}: ${bytes.length} bytes, ${gzipSync(bytes, { level: 9 }).length} with gzip, ${brotliCompressSync(bytes).length} with Brotli`);
  }
});

test("a snapshot of 100 entities, of which 97 change", async (context) => {
  const [server, page] = await Promise.all([serve(partner), open()]);
  const report = await page.evaluate(async (addresses) => {
    // `tw_poll` takes each snapshot from the transport, decodes it and keeps it. The clock is coarse, so only sums mean anything.
    const [spent, instantiate, clocks] = [{ decoding: 0, drawing: 0 }, WebAssembly.instantiate, new Set()];
    const timed = (name, work) => (...given) => {
      const [start, result] = [performance.now(), work(...given)];
      spent[name] += performance.now() - start;
      return result;
    };
    WebAssembly.instantiate = async (...given) => {
      const { exports } = (await instantiate(...given)).instance;
      return { instance: { exports: { ...exports, tw_poll: timed("decoding", exports.tw_poll) } } };
    };
    const rovers = await Rovers.join({ addresses }, 255, 95);
    const draw = timed("drawing", () => rovers.match.scene());
    let frames = 0;
    await rovers.playUntil(() => draw() && rovers.match.stats.tick > 300);
    Object.assign(spent, { decoding: 0, drawing: 0 });
    await rovers.playUntil(() => draw() && ++frames && clocks.add(rovers.match.newest()[4].entity.value).size === 600);
    return `${draw().length} entities: ${(spent.decoding / clocks.size).toFixed(3)} ms to decode a snapshot, ${(spent.drawing / frames).toFixed(3)} ms for a scene`;
  }, server.ws);
  context.diagnostic(report);
});
