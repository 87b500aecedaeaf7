// Joins a source of frames to the screen, the keys, the panel and the graphs.

import { Screen } from "./draw/screen.js";
import { Graphs } from "./graphs.js";
import { Keyboard } from "./keys.js";
import { Panel, element } from "./panel.js";
import { connect } from "./source.js";

/** @param {string} text */
function say(text) {
  const notice = element("notice");
  if (notice.textContent !== text) Object.assign(notice, { textContent: text, hidden: !text });
}

/** @param {import("./types.js").Source} source */
async function play(source) {
  const canvas = /** @type {HTMLCanvasElement} */ (element("view"));
  const [ghosts, routes] = ["ghosts", "routes"].map((id) => /** @type {HTMLInputElement} */ (element(id)));
  const screen = new Screen(canvas, source.map);
  const keyboard = new Keyboard(canvas, (pointer) => screen.aimAt(pointer));
  const [panel, graphs] = [new Panel(source.presets), new Graphs(element("graphs"))];
  for (;;) {
    const now = await new Promise(requestAnimationFrame);
    const frame = await source.frame({ keys: keyboard.take(), settings: panel.take() });
    const { settings, truth } = frame;
    const overlay = {
      ghosts: (ghosts.checked && truth?.units) || [],
      routes: (routes.checked && truth?.routes) || [],
      eye: settings.interest && settings.mode === "authoritative" ? truth?.units[0].place : undefined,
    };
    screen.draw(settings.game, frame.view, overlay, frame.effects, now);
    panel.show(frame);
    graphs.show(frame, now);
    if (!frame.view?.units.length) say("Joining over this link…");
    else say(keyboard.isInUse ? "" : "A bot is playing for you. Press W, A, S or D to take over.");
  }
}

try {
  await play(await connect());
} catch (error) {
  if (error instanceof Error) throw error;
  say("The demo has stopped. Start it again, and open the address that it prints.");
}
