// Servers, proxies and pages for the tests. All of them end with the file's last test.
import { execFileSync, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { extname, join, resolve } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const root = resolve(import.meta.dirname, "../../..");
const built = join(process.env.CARGO_TARGET_DIR ?? join(root, "target"), "debug");
export const [tickwire, partner] = [join(built, "tickwire"), join(built, "examples/partner")];
export const scratch = mkdtempSync(join(tmpdir(), "tickwire-web-"));
const ends = [];
after(async () => {
  for (const end of ends.reverse()) await end();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});

/** Starts a command. `says` waits for its output to match, and gives the groups. */
export function run(command, ...words) {
  const child = spawn(command, words.map(String));
  const closed = once(child, "close");
  let [output, isOver] = ["", false];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (more) => (output += more));
  closed.then(() => (isOver = true));
  ends.push(() => child.kill("SIGKILL"));
  return Object.assign(child, {
    async says(pattern) {
      while (!pattern.test(output) && !isOver) await sleep(10);
      if (!pattern.test(output)) throw new Error(`${command} has ended without ${pattern}:\n${output}`);
      return output.match(pattern).slice(1);
    },
  });
}

/** A server with every carrier that a page has. `settings` is TOML. */
export async function serve(command, settings = "", ...more) {
  const data = mkdtempSync(join(scratch, "data-"));
  writeFileSync(`${data}.toml`, settings);
  const words = "--listen 0 --listen ws://0 --listen wss://0 --listen https://0 --http 0 --admin off".split(" ");
  const server = run(command, ...(command === tickwire ? ["serve"] : []), ...words, "--data", data, "--config", `${data}.toml`, ...more);
  const [udp, ws, wss, https] = await Promise.all(["(?:udp://)?\\d", "ws:", "wss:", "https:"].map(async (start) => (await server.says(RegExp(`^listening on (${start}\\S+)`, "m")))[0]));
  const [http] = await server.says(/^http listening on (\S+)/m);
  return { udp, ws, wss, https, http, says: server.says };
}

/** The same address behind a bad link. */
export async function through(link, address) {
  const [carrier, to] = address.split("://");
  const proxy = run(tickwire, "proxy", "--listen", 0, "--to", to, "--link", link, ...(carrier === "https" ? [] : ["--tcp"]));
  return { proxy, address: `${carrier}://${(await proxy.says(/(127\.0\.0\.1:\d+)\s/))[0]}` };
}

/** A UDP port that never answers. */
export async function blackHole() {
  const socket = createSocket("udp4");
  await once(socket.bind(0, "127.0.0.1"), "listening");
  ends.push(() => socket.close());
  return `127.0.0.1:${socket.address().port}`;
}

/** Writes NAME.pem and NAME.key: a new certificate, brief enough to be taken by its hash. */
export function certify(name) {
  const [cert, key] = ["pem", "key"].map((end) => join(scratch, `${name}.${end}`));
  const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 5 -subj /CN=localhost".split(" ");
  execFileSync("openssl", [...words, "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert, key };
}

const imports = { tickwire: "index", "tickwire/flat": "flat", "tickwire/protocol": "protocol.g" };
for (const name in imports) imports[name] = `/bindings/web/dist/${imports[name]}.js`;
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
let [browser, site] = [];

async function startSite() {
  const { cert, key } = certify("site");
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, async ({ url }, response) => {
    const { pathname } = new URL(url, "https://localhost");
    const blank = `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>`;
    const body = pathname === "/" ? blank : await readFile(join(root, pathname)).catch(() => null);
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(pathname)] ?? "text/html" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  ends.push(() => server.close().closeAllConnections());
  return `https://localhost:${server.address().port}`;
}

/** An https page, of another origin than any server's. It has a storage of its own. */
export async function open(path = "/") {
  browser ??= chromium.launch({ executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() }).then((it) => (ends.push(() => it.close()), it));
  const page = await (await browser).newPage({ ignoreHTTPSErrors: true, viewport: { width: 480, height: 320 } });
  await page.goto(new URL(path, await (site ??= startSite())).href);
  if (path === "/") await page.evaluate(async () => void Object.assign(globalThis, await import("tickwire"), await import("/bindings/web/test/built/players.js")));
  return page;
}

/** The code of the guide's first block in a language. */
export const guide = (language) => readFileSync(join(root, "docs/web.md"), "utf8").split(`\`\`\`${language}\n`)[1].split("```")[0];
