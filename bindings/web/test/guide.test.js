// The code of docs/web.md.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { preview } from "vite";
import { guide, open, root, scratch, serve, tickwire } from "./harness.js";

const server = await serve(tickwire, "", "--door", "ws://0");

test("the door's example joins a room with no package", { timeout: 60_000 }, async () => {
  const [page, [door]] = [await open(), await server.says(/door.* (ws:\S+)/)];
  const joined = page.waitForEvent("console", (line) => line.text().includes('"seat"'));
  await page.evaluate(guide("js").replace("ws://127.0.0.1:7780", door));
  assert.match((await joined).text(), /"kind":"messages".*"seat":0/);
});

test("packed and installed in an empty Vite project, the quick start type-checks, bundles and plays", { timeout: 180_000 }, async (context) => {
  const [project, tools] = [join(scratch, "game"), join(root, "bindings/web/node_modules/.bin")];
  const command = (name, words) => promisify(execFile)(name, words, { cwd: project });
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  writeFileSync(join(project, "index.html"), '<!doctype html><script type="module" src="main.ts"></script>');
  writeFileSync(join(project, "main.ts"), guide("ts").replace("http://127.0.0.1:7778", server.http));
  const packed = await command("npm", ["pack", "--silent", join(root, "bindings/web")]);
  await command("npm", ["install", "--offline", "--no-audit", `./${packed.stdout.trim()}`]);
  await command(join(tools, "tsc"), "--noEmit --strict --target es2022 --module esnext --moduleResolution bundler main.ts".split(" "));
  await command(join(tools, "vite"), ["build"]);
  const site = await preview({ root: project, preview: { host: "127.0.0.1", port: 0 } });
  context.after(() => site.close());
  const pages = await Promise.all([0, 1].map(() => open(site.resolvedUrls.local[0])));
  const ends = await Promise.all(pages.map((page) => page.getByText("Over").textContent({ timeout: 60_000 })));
  assert.match(ends[0], /^Over at \d+$/);
  assert.equal(ends[0], ends[1]);
});
