// The last five minutes of eight figures.

import { find, make } from "./api.js";

/** @import { Overview } from "./api.js" */

const SPAN_SECONDS = 300;
const SVG = "http://www.w3.org/2000/svg";
/** Each has a name, its figure, a factor, a unit, a colour, and the least that its scale reaches. A count is shown as its rate. */
const SERIES = /** @type {const} */ ([
  ["Players", "players", 1, "", "#4cc9f0", 10],
  ["Rooms", "rooms", 1, "", "#b197fc", 5],
  ["Busiest shard", "load", 100, "%", "#ffd166", 100],
  ["Ticks late by, p99", "lateness_p99_seconds", 1000, " ms", "#ffa94d", 5],
  ["Calls", "route_seconds_count", 1, " a second", "#63e6be", 10],
  ["Failed calls", "failures_total", 1, " a second", "#ff6b7a", 5],
  ["Play, both ways", "play_bytes_total", 8 / 1000, " kbit/s", "#74c0fc", 100],
  ["Transactions", "storage_transactions_total", 1, " a second", "#f783ac", 20],
]);

const charts = SERIES.map(([name, , , , colour]) => {
  const [label, svg, path] = [make("b"), document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.style.color = colour;
  svg.append(path);
  find("#charts").append(make("figure", {}, make("figcaption", {}, name, label), svg));
  return { label, path, points: /** @type {[number, number][]} */ ([]) };
});

/** @type {Overview | undefined} */
let last;

/** @param {Overview} overview */
export function chart(overview) {
  const { now, figures } = overview;
  SERIES.forEach(([, figure, factor, unit, , least], place) => {
    const { label, path, points } = charts[place];
    const level = figures[figure] ?? 0;
    const rate = last && now > last.now ? Math.max(0, level - (last.figures[figure] ?? 0)) / (now - last.now) : 0;
    const value = factor * (/_(total|count)$/.test(figure) ? rate : level);
    points.push([now, value]);
    while (points[0][0] < now - SPAN_SECONDS) points.shift();
    const [top, span] = [1.1 * Math.max(least, ...points.map(([, value]) => value)), Math.max(30, now - points[0][0])];
    const x = (/** @type {number} */ time) => 101 - ((now - time) / span) * 102;
    path.setAttribute("d", `M${x(points[0][0])},105 ${points.map(([time, value]) => `L${x(time)},${98 - (value / top) * 96}`).join(" ")} V105`);
    label.replaceChildren(value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 }), make("small", {}, unit));
  });
  last = overview;
}
