// Logs in, loads the arena's module, and draws its frames with the demo's code. `?server=URL` names the server's HTTP side.
import { instantiate } from "../../../bindings/web/dist/host.js";
import { logIn } from "../../../bindings/web/dist/login.js";
import { Screen } from "../../../crates/cli/page/draw/screen.js";
import { Keyboard } from "../../../crates/cli/page/keys.js";

/** @import { Effect, Picture } from "../../../crates/cli/page/types.js" */

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));

/**
 * The screen takes unit 0 for the player, so that and the seat change numbers.
 * @param {{ view: Picture, effects: Effect[], seat: number }} frame
 */
function centre({ view, effects, seat }) {
  const swapped = (/** @type {number} */ unit) => (unit === seat ? 0 : unit === 0 ? seat : unit);
  for (const unit of view.units) unit.id = swapped(unit.id);
  for (const { value } of effects) Object.assign(value, { unit: swapped(value.unit), by: swapped(value.by ?? -1) });
}

async function play() {
  const server = new URLSearchParams(location.search).get("server") ?? "http://127.0.0.1:7778";
  const [login, module] = await Promise.all([logIn(server), instantiate(new URL("../../../target/web/arena.wasm", import.meta.url))]);
  const { memory, json_at, answer } = /** @type {{ memory: WebAssembly.Memory, json_at(len: number): number, answer(): number }} */ (module);
  const ask = (/** @type {object} */ request) => {
    const bytes = new TextEncoder().encode(JSON.stringify(request));
    const start = json_at(bytes.length);
    new Uint8Array(memory.buffer).set(bytes, start);
    const len = answer();
    const reply = JSON.parse(new TextDecoder().decode(new Uint8Array(memory.buffer, json_at(len), len)));
    if (reply.error) throw new Error(reply.error);
    return reply;
  };

  const screen = new Screen(canvas, ask(login));
  const keyboard = new Keyboard(canvas, (pointer) => screen.aimAt(pointer));
  for (;;) {
    const now = await new Promise(requestAnimationFrame);
    const frame = ask(keyboard.take());
    if (!frame.view) continue;
    centre(frame);
    screen.draw("arena", frame.view, { ghosts: [], routes: [] }, frame.effects, now);
    status.textContent = `Room ${frame.room}, seat ${frame.seat}, over ${frame.carrier}: ${frame.roundTrip} ms, ${frame.corrections} corrections`;
    dispatchEvent(new CustomEvent("frame", { detail: frame }));
  }
}

play().catch((error) => (status.textContent = error.message));
