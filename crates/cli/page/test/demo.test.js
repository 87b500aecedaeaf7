// Plays the demo in Chromium. With SCREENSHOTS set to a folder it saves what it saw.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, before, test } from "node:test";
import { launch, tickwire } from "./browser.js";

const errors = [];
let demo, browser, page, frame;

before(async () => {
  demo = spawn(tickwire, ["demo", "--listen", "0"]);
  const address = /listening on (\S+)/.exec(await once(demo.stderr, "data"))[1];
  browser = await launch();
  page = await browser.newPage({ viewport: { width: 1400, height: 820 } });
  page.on("pageerror", (error) => errors.push(error));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => (frame = JSON.parse(payload))));
  await page.goto(`http://${address}/`);
});

after(async () => {
  await browser?.close();
  demo.kill();
});

/** The patience is far more than it takes, so that a slow machine passes. */
async function until(what, holds) {
  for (const start = Date.now(); !(frame?.view?.units.length && frame.truth && (await holds())); ) {
    assert.ok(Date.now() - start < 90_000, `waited in vain until ${what}`);
    await page.waitForTimeout(10);
  }
}

const save = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
const choose = (name) => page.locator("label", { hasText: new RegExp(`^${name}`) }).click();
const figures = async () => (await page.locator("figure b").allTextContents()).map(parseFloat);
const own = (picture) => picture.units[0];

/** Runs to and fro until the hero is drawn on this side of its ghost: 1 is ahead. */
async function runs(side) {
  let key;
  await until(`the hero is drawn on side ${side} of its ghost`, async () => {
    const y = own(frame.truth).place[1];
    const wanted = y > 4 ? "w" : y < -4 ? "s" : (key ?? "s");
    if (wanted !== key) {
      if (key) await page.keyboard.up(key);
      await page.keyboard.down((key = wanted));
      await page.waitForTimeout(600);
    }
    return (own(frame.view).place[1] - own(frame.truth).place[1]) * (key === "s" ? side : -side) > 0.3;
  });
  await page.keyboard.up(key);
}

test("a bot plays until a key is pressed, and the graphs follow the link", async () => {
  await until("the bot has hit something", async () => Number(await page.textContent("#hits")) > 0);
  assert.match(await page.textContent("#notice"), /A bot is playing/);
  await until("the graphs show 4G", async () => {
    const [roundTrip, , lead, , kbit] = await figures();
    return roundTrip >= 80 && lead > 40 && kbit > 5;
  });
  const colours = await page.$eval("#view", (canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
  });
  assert.ok(colours > 500);
  if (process.env.SCREENSHOTS) await page.waitForTimeout(14_000);
  await until("a beam is fired", () => frame.effects.some(({ value }) => value.kind === "beam"));
  await save("arena");
});

test("with prediction the hero runs ahead of its ghost, and without it behind", async () => {
  // A new match puts the hero at its base, where nothing is in the way.
  await choose("Lockstep");
  await until("it is lockstep", () => frame.settings.mode === "lockstep");
  await choose("Authoritative");
  await until("it is authoritative", () => frame.settings.mode === "authoritative");
  await runs(1);
  assert.ok(await page.isHidden("#notice"));
  await choose("Prediction");
  await until("prediction is off", () => !frame.settings.prediction);
  await runs(-1);
  await choose("Prediction");
});

test("a click aims and fires, however short it is", async () => {
  const { x, y, width, height } = await page.locator("#view").boundingBox();
  await until("the hero is up", () => frame.settings.prediction && own(frame.view).health === 100);
  await page.mouse.click(x + width - 5, y + height / 2, { button: "right" });
  await until("the server has its bolt", () => frame.truth.waits[1] > 0 && Math.cos(own(frame.truth).facing) > 0.9);
});

test("the presets, the sliders and the switches reach the match", async () => {
  await choose("satellite");
  await until("the round trip is long", () => frame.link.roundTrip > 450);
  await page.fill("[name=delay]", "20");
  await page.fill("[name=loss]", "30");
  await until("it is short and lossy", async () => frame.link.roundTrip < 300 && (await figures())[1] > 15);
  assert.equal(await page.locator("[name=preset]:checked").count(), 0);
  for (const name of ["Repair", "Interpolation", "Lag compensation"]) await choose(name);
  const { late } = frame;
  await until("inputs are missed", () => frame.late > late + 30);
  assert.deepEqual([frame.settings.interpolation, frame.settings.compensation], [false, false]);
  await save("bare");
  for (const name of ["Repair", "Interpolation", "Lag compensation", "4g"]) await choose(name);
});

test("minions' paths are drawn, and with interest only what is near is sent and its cells are drawn", async () => {
  const strokes = () =>
    page.evaluate(async () => {
      const [pen, colours] = [document.querySelector("#view").getContext("2d"), new Set()];
      for (const name of ["stroke", "strokeRect"]) {
        pen[name] = (...given) => (colours.add(pen.strokeStyle), CanvasRenderingContext2D.prototype[name].apply(pen, given));
      }
      await new Promise((resolve) => setTimeout(resolve, 300));
      return [/, 0\.53/, /99, 230, 190, 0\.33/].map((colour) => [...colours].some((it) => colour.test(it)));
    });
  assert.deepEqual(await strokes(), [false, false]);
  await choose("Interest");
  await page.check("#routes");
  await until("far units are not sent", () => frame.settings.interest && frame.view.units.length < 25);
  await until("a path bends", () => frame.truth.routes.some(({ corners }) => corners.length > 2));
  await until("both are drawn", async () => (await strokes()).every(Boolean));
  await save("overlays");
});

test("both games run with rollback, and the page outlives a reload and says when the demo stops", async () => {
  await choose("Rollback");
  await until("the arena rolls back", () => frame.settings.mode === "rollback" && frame.corrections > 5);
  assert.ok(await page.isDisabled("[name=prediction]"));
  await choose("Duel");
  // A choice leaves with the page's next frame.
  await until("it is the duel", () => frame.settings.game === "duel");
  await page.reload();
  await until("a fighter is hurt", () => frame.view.units.length === 2 && frame.view.units.some(({ health }) => health < 90));
  assert.ok(await page.isChecked("[value=duel]"));
  await save("duel");
  assert.deepEqual(errors, []);
  demo.kill("SIGINT");
  assert.equal((await once(demo, "exit"))[0], 0);
  await page.getByText("The demo has stopped").waitFor();
});
