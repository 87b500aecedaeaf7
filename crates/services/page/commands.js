// Each command's form, from what the server says of it.

import { GRADES, call, find, make, report } from "./api.js";

/** @import { Command } from "./api.js" */

const dialog = /** @type {HTMLDialogElement} */ (find("#command"));
const [form, output] = [/** @type {HTMLFormElement} */ (find("#command form")), find("#command output")];
const CODE = "one-time code";

/** @param {Command} command */
const isDangerous = (command) => GRADES.indexOf(command.grade) >= GRADES.indexOf("manager");

/** @param {Command} command */
async function askForCodeIfNeeded(command) {
  find("#trust").hidden = !isDangerous(command) || (await call("GET", "login")).trusted_until > Date.now() / 1000;
}

/**
 * @param {Command} command
 * @param {Record<string, string>} known
 */
async function open(command, known) {
  find("#command h2").textContent = command.name.replaceAll("_", " ");
  find("#command p").textContent = command.summary;
  // One form is one request, however often it is sent.
  const values = /** @type {Record<string, string>} */ ({ request_id: crypto.getRandomValues(new Uint32Array(3)).join("-"), ...known });
  const field = (/** @type {[string, string]} */ [name, placeholder]) => {
    const input = make("input", { name, placeholder, value: values[name] ?? "" });
    return make("label", { hidden: name === "request_id" }, name, input);
  };
  form.reset();
  find("#fields").replaceChildren(...command.arguments.map(field));
  const run = /** @type {HTMLButtonElement} */ (find("#command .main"));
  run.disabled = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { [CODE]: code, ...given } = Object.fromEntries(new FormData(form));
    run.disabled = true;
    await report(output, async () => {
      if (code && !find("#trust").hidden) await call("POST", "trust", { code });
      await askForCodeIfNeeded(command);
      return (await call("POST", `commands/${command.name}`, given)).text;
    });
    run.disabled = !output.classList.contains("failed");
  };
  await report(output, () => askForCodeIfNeeded(command));
  dialog.showModal();
}

/**
 * @param {Command} command
 * @param {Record<string, string>} known The arguments to fill in.
 */
export function button(command, known = {}) {
  const properties = { title: command.summary, className: isDangerous(command) ? "dangerous" : "", onclick: () => open(command, known) };
  return make("button", properties, command.name.replaceAll("_", " "));
}

find("#close").onclick = () => dialog.close();
find("#mail").onclick = () => report(output, () => call("POST", "code").then(() => "the code is on its way"));
