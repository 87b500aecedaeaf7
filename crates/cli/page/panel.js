// The switches and the sliders, and the counts beneath them.

/** @import { Frame, Link, Settings } from "./types.js" */

const SLIDERS = /** @type {const} */ (["delay", "jitter", "loss", "burst"]);
const SWITCHES = /** @type {const} */ (["prediction", "interpolation", "repair", "compensation", "interest"]);
const ABOUT = {
  authoritative: "The server runs the game. You run ahead of it, and are put right when it disagrees.",
  lockstep: "Only inputs travel. Each tick waits for all of them, so your own keys wait too.",
  rollback: "Only inputs travel. Those that have not come are guessed, and the game runs again if that was wrong.",
};

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export class Panel {
  #form = /** @type {HTMLFormElement} */ (element("panel"));
  #presets;
  #isChanged = false;
  #shown = "";
  #hits = { Predicted: 0, Confirmed: 0, Cancelled: 0 };
  #lateBefore = 0;

  /** @param {Record<string, Link>} presets */
  constructor(presets) {
    this.#presets = presets;
    for (const [name, link] of Object.entries(presets)) {
      const input = Object.assign(document.createElement("input"), { type: "radio", name: "preset", value: name });
      input.oninput = () => SLIDERS.forEach((slider) => (this.#field(slider).value = String(link[slider])));
      element("presets").appendChild(document.createElement("label")).append(input, name);
    }
    this.#form.oninput = () => (this.#isChanged = true);
    // After a click the keys are the game's again, and space does not flip the switch back.
    this.#form.onclick = ({ detail }) => detail && setTimeout(() => this.#form.querySelectorAll("input").forEach((input) => input.blur()));
  }

  /** @param {string} name */
  #field(name) {
    return /** @type {HTMLInputElement} */ (this.#form.elements.namedItem(name));
  }

  /**
   * The settings, if the user has changed them since the last call.
   * @returns {Settings | null}
   */
  take() {
    if (!this.#isChanged) return null;
    [this.#isChanged, this.#shown] = [false, ""];
    const link = Object.fromEntries(SLIDERS.map((name) => [name, this.#field(name).valueAsNumber]));
    const switches = Object.fromEntries(SWITCHES.map((name) => [name, this.#field(name).checked]));
    const settings = { game: this.#field("game").value, mode: this.#field("mode").value, link, ...switches };
    return /** @type {Settings} */ (/** @type {unknown} */ (settings));
  }

  /** @param {Frame} frame */
  show({ settings, effects, late }) {
    if (!this.#isChanged && this.#shown !== JSON.stringify(settings)) {
      this.#shown = JSON.stringify(settings);
      this.#hits = { Predicted: 0, Confirmed: 0, Cancelled: 0 };
      this.#lateBefore = late;
      this.#fill(settings);
    }
    for (const { outcome, value } of effects) this.#hits[outcome] += +(value.kind === "hit" && value.by === 0);
    const counts = { hits: this.#hits.Confirmed, denied: this.#hits.Cancelled, late: Math.max(0, late - this.#lateBefore) };
    for (const [id, count] of Object.entries(counts)) {
      if (element(id).textContent !== String(count)) element(id).textContent = String(count);
    }
  }

  /** @param {Settings} settings */
  #fill(settings) {
    const { game, mode, link } = settings;
    for (const name of SWITCHES) this.#field(name).checked = settings[name];
    for (const name of SLIDERS) {
      const slider = Object.assign(this.#field(name), { value: link[name] });
      slider.nextElementSibling?.replaceChildren(name === "loss" ? `${link[name]}%` : `${link[name]} ms`);
    }
    for (const input of element("presets").querySelectorAll("input")) {
      input.checked = SLIDERS.every((name) => this.#presets[input.value][name] === link[name]);
    }
    [this.#field("game").value, this.#field("mode").value] = [game, mode];
    for (const name of ["prediction", "compensation", "interest"]) this.#field(name).disabled = mode !== "authoritative";
    this.#form.querySelector("[value=authoritative]")?.toggleAttribute("disabled", game === "duel");
    for (const help of document.querySelectorAll("[data-game]")) {
      help.toggleAttribute("hidden", help.getAttribute("data-game") !== game);
    }
    document.querySelectorAll("[data-hosted]").forEach((count) => count.toggleAttribute("hidden", mode !== "authoritative"));
    element("about").textContent = ABOUT[mode];
    element("late-name").textContent = mode === "authoritative" ? "inputs missed" : "ticks stalled";
  }
}
