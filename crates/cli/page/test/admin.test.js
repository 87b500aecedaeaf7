// Operates a server in Chromium, while robots use it. With SCREENSHOTS set to a folder it saves what it saw.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, before, test } from "node:test";
import { launch, tickwire } from "./browser.js";

const NAME = `<img src=x onerror="document.title='run'">`;
const folder = mkdtempSync(`${tmpdir()}/admin-`);
const env = { ...process.env, TICKWIRE_SERVE_DATA: `${folder}/data`, TICKWIRE_SERVE_TABLES__FOLDER: `${folder}/tables`, TICKWIRE_SERVE_MAX_LOAD_PERCENT: "1000", TICKWIRE_SERVE_LATE_MS: "60000" };
const [errors, children] = [[], []];
let browser, page, log = "", player;

const run = (words) => JSON.parse(execFileSync(tickwire, [...words.split(" "), "--json"], { env }));
const address = (side) => new RegExp(`^${side}listening on (\\S+)`, "m").exec(log)[1];
const save = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/admin-${name}.png` });
const sees = (text) => page.getByText(text).first().waitFor({ timeout: 90_000 });
const open = (view) => page.locator("nav").getByText(view, { exact: true }).click();

async function asPlayer(method, path, body) {
  const answer = await fetch(`${address("http ")}/v1/${path}`, { method, headers: { authorization: `Bearer ${player?.access_token}` }, body: JSON.stringify(body) });
  return answer.json();
}

async function logIn(name, password) {
  await page.fill("[name=name]", name);
  await page.fill("[name=password]", password);
  await page.getByRole("button", { name: "Log in" }).click();
}

async function give(command, fields, answer) {
  await page.locator("main").getByRole("button", { name: command, exact: true }).first().click();
  for (const [name, value] of Object.entries(fields)) await page.fill(`dialog [name="${name}"]`, value);
  await page.getByRole("button", { name: "Run" }).click();
  await page.locator("dialog output", { hasText: answer }).waitFor();
  await save(command);
  await page.getByRole("button", { name: "Close", exact: true }).click();
}

before(async () => {
  mkdirSync(`${folder}/tables`);
  writeFileSync(`${folder}/tables/items.csv`, "id,price\nint,int\n1,10\n");
  children.push(spawn(tickwire, ["serve", "--listen", "0", "--sandbox-payments"], { env }));
  children[0].stderr.on("data", (text) => (log += text));
  while (!log.includes("server key")) await once(children[0].stderr, "data");
  browser = await launch();
  page = await browser.newPage({ viewport: { width: 1400, height: 820 } });
  page.on("pageerror", (error) => errors.push(error));
  page.on("console", (message) => message.type() === "error" && !message.text().includes("status of 4") && errors.push(message.text()));
  await page.goto(address("admin "));
});

after(async () => {
  await browser?.close();
  children.forEach((child) => child.kill("SIGKILL"));
  rmSync(folder, { recursive: true, force: true });
});

test("the first operator is made from the command line, and watches robots play", async () => {
  await logIn("admin", "admin-admin");
  await sees("the name or the password is wrong");
  await save("login");
  await logIn("ann", run("operator add ann --email ann@game.example").password);
  await sees("0 online");
  children.push(spawn(tickwire, ["bots", address(""), "--count", "20", "--light", "--seconds", "300", "--ramp", "3"]));
  assert.equal(run(`bots ${address("http ")} --journey --count 4`).journeys, 4);
  await page.locator("figcaption", { hasText: "Players" }).getByText(/^20$/).waitFor({ timeout: 90_000 });
  if (process.env.SCREENSHOTS) children.push(spawn(tickwire, ["bots", address("http "), "--journey", "--count", "40", "--ramp", "22"])), await page.waitForTimeout(26_000);
  await save("overview");
  for (const [view, text] of [["rooms", "arena"], ["routes", "Search"], ["orders", "paid"], ["tables", "items"]]) {
    await open(view);
    await page.locator("td").getByText(text, { exact: true }).first().waitFor();
    await save(view);
  }
  writeFileSync(`${folder}/tables/items.csv`, "id,price\nint,int\n1,ten\n");
  await sees(`items.csv, row 3, column B ("price"): "ten" is not a number`);
});

test("a player's name stays text, and a grant and a ban need a code", async () => {
  player = await asPlayer("POST", "login", { device: "a-device-of-the-test" });
  await asPlayer("PUT", "account/name", { name: NAME });
  await page.fill("#find input", "<img");
  await page.keyboard.press("Enter");
  await sees(NAME);
  await page.getByRole("link", { name: player.player }).click();
  const gift = { item: "coins", amount: "25", reason: "=an apology" };
  await give("grant", gift, "that needs a one-time code");
  await give("grant", { ...gift, "one-time code": run("operator code ann").code }, "they now have 25 of coins");
  assert.deepEqual((await asPlayer("GET", "wallet")).items, { coins: 25 });
  await give("ban", { hours: "ever", reason: "for the test" }, "banned for ever");
  await page.locator("td", { hasText: "never" }).waitFor();
  await save("player");
  assert.equal((await asPlayer("POST", "login", { device: "a-device-of-the-test" })).code, "BANNED");
  assert.deepEqual([await page.title(), await page.locator("img").count()], ["tickwire", 0]);
});

test("a brake shows on every view, and the audit log has it all", async () => {
  await open("overview");
  await give("close logins", { message: "back at noon" }, "logins are closed");
  await open("audit");
  await sees("Logins are closed to all but 0 testers: back at noon");
  await sees("refused: that needs a one-time code");
  await save("audit");
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Export as CSV" }).click()]);
  assert.match(readFileSync(await file.path(), "utf8"), /"ann","127.0.0.1","close_logins"/);
});

test("an observer sees no players, and is out once they are removed", async () => {
  await page.getByRole("button", { name: "Log out" }).click();
  await logIn("bob", run("operator add bob --email bob@game.example --grade observer").password);
  await sees("bob, observer");
  assert.deepEqual(await page.locator("nav a").allTextContents(), ["overview", "rooms", "routes", "tables"]);
  run("operator remove bob");
  await page.getByRole("button", { name: "Log in" }).waitFor();
  assert.deepEqual(errors, []);
});
