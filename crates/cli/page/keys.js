// The keyboard and the mouse. Every change is kept, so a tap between two frames still counts.

/** @import { Keys, Point } from "./types.js" */

const LEFT = ["KeyA", "ArrowLeft"];
const RIGHT = ["KeyD", "ArrowRight"];
const UP = ["KeyW", "ArrowUp"];
const DOWN = ["KeyS", "ArrowDown"];
const BUTTONS = [["Mouse0", "KeyQ"], ["Mouse2", "KeyE"], ["Space"]];
const ALL = [LEFT, RIGHT, UP, DOWN, ...BUTTONS].flat();
/** The most changes that wait for a frame. */
const MOST = 64;

export class Keyboard {
  /** Until the first key, a bot plays. */
  isInUse = false;
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {Keys[]} */
  #changes = [];
  /** @type {Point | null} */
  #pointer = null;
  #aim = 0;
  #aimAt;

  /**
   * @param {HTMLElement} surface
   * @param {(pointer: Point) => number} aimAt The angle from the player to a point of the surface.
   */
  constructor(surface, aimAt) {
    this.#aimAt = aimAt;
    addEventListener("keydown", (event) => {
      // A control of the panel that was reached by Tab keeps its own keys.
      const isForPanel = document.activeElement?.matches("input:focus-visible") && !event.code.startsWith("Key");
      if (!isForPanel && !event.ctrlKey && !event.metaKey && !event.altKey) this.#set(event, event.code, true);
    });
    addEventListener("keyup", (event) => this.#set(event, event.code, false));
    surface.addEventListener("mousedown", (event) => this.#set(event, `Mouse${event.button}`, true));
    addEventListener("mouseup", (event) => this.#set(event, `Mouse${event.button}`, false));
    surface.addEventListener("mousemove", (event) => (this.#pointer = [event.offsetX, event.offsetY]));
    surface.addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("blur", () => this.#held.clear());
  }

  /**
   * @param {Event} event
   * @param {string} code
   * @param {boolean} isDown
   */
  #set(event, code, isDown) {
    if (!ALL.includes(code) || !(isDown || this.#held.has(code))) return;
    event.preventDefault();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    if (isDown) this.#held.add(code);
    else this.#held.delete(code);
    this.isInUse = true;
    if (this.#changes.length < MOST) this.#changes.push(this.#state());
  }

  /** @returns {Keys} */
  #state() {
    const holds = (/** @type {string[]} */ codes) => codes.some((code) => this.#held.has(code));
    const [x, y] = [+holds(RIGHT) - +holds(LEFT), +holds(DOWN) - +holds(UP)];
    if (this.#pointer) this.#aim = this.#aimAt(this.#pointer);
    else if (x || y) this.#aim = Math.atan2(y, x);
    return { stick: [x, y], aim: this.#aim, buttons: [holds(BUTTONS[0]), holds(BUTTONS[1]), holds(BUTTONS[2])] };
  }

  /** Each state since the last call. */
  take() {
    return this.isInUse ? [...this.#changes.splice(0), this.#state()] : [];
  }
}
