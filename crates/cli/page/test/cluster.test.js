// Steers a local cluster in Chromium. With SCREENSHOTS set to a folder it saves what it saw.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { launch, tickwire } from "./browser.js";

test("an operator scales a cluster out, drains a node under its players, and finds that in the log", async (context) => {
  const data = mkdtempSync(`${tmpdir()}/cluster-`);
  const env = { ...process.env, TICKWIRE_SERVE_DATA: data, TICKWIRE_SERVE_MAX_LOAD_PERCENT: "1000", TICKWIRE_SERVE_LATE_MS: "60000" };
  const run = (words) => JSON.parse(execFileSync(tickwire, [...words.split(" "), "--json"], { env }));
  const [cluster, browser, errors] = [spawn(tickwire, ["cluster", "up", "--games", "1", "--listen", "0", "--data", data], { env }), await launch(), []];
  let log = "", bots;
  context.after(async () => {
    bots?.kill("SIGKILL");
    cluster.kill();
    await Promise.all([browser.close(), once(cluster, "exit")]);
    rmSync(data, { recursive: true, force: true });
  });
  cluster.stderr.on("data", (text) => (log += text));
  while (!log.includes("nats listening")) await once(cluster.stderr, "data");
  const address = (side) => new RegExp(`^${side}listening on (\\S+)`, "m").exec(log)[1];
  bots = spawn(tickwire, ["bots", address(""), "--count", "7", "--light", "--seconds", "300"]);

  const page = await browser.newPage({ viewport: { width: 1400, height: 820 } });
  const save = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/cluster-${name}.png` });
  const games = page.locator("tr", { hasText: /^game-/ });
  async function give(button, code, answer) {
    await button.click();
    if (code) await page.fill(`dialog [name="one-time code"]`, code);
    await page.getByRole("button", { name: "Run" }).click();
    await page.locator("dialog output", { hasText: answer }).waitFor();
    await page.getByRole("button", { name: "Close", exact: true }).click();
  }
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(`${address("admin ")}/#nodes`);
  await page.fill("[name=name]", "ann");
  await page.fill("[name=password]", run("operator add ann --email ann@game.example").password);
  await page.getByRole("button", { name: "Log in" }).click();
  await games.getByText("7", { exact: true }).first().waitFor();
  const old = await games.locator("a").textContent();
  await give(page.getByRole("button", { name: "scale out" }), run("operator code ann").code, "a game node is starting");
  await games.getByText("serving").nth(1).waitFor();
  await save("nodes");
  await give(games.filter({ hasText: old }).getByRole("button"), "", "it is draining");
  await page.getByRole("link", { name: old }).waitFor({ state: "detached" });
  await games.getByText("7", { exact: true }).first().waitFor();

  await page.locator("nav").getByText("logs").click();
  await page.fill("#filter [name=node]", old);
  await page.keyboard.press("Enter");
  await page.waitForURL(/node=game/);
  await page.getByText("a room has moved").waitFor();
  await save("logs");
  assert.deepEqual([new Set(await page.locator("#lists td a[href^='#logs']").allTextContents()), errors], [new Set([old]), []]);
});
