// What the tests in Chromium share. TICKWIRE is the command, and CHROMIUM the browser if it is not on the PATH.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export const tickwire = process.env.TICKWIRE ?? "../../../target/debug/tickwire";

export const launch = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  });
