// The peer of the server's benchmarks: Colyseus on its default transport, with no state to patch.

import { Room, Server } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";

/** @typedef {import("@colyseus/core").Client} Client */

class Bench extends Room {
  maxClients = 10;

  /** @param {{ hertz: number }} options */
  onCreate({ hertz }) {
    this.patchRate = null;
    this.onMessage(1, (_, message) => message);
    if (hertz === 0) {
      this.onMessageBytes(2, (client, bytes) => this.broadcastBytes(2, bytes, { except: client }));
      return;
    }
    // One frame a tick for all, in which each sender finds their own message too: its cheapest way.
    /** @type {Uint8Array[]} */
    const gathered = [];
    this.onMessageBytes(2, (_, bytes) => gathered.push(bytes));
    this.setSimulationInterval(() => {
      if (gathered.length > 0) this.broadcastBytes(2, Buffer.concat(gathered.splice(0)), {});
    }, 1000 / hertz);
  }
}

const transport = new WebSocketTransport();
const server = new Server({ transport, greet: false });
server.define("bench", Bench);
await server.listen(0, "127.0.0.1");
const address = /** @type {import("node:net").AddressInfo} */ (transport.server?.address());
console.error(`listening on ws://127.0.0.1:${address.port}`);
