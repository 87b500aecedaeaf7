// Logs in, loads the game's module, and shows its frames. `?server=URL` names the server's HTTP side.
import { logIn } from "tickwire";
import { instantiate } from "tickwire/host";

const screen = /** @type {HTMLElement} */ (document.querySelector("pre"));
let way = 0;
addEventListener("keydown", ({ key }) => (way = { ArrowLeft: -1, ArrowRight: 1 }[key] ?? way));

async function play() {
  const server = new URLSearchParams(location.search).get("server") ?? "http://127.0.0.1:7778";
  // Each window is a new guest, so that two can meet. With no proof, all are this browser's one guest.
  const account = await logIn(server, { device: crypto.randomUUID() });
  const module = await instantiate(new URL("./target/wasm32-unknown-unknown/release/examples/web.wasm", import.meta.url));
  const { memory, text_at, frame } = /** @type {{ memory: WebAssembly.Memory, text_at(len: number): number, frame(way: number): number }} */ (module);
  const textOf = (/** @type {number} */ len) => {
    const start = text_at(len);
    return new Uint8Array(memory.buffer, start, len);
  };

  const login = new TextEncoder().encode(JSON.stringify(account));
  textOf(login.length).set(login);
  while (!screen.textContent?.startsWith("error")) {
    screen.textContent = new TextDecoder().decode(textOf(frame(way)));
    await new Promise(requestAnimationFrame);
  }
}

play().catch((error) => (screen.textContent = `error: ${error.message}`));
