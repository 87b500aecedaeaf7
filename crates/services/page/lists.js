// A list from the server, as a table.

import { call, make } from "./api.js";
import { button } from "./commands.js";

/** @import { Command, List, Value } from "./api.js" */

/** The commands that a list's rows have, which take their arguments from its columns. */
const ROW_COMMANDS = /** @type {Record<string, string[]>} */ ({
  rooms: ["close_room"],
  reports: ["decide_report"],
  queues: ["close_queue", "open_queue"],
  routes: ["switch_off", "switch_on"],
  operators: ["remove_operator"],
  nodes: ["drain_node"],
  configs: ["roll_back_config"],
});
/** A time past this is never. */
const FAR = 1e11;

/**
 * @param {string} column
 * @param {Value} value
 */
function cell(column, value) {
  const text = String(value ?? "");
  if (text && column === "player") return make("td", { className: "short" }, make("a", { href: `#players/${encodeURIComponent(text)}` }, text));
  if (text && column === "node") return make("td", { className: "short" }, make("a", { href: `#logs?node=${encodeURIComponent(text)}` }, text));
  if (text && column.endsWith("_at")) {
    return make("td", { className: "short" }, Number(value) > FAR ? "never" : new Date(Number(value) * 1000).toLocaleString("sv"));
  }
  return make("td", { className: column === "state" ? text : text.length <= 20 ? "short" : "" }, text);
}

/**
 * @param {List} list
 * @param {Command[]} commands
 */
export function table({ title, columns, rows }, commands) {
  const own = commands.filter(({ name }) => ROW_COMMANDS[title]?.includes(name));
  const line = (/** @type {Value[]} */ row) => {
    const known = Object.fromEntries(columns.map((column, place) => [column, String(row[place])]));
    const actions = make("td", { className: "short" }, ...own.flatMap((command) => [button(command, known), " "]));
    return make("tr", {}, ...row.map((value, place) => cell(columns[place], value)), actions);
  };
  const head = make("tr", {}, ...columns.map((column) => make("th", {}, column.replace(/_at$/, "").replaceAll("_", " "))));
  const body = rows.length ? make("table", {}, head, ...rows.map(line)) : make("p", { className: "none" }, "None");
  return make("section", { className: "card" }, make("h3", {}, title), body);
}

/** @param {string} name */
export async function download(name) {
  const href = URL.createObjectURL(new Blob([(await call("GET", `${name}/csv`)).csv], { type: "text/csv" }));
  make("a", { href, download: `${name}.csv` }).click();
  URL.revokeObjectURL(href);
}
