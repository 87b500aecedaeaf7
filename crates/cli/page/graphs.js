// The last fifteen seconds of five figures.

import { fit } from "./draw/paint.js";

/** @import { Frame } from "./types.js" */

const EVERY_MS = 100;
const POINTS = 150;
/** Each has a name, a unit, a colour, and the least that its scale reaches. */
const SERIES = /** @type {const} */ ([
  ["Round trip", " ms", "#4cc9f0", 150],
  ["Loss", "%", "#ff6b7a", 10],
  ["Ahead of the server by", " ms", "#b197fc", 150],
  ["Corrections", " a second", "#ffd166", 5],
  ["Received, with overhead", " kbit/s", "#63e6be", 40],
]);

export class Graphs {
  #graphs;
  #sampledAt = 0;
  /**
   * The counts of corrections, and of packets sent and lost, over the last three seconds.
   * @type {number[][]}
   */
  #counts = [];

  /** @param {HTMLElement} holder */
  constructor(holder) {
    this.#graphs = SERIES.map(([name, unit, colour, least]) => {
      const figure = holder.appendChild(document.createElement("figure"));
      const caption = Object.assign(figure.appendChild(document.createElement("figcaption")), { textContent: name });
      const label = caption.appendChild(document.createElement("b"));
      const canvas = figure.appendChild(document.createElement("canvas"));
      return { unit, colour, least, label, canvas, values: /** @type {number[]} */ ([]) };
    });
  }

  /**
   * @param {Frame} frame
   * @param {number} now
   */
  show({ link, lead, corrections }, now) {
    if (now - this.#sampledAt < EVERY_MS) return;
    this.#sampledAt = now;
    const counts = [corrections, link.sent, link.lost];
    // A new match starts them again.
    this.#counts = [...this.#counts.slice(-3000 / EVERY_MS).filter((old) => old[1] <= link.sent), counts];
    const [, sent, lost] = counts.map((count, place) => count - this.#counts[0][place]);
    const corrected = corrections - (this.#counts.at(-1 - 1000 / EVERY_MS) ?? this.#counts[0])[0];
    const figures = [link.roundTrip, (100 * lost) / (sent || 1), lead, corrected, link.kbit];
    this.#graphs.forEach(({ unit, colour, least, label, canvas, values }, place) => {
      if (values.push(figures[place]) > POINTS) values.shift();
      label.textContent = `${Math.round(figures[place])}${unit}`;
      const { pen, width, height } = fit(canvas);
      const [low, high] = [Math.min(0, ...values) * 1.15, Math.max(least, ...values) * 1.15];
      const y = (/** @type {number} */ value) => height - 1 - ((value - low) / (high - low)) * (height - 2);
      const x = (/** @type {number} */ index) => width * (1 - (values.length - 1 - index) / (POINTS - 1));
      pen.clearRect(0, 0, width, height);
      pen.beginPath();
      values.forEach((value, index) => pen.lineTo(x(index), y(value)));
      Object.assign(pen, { strokeStyle: colour, fillStyle: `${colour}26`, lineWidth: 1.5 }).stroke();
      pen.lineTo(width, y(0));
      pen.lineTo(x(0), y(0));
      pen.fill();
    });
  }
}
