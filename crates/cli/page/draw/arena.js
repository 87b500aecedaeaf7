// The arena, from above.

import { BACK, TEAMS, bar, disc, line, toward } from "./paint.js";

/** @import { ArenaMap, Painter, Point, Unit } from "../types.js" */

/**
 * How far a ray goes before it enters a box.
 * @param {Point} from
 * @param {Point} direction
 * @param {[Point, Point]} box
 */
function reach(from, direction, box) {
  const sides = [0, 1].map((axis) => box.map((corner) => (corner[axis] - from[axis]) / direction[axis]));
  const enters = Math.max(...sides.map((both) => Math.min(...both)));
  return enters >= 0 && enters <= Math.min(...sides.map((both) => Math.max(...both))) ? enters : Infinity;
}

/**
 * @param {ArenaMap} map
 * @returns {Painter}
 */
export function arena({ half: [across, down], walls, radius, range, sight }) {
  return {
    bounds: [-across - 0.5, -down - 2.2, 2 * across + 1, 2 * down + 4.6],

    body: ({ place }) => [...place, radius],

    ground(pen) {
      const floor = pen.createLinearGradient(-across, 0, across, 0);
      ["#10304a", "#111a2c", "#111a2c", "#3a1a2a"].forEach((colour, stop) => floor.addColorStop([0, 0.22, 0.78, 1][stop], colour));
      Object.assign(pen, { fillStyle: floor }).fillRect(-across, -down, 2 * across, 2 * down);
      for (let x = -across; x <= across; x += 2) line(pen, [[x, -down], [x, down]], "#ffffff0a", 0.04);
      for (let y = -down; y <= down; y += 2) line(pen, [[-across, y], [across, y]], "#ffffff0a", 0.04);
      disc(pen, [0, 0, 5], "#ffffff12", 0.08);
      Object.assign(pen, { fillStyle: "#2b3957", strokeStyle: "#4a5d87", lineWidth: 0.07 });
      pen.strokeRect(-across, -down, 2 * across, 2 * down);
      for (const [[left, top], [right, bottom]] of walls.filter((wall) => wall.flat().every((it) => Math.abs(it) < across))) {
        pen.beginPath();
        pen.roundRect(left, top, right - left, bottom - top, 0.15);
        pen.fill();
        pen.stroke();
      }
    },

    cells(pen, eye) {
      const span = (/** @type {number} */ middle, /** @type {number} */ half) => [Math.floor((middle - half) / sight.cell), Math.floor((middle + half) / sight.cell)];
      const [[left, right], [top, bottom]] = eye.map((middle) => span(middle, sight.radius + sight.margin));
      pen.save();
      pen.beginPath();
      pen.rect(-across, -down, 2 * across, 2 * down);
      pen.clip();
      Object.assign(pen, { fillStyle: "#63e6be14", strokeStyle: "#63e6be55", lineWidth: 0.05 });
      for (let [x, lastX] = span(0, across); x <= lastX; x++) {
        for (let [y, lastY] = span(0, down); y <= lastY; y++) {
          pen.strokeRect(x * sight.cell, y * sight.cell, sight.cell, sight.cell);
          if (x >= left && x <= right && y >= top && y <= bottom) pen.fillRect(x * sight.cell, y * sight.cell, sight.cell, sight.cell);
        }
      }
      disc(pen, [...eye, sight.radius], "#63e6be", 0.07);
      pen.restore();
    },

    unit(pen, { id, team, isHero, place, facing, health, action }) {
      const [colour, [x, y]] = [TEAMS[team], place];
      if (action === "Down") {
        for (const slant of [-0.3, 0.3]) line(pen, [[x - 0.3, y - slant], [x + 0.3, y + slant]], `${colour}44`, isHero ? 0.16 : 0.08);
        return;
      }
      if (isHero) {
        disc(pen, [x, y, radius * (action === "Dash" ? 2.1 : 1.45)], `${colour}22`);
        line(pen, [place, toward(place, facing, radius + 0.4)], "#fff", 0.22);
        disc(pen, [x, y, radius], id === 0 ? "#fff" : colour);
        disc(pen, [x, y, radius * (id === 0 ? 0.7 : 0.35)], id === 0 ? colour : BACK);
      } else {
        const corners = [0, 2.4, -2.4, 0].map((turn) => toward(place, facing + turn, radius * (action === "Strike" ? 1 : 0.8)));
        line(pen, corners, `${colour}aa`, 0.1);
        Object.assign(pen, { fillStyle: `${colour}55` }).fill();
      }
      if (isHero || health < 100) bar(pen, [x, y - radius - 0.45], isHero ? 1.4 : 0.9, health);
    },

    shot(pen, { team, place: [x, y], stride }) {
      line(pen, [[x - stride[0] * 2.5, y - stride[1] * 2.5], [x, y]], `${TEAMS[team]}55`, 0.3);
      disc(pen, [x, y, 0.42], `${TEAMS[team]}66`);
      disc(pen, [x, y, 0.22], "#fff");
    },

    beamLength({ place, facing, team }, { units }) {
      const direction = toward([0, 0], facing, 1);
      const toBody = (/** @type {Unit} */ foe) => {
        const [x, y] = [foe.place[0] - place[0], foe.place[1] - place[1]];
        const [along, aside] = [x * direction[0] + y * direction[1], x * direction[1] - y * direction[0]];
        return along > 0 && Math.abs(aside) < radius ? along : Infinity;
      };
      const foes = units.filter((unit) => unit.team !== team && unit.action !== "Down");
      return Math.min(range, ...walls.map((wall) => reach(place, direction, wall)), ...foes.map(toBody));
    },
  };
}
