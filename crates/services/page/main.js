// Logging in, and showing the view that the address names: the path of a route, after a #.

import { GRADES, call, find, forget, make, report } from "./api.js";
import { chart } from "./charts.js";
import { button } from "./commands.js";
import { download, table } from "./lists.js";

/** @import { Brakes, Command, List, Operator, Overview } from "./api.js" */

const REFRESH_MS = 1000;
const PAGE_LEN = 100;
/** Each with the least grade that sees it, and the commands above it. */
const VIEWS = /** @type {Record<string, [string, string[]]>} */ ({
  overview: ["observer", ["announce", "close_logins", "open_logins", "least_version"]],
  rooms: ["observer", []],
  players: ["support", []],
  routes: ["observer", ["switch_off", "switch_on"]],
  orders: ["support", []],
  reports: ["support", []],
  decisions: ["support", []],
  tables: ["observer", ["reload_tables"]],
  nodes: ["observer", ["scale_out", "scale_in", "roll_back_config"]],
  logs: ["support", []],
  commands: ["support", []],
  audit: ["manager", []],
  operators: ["owner", ["add_operator"]],
});
const STORED = ["orders", "reports", "decisions", "audit", "operators"];

/** @type {Command[]} */
let commands = [];
let [shown, alerted] = ["", ""];

function place() {
  const path = location.hash.slice(1);
  const view = path.split(/[/?]/)[0];
  return Object.hasOwn(VIEWS, view) && /^[a-z]+(\/[^/?.][^/?]*|\?[^/]*)?$/.test(path) ? { path, view } : { path: "overview", view: "overview" };
}

/** The view's parameters. */
const asked = () => Object.fromEntries(new URLSearchParams(place().path.split("?")[1]));

/** @param {Brakes} brakes */
function showAlerts({ logins, queues, routes, least_version }) {
  const alerts = [
    ...(logins ? [`Logins are closed to all but ${logins.testers.length} testers: ${logins.message}`] : []),
    ...Object.entries(queues).map(([mode, { message }]) => `The queue for ${mode} is closed: ${message}`),
    ...Object.entries(routes).map(([route, message]) => `${route} is switched off: ${message}`),
    ...(least_version ? [`Clients under version ${least_version[0]} are refused: ${least_version[1]}`] : []),
  ];
  if (alerted !== (alerted = alerts.join())) find("#alerts").replaceChildren(...alerts.map((text) => make("p", {}, text)));
}

/**
 * What has not changed is left alone, so that text in it can be selected.
 * @param {string} path
 * @param {List[]} lists
 */
function showLists(path, lists) {
  const { path: now, view } = place();
  if (path !== now || shown === (shown = JSON.stringify([path, lists]))) return;
  const older = view === "logs" ? lists.splice(1)[0]?.rows[0] : undefined;
  const filled = lists.filter(({ rows }, order) => rows.length || (order === 0 && lists.every((list) => !list.rows.length)));
  const [rows, skipped] = [lists[0]?.rows ?? [], Number(/skip=(\d+)/.exec(path)?.[1] ?? 0)];
  const next = view === "rooms" ? `after=${rows.at(-1)?.[0]}` : `skip=${skipped + PAGE_LEN}`;
  const hasMore = rows.length === PAGE_LEN && (view === "rooms" || STORED.includes(view));
  find("#lists").replaceChildren(...filled.map((list) => table(list, commands)), ...(hasMore ? [make("a", { href: `#${view}?${next}` }, "The next 100")] : []));
  if (older) find("#lists").append(make("a", { href: `#logs?${new URLSearchParams({ ...asked(), before: String(older[0]) })}` }, "Older lines"));
}

/** @param {boolean} isAsked A look at a player is audited, so it is not repeated unasked. */
async function refresh(isAsked) {
  const { path, view } = place();
  const overview = /** @type {Overview} */ (await call("GET", "overview"));
  if (!isAsked) chart(overview);
  showAlerts(overview.brakes);
  if (view === "overview") showLists(path, [overview.queues]);
  else if (view !== "commands" && (isAsked || view !== "players" || path === view)) {
    const lists = await call("GET", path).catch((error) => [{ title: view, columns: [""], rows: [[error.message]] }]);
    showLists(path, lists);
  }
  return `● ${overview.figures.players} online`;
}

function navigate() {
  const { path, view } = place();
  const player = path.startsWith("players/") ? decodeURIComponent(path.slice("players/".length)) : undefined;
  const belongs = (/** @type {Command} */ command) =>
    view === "commands" || (player ? command.arguments[0]?.[0] === "player" : VIEWS[view][1].includes(command.name));
  const exports = STORED.includes(view) ? [make("button", { onclick: () => report(find("#pulse"), () => download(view)) }, "Export as CSV")] : [];
  find("main h2").textContent = player ? "Player" : view;
  find("#actions").replaceChildren(...commands.filter(belongs).map((command) => button(command, player ? { player } : {})), ...exports);
  [find("#charts").hidden, find("#filter").hidden] = [view !== "overview", view !== "logs"];
  find("#filter").querySelectorAll("input").forEach((input) => (input.value = asked()[input.name] ?? ""));
  find("#lists").replaceChildren((shown = ""));
  document.querySelectorAll("nav a").forEach((link) => (link.ariaCurrent = link.textContent === view ? "page" : null));
  report(find("#pulse"), () => refresh(true));
}

/**
 * @param {string} selector
 * @param {(fields: Record<string, FormDataEntryValue>) => void} act
 */
function onSubmit(selector, act) {
  const form = /** @type {HTMLFormElement} */ (find(selector));
  form.onsubmit = (event) => {
    event.preventDefault();
    act(Object.fromEntries(new FormData(form)));
  };
}

async function work() {
  const operator = /** @type {Operator} */ (await call("GET", "login"));
  commands = await call("GET", "commands");
  const { paths } = await (await fetch("v1/openapi.json")).json();
  const may = (/** @type {string} */ view) => GRADES.indexOf(VIEWS[view][0]) <= GRADES.indexOf(operator.grade) && `/v1/admin/${view}` in paths;
  find("nav").replaceChildren(...Object.keys(VIEWS).filter(may).map((view) => make("a", { href: `#${view}` }, view)));
  find("#who").textContent = `${operator.name}, ${operator.grade}`;
  [find("#login").hidden, find("#desk").hidden, find("#find").hidden] = [true, false, !may("players")];
  addEventListener("hashchange", navigate);
  find("#command").addEventListener("close", () => report(find("#pulse"), () => refresh(true)));
  navigate();
  (async () => {
    for (;;) {
      await report(find("#pulse"), () => refresh(false));
      await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    }
  })();
}

onSubmit("#find", ({ find: text }) => (location.hash = `players?find=${encodeURIComponent(String(text))}`));
onSubmit("#filter", (fields) => {
  const given = Object.entries(fields).map(([name, value]) => [name, String(value).trim()]);
  location.hash = `logs?${new URLSearchParams(given.filter(([, value]) => value))}`;
});
onSubmit("#login", (fields) =>
  report(find("#login output"), async () => {
    sessionStorage.setItem("token", (await call("POST", "login", fields)).access_token);
    await work();
  }),
);
find("#leave").onclick = () => call("DELETE", "login").finally(forget);
if (sessionStorage.getItem("token")) await report(find("#login output"), work);
find("#login").hidden = !find("#desk").hidden;
