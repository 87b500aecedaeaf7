// Logging in, which is HTTP.
import { TickwireError } from "./errors.js";
import { ownOrigin } from "./line.js";

/** Who logs in. A device is a secret: make it at random, and keep it. */
export type Proof = { device: string } | { email: string; password: string } | { issuer: string; token: string } | { refreshToken: string };

/** A player who has logged in. Give it to `connect`, once and within two minutes. */
export interface Account {
  player: string;
  /** The bearer token for the server's other HTTP routes, such as saves and the shop. */
  accessToken: string;
  refreshToken: string;
  addresses: string;
  token: string;
  /** The server's HTTP side, which always knows the hashes of its current certificates. */
  certificates: string;
}

const DEVICE_KEY = "tickwire.device";

/** This browser's guest, who is the same after a reload. With no storage, as in Node, a new one. */
function guest(): Proof {
  const fresh = Array.from(crypto.getRandomValues(new Uint8Array(24)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    localStorage.setItem(DEVICE_KEY, localStorage.getItem(DEVICE_KEY) ?? fresh);
    return { device: localStorage.getItem(DEVICE_KEY) ?? fresh };
  } catch {
    return { device: fresh };
  }
}

/** Whether a server answers at all, whatever it thinks of this page. */
async function isThere(url: string): Promise<boolean> {
  return fetch(url, { mode: "no-cors", signal: AbortSignal.timeout(3000) }).then(() => true, () => false);
}

/** Logs in at a server's HTTP side. The message of a refusal begins with the server's code, such as `BANNED`. */
export async function logIn(url: string, proof: Proof = guest()): Promise<Account> {
  const server = url.replace(/\/+$/, "");
  const [route, body] = "refreshToken" in proof ? ["refresh", { refresh_token: proof.refreshToken }] : ["login", proof];
  const request: RequestInit = { method: "POST", body: JSON.stringify(body), redirect: "error", signal: AbortSignal.timeout(15_000) };
  const answer = await fetch(`${server}/v1/${route}`, request).catch(async (error: Error) => {
    const isRefused = error.name === "TypeError" && (await isThere(`${server}/v1/server`));
    throw new TickwireError(`cannot log in at ${server}: ${isRefused ? `it has refused ${ownOrigin()}; add that to its origins` : error.message}`);
  });
  const json = await answer.json().catch(() => ({}));
  if (json?.code) throw new TickwireError(`${json.code}: ${json.text}`);
  if (!json?.connect_token) throw new TickwireError(`${server} has answered ${answer.status}, and is no tickwire server`);
  const { player, access_token: accessToken, refresh_token: refreshToken, connect_token: token } = json;
  return { player, accessToken, refreshToken, token, addresses: json.addresses.join(","), certificates: server };
}
