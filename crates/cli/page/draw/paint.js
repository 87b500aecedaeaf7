// Colours and strokes that all drawing shares.

/** @import { Point } from "../types.js" */

export const TEAMS = ["#4cc9f0", "#ff6b7a"];
export const BACK = "#0a0e17";

/**
 * Gives a canvas as many pixels as it has on the screen, and a pen that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function fit(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  return { pen, width, height };
}

/**
 * Filled, or with a width outlined.
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} circle Its x, y and radius.
 * @param {string} colour
 */
export function disc(pen, [x, y, radius], colour, width = 0) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  if (width) Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  else Object.assign(pen, { fillStyle: colour }).fill();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Point[]} points
 * @param {string} colour
 * @param {number} width
 */
export function line(pen, points, colour, width) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round", lineJoin: "round" }).stroke();
}

/**
 * @param {number[]} from
 * @param {number} angle
 * @param {number} length
 * @returns {Point}
 */
export const toward = ([x, y], angle, length) => [x + Math.cos(angle) * length, y + Math.sin(angle) * length];

/**
 * A bar of health, centred on a point.
 * @param {CanvasRenderingContext2D} pen
 * @param {Point} centre
 * @param {number} width
 * @param {number} health
 */
export function bar(pen, [x, y], width, health) {
  const left = x - width / 2;
  line(pen, [[left, y], [left + width, y]], "#ffffff26", width / 9);
  if (health) line(pen, [[left, y], [left + (width * health) / 100, y]], health > 35 ? "#63e6be" : "#ffd166", width / 9);
}
