// The duel, from the side. Its y is up, and the canvas's down.

import { TEAMS, bar, disc, line } from "./paint.js";

/** @import { Painter, Point } from "../types.js" */

const CHEST = 1.05;

/** @type {Painter} */
export const duel = {
  bounds: [-7, -6, 14, 7.5],

  body: ({ place: [x, y] }) => [x, -y - CHEST, 0.45],

  ground(pen) {
    const sky = pen.createLinearGradient(0, -6, 0, 0);
    sky.addColorStop(0, "#111a2c00");
    sky.addColorStop(1, "#1b2843");
    Object.assign(pen, { fillStyle: sky }).fillRect(-6.6, -6, 13.2, 6);
    Object.assign(pen, { fillStyle: "#2b3957" }).fillRect(-6.6, 0, 13.2, 0.4);
    line(pen, [[-6.6, 0], [6.6, 0]], "#4a5d87", 0.04);
  },

  unit(pen, { team, place: [x, y], facing, health, action }) {
    const [colour, side] = [action === "Stunned" ? "#fff" : TEAMS[team], Math.cos(facing)];
    /** @type {(ahead: number, up: number) => Point} */
    const at = (ahead, up) => (action === "Down" ? [x - side * up, -y - 0.2] : [x + side * ahead, -y - up]);
    const step = y > 0 ? 0.35 : 0.15 + 0.2 * Math.abs(Math.sin(x * 3));
    const fist = { Punch: at(0.85, 1.15), Throw: at(0.55, 1.5), Block: at(0.25, 1.5) }[action] ?? at(0.4, 1.2);
    line(pen, [at(-step, 0.08), at(0, 0.7), at(step, 0.08)], colour, 0.16);
    line(pen, [at(0, 0.7), at(0.05, 1.25), at(0.25, 1.05), fist], colour, 0.18);
    disc(pen, [...at(0.08, 1.58), 0.22], colour);
    if (action === "Block") disc(pen, [x, -y - CHEST, 0.95], `${colour}33`);
    bar(pen, [x, -y - 2.05], 0.9, health);
  },

  shot(pen, { team, place: [x, y] }) {
    disc(pen, [x, -y - CHEST, 0.28], `${TEAMS[team]}66`);
    disc(pen, [x, -y - CHEST, 0.14], "#fff");
  },
};
