// Draws pictures and effects on a canvas. Nothing in this folder knows where they come from.

import { arena } from "./arena.js";
import { duel } from "./duel.js";
import { BACK, TEAMS, disc, fit, line, toward } from "./paint.js";

/** @import { ArenaMap, Effect, Game, Overlay, Painter, Picture, Point, Unit } from "../types.js" */

const LASTS_MS = { beam: 220, hit: 350, block: 250, fall: 600, denied: 900 };
const SKILLS = ["beam", "bolt", "dash"];

export class Screen {
  #canvas;
  #painters;
  /** @type {{ kind: keyof typeof LASTS_MS, unit: number, isOwn: boolean, since: number }[]} */
  #flashes = [];
  /**
   * Where the player was last drawn, in CSS pixels.
   * @type {Point}
   */
  #player = [0, 0];

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {ArenaMap} map
   */
  constructor(canvas, map) {
    this.#canvas = canvas;
    this.#painters = { arena: arena(map), duel };
  }

  /** @param {Point} pointer In CSS pixels from the canvas's corner. */
  aimAt([x, y]) {
    return Math.atan2(y - this.#player[1], x - this.#player[0]);
  }

  /**
   * The player is unit 0.
   * @param {Game} game
   * @param {Picture | null} view
   * @param {Overlay} overlay
   * @param {Effect[]} effects
   * @param {number} now In milliseconds.
   */
  draw(game, view, { ghosts, routes, eye }, effects, now) {
    const [{ pen, width, height }, painter] = [fit(this.#canvas), this.#painters[game]];
    const [left, top, across, down] = painter.bounds;
    const scale = Math.min(width / across, height / down);
    const origin = [width / 2 - (left + across / 2) * scale, height / 2 - (top + down / 2) * scale];
    const units = new Map(view?.units.map((unit) => [unit.id, unit]));
    /** @type {(unit: Unit) => Point} */
    const pixel = (unit) => [origin[0] + painter.body(unit)[0] * scale, origin[1] + painter.body(unit)[1] * scale];
    this.#note(effects, now);

    Object.assign(pen, { fillStyle: BACK }).fillRect(0, 0, width, height);
    pen.save();
    pen.transform(scale, 0, 0, scale, origin[0], origin[1] + (view?.isJolted ? 2 : 0));
    painter.ground(pen);
    if (eye) painter.cells?.(pen, eye);
    for (const { team, corners } of routes) {
      line(pen, corners, `${TEAMS[team]}88`, 1.5 / scale);
      corners.slice(1).forEach((corner) => disc(pen, [...corner, 3 / scale], TEAMS[team]));
    }
    for (const ghost of ghosts.filter((unit) => unit.action !== "Down")) {
      pen.setLineDash([4 / scale, 4 / scale]);
      disc(pen, painter.body(ghost), ghost.id === 0 ? "#fff" : TEAMS[ghost.team] + (ghost.isHero ? "cc" : "44"), 1.4 / scale);
    }
    pen.setLineDash([]);
    if (view) {
      this.#flash(pen, painter, view, now);
      view.units.toReversed().forEach((unit) => painter.unit(pen, unit));
      view.shots.forEach((shot) => painter.shot(pen, shot));
    }
    pen.restore();

    const player = units.get(0);
    if (!view || !player) return;
    this.#player = pixel(player);
    const below = painter.body(player)[2] * scale + 15;
    write(pen, player.action === "Down" ? "back in a moment" : "you", [this.#player[0], this.#player[1] + (game === "duel" ? 3 : 1) * below], "#fff", 12);
    for (const { kind, unit, since } of this.#flashes) {
      const target = kind === "denied" && units.get(unit);
      if (target) write(pen, "denied", [pixel(target)[0], pixel(target)[1] - 28 - (now - since) / 40], "#ffd166", 14);
    }
    view.score.forEach((score, team) => write(pen, String(score), [width / 2 + (team - 0.5) * 70, 33], TEAMS[team], 28));
    view.waits.forEach((wait, skill) => {
      const [x, y] = [42 + skill * 56, height - 15];
      write(pen, SKILLS[skill], [x, y - 9], wait > 0 ? "#8d9ab5" : "#fff", 12);
      line(pen, [[x - 20, y], [x + 20, y]], "#ffffff26", 4);
      line(pen, [[x - 20, y], [x + 20 - 40 * wait, y]], TEAMS[0], 4);
    });
  }

  /**
   * @param {Effect[]} effects
   * @param {number} now
   */
  #note(effects, now) {
    this.#flashes = this.#flashes.filter(({ kind, since }) => now - since < LASTS_MS[kind]);
    for (const { outcome, value: { kind, unit, by } } of effects) {
      const flash = { unit, isOwn: by === 0, since: now };
      if (outcome === "Predicted") this.#flashes.push({ kind, ...flash });
      else if (outcome === "Cancelled" && by === 0) this.#flashes.push({ kind: "denied", ...flash });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Painter} painter
   * @param {Picture} view
   * @param {number} now
   */
  #flash(pen, painter, view, now) {
    for (const { kind, unit: id, isOwn, since } of this.#flashes) {
      const [unit, age] = [view.units.find((unit) => unit.id === id), (now - since) / LASTS_MS[kind]];
      if (!unit || kind === "denied") continue;
      const body = painter.body(unit);
      pen.globalAlpha = 1 - age;
      if (kind === "beam") {
        const ends = [unit.place, toward(unit.place, unit.facing, painter.beamLength?.(unit, view) ?? 0)];
        line(pen, ends, `${TEAMS[unit.team]}66`, 0.4);
        line(pen, ends, "#fff", 0.09);
      } else if (kind === "hit") {
        for (let ray = 0; ray < 8; ray++) {
          const spark = [1.2 + age, 1.8 + 1.4 * age].map((length) => toward(body, ray * 0.785 + since, length * body[2]));
          line(pen, spark, isOwn ? "#ffd166" : "#fff", body[2] / 6);
        }
      } else {
        disc(pen, [body[0], body[1], body[2] * (1 + (kind === "fall" ? 3 : 1) * age)], TEAMS[unit.team], body[2] / 4);
      }
    }
    pen.globalAlpha = 1;
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {Point} centre
 * @param {string} colour
 * @param {number} size
 */
function write(pen, text, [x, y], colour, size) {
  Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, fillStyle: colour, textAlign: "center" }).fillText(text, x, y);
}
