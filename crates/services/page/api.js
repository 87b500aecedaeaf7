// The operators' API, and the two helpers that every part of the page uses.

/** @typedef {string | number | boolean | null} Value */
/** @typedef {{ title: string, columns: string[], rows: Value[][] }} List */
/** @typedef {{ name: string, grade: string, trusted_until: number }} Operator */
/** @typedef {{ name: string, summary: string, grade: string, arguments: [string, string][] }} Command */
/** @typedef {{ message: string, testers: string[] }} Closed */
/** @typedef {{ logins: Closed | null, queues: Record<string, Closed>, routes: Record<string, string>, least_version: [number, string] | null }} Brakes */
/** @typedef {{ now: number, figures: Record<string, number>, brakes: Brakes, queues: List }} Overview */

export const GRADES = ["observer", "support", "manager", "owner"];
const TIMEOUT_MS = 30_000;

/**
 * It throws the server's words. Once a login has ended, the page starts over.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const answer = await fetch(`v1/admin/${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (answer.status === 401 && token) forget();
  const json = await answer.json();
  if (!answer.ok) throw new Error(json.text);
  return json;
}

export function forget() {
  sessionStorage.removeItem("token");
  location.reload();
}

/**
 * Children that are strings stay text, whatever a player has put in them.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Runs some work, and shows its words or its failure.
 * @param {HTMLElement} place
 * @param {() => Promise<string | void>} work
 */
export async function report(place, work) {
  try {
    place.textContent = (await work()) ?? "";
    place.classList.remove("failed");
  } catch (error) {
    place.textContent = /** @type {Error} */ (error).message;
    place.classList.add("failed");
  }
}
