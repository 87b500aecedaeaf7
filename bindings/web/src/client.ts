// A player's session with a game server.
import * as abi from "./abi.g.js";
import { type Argument, type Fields, Struct, call, decode, decodeAfter, encode, load, open, output, toText, wakers } from "./core.js";
import { Emitter } from "./emitter.js";
import { CallError, TickwireError, asBytes, shielded } from "./errors.js";
import type { Message, Request } from "./flat.js";
import type { Match } from "./match.js";
import { Accept, Code, Entered, Join, Left, type Recipe, type RoomInfo, Search, Searching, StopSearch, Welcome } from "./protocol.g.js";

/** Where to connect. An `Account` is one. */
export interface Config {
  /** With commas between. Those that a browser cannot dial are passed over, and WebTransport has a head start. */
  addresses: string;
  /** A connect token, or else the server's public key. */
  token?: string;
  key?: string;
  /** With neither, accept whoever answers, though someone on the path can then pose as the server. */
  isUnpinned?: boolean;
  /** For WebTransport to a server that has made its own certificate: its HTTP side, or the hashes in hex with commas between. */
  certificates?: string;
  /** That of the game's protocol: the generated `version`. */
  version?: number;
  /** This build, for the server's metrics. */
  label?: string;
  /** How much is spent on rebuilding lost packets. */
  repair?: "fast" | "lean" | "off";
  /** It is told the player's place while the server has no room. */
  onQueued?: (place: number) => void;
  signal?: AbortSignal;
}

export interface CallOptions {
  /** In milliseconds. Default 15 s. */
  timeout?: number;
  /** For a critical request: the first call sets its `value`, and one that repeats it gets the same answer. */
  key?: { value?: bigint };
  /** The call may still have had its effect. */
  signal?: AbortSignal;
}

/** A channel is a delivery class and a number from 0 to 7. */
export const Channel = {
  /** At most once, in any order. */
  unreliable: (number: number) => abi.UNRELIABLE + number,
  /** At most once, and never older than one that has come. */
  latest: (number: number) => abi.LATEST + number,
  /** Sent again until its deadline. */
  timely: (number: number) => abi.TIMELY + number,
  /** Exactly once, in any order. */
  reliable: (number: number) => abi.RELIABLE + number,
  /** Exactly once, in order. */
  ordered: (number: number) => abi.ORDERED + number,
};

/** Times are milliseconds, rates are bytes a second, and the loss is from 0 to 1. */
export interface LinkStats {
  carrier: "webtransport" | "websocket";
  roundTrip: number;
  jitter: number;
  loss: number;
  sendRate: number;
  receiveRate: number;
  bytesReceived: number;
  bytesQueued: number;
}

export interface ClientEvents {
  entered: [Entered];
  left: [Left];
  /** Play from a room that is no match. */
  message: [data: Uint8Array, channel: number];
  voice: [frame: Uint8Array, seat: number, number: number];
  /** The server is out of reach. Calls and reliable messages wait. */
  interrupted: [];
  restored: [];
  /** The session is over. */
  closed: [why: CallError];
}

export type Event = Fields<typeof abi.TwEvent>;

/** Connects, and waits until the server lets the player in. */
export async function connect(config: Config): Promise<Client> {
  await load();
  config.signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = () => client.destroy();
    const client: Client = new Client(config, () => {
      config.signal?.removeEventListener("abort", abort);
      resolve(client);
    });
    config.signal?.addEventListener("abort", abort);
    client.on("closed", (why) => reject(config.signal?.reason ?? why));
  });
}

export class Client extends Emitter<ClientEvents> {
  /** Who the player is, and the room that still holds their seat from before a reload. */
  welcome!: Welcome;
  room: RoomInfo | null = null;
  /** A spectator has none. */
  seat: number | null = null;
  /** @internal */
  match: Match | undefined;
  #handle: number;
  #ending: CallError | undefined;
  #isPolling = false;
  #isFlushing = false;
  #held: [Event, Uint8Array][] | undefined;
  #joins = 0;
  #searches = 0;
  readonly #event = new Struct(abi.TwEvent);
  readonly #calls = new Map<bigint, (code: number, data: Uint8Array) => void>();
  readonly #pushes = new Emitter<Record<number, [Uint8Array]>>();
  readonly #tellWelcome: () => void;
  readonly #tellQueued: Config["onQueued"];
  /** In a match the game's frames poll, so that a hidden tab's silence suspends the session. */
  readonly #wake = () => {
    const isPlaying = this.room && this.match?.isFor(this.room);
    if (!isPlaying || this.#calls.size > 0 || this.#searches > 0) this.#poll();
  };

  /** @internal */
  constructor({ addresses, token, key, isUnpinned, certificates, version, label, repair, onQueued }: Config, tellWelcome: () => void) {
    super();
    const flags = isUnpinned ? abi.UNPINNED : 0;
    this.#handle = open("tw_client_open", new Struct(abi.TwConfig, { addresses, token, key, flags, certificates, version, label, repair }));
    [this.#tellWelcome, this.#tellQueued] = [tellWelcome, onQueued];
    wakers.add(this.#wake);
  }

  /** @internal */
  get handle(): number {
    if (this.#ending) throw new CallError(this.#ending.code, `the client is closed: ${this.#ending.message}`);
    return this.#handle;
  }

  get isClosed(): boolean {
    return this.#ending !== undefined;
  }

  /** There are none while there is no connection. */
  get stats(): LinkStats | null {
    const out = new Struct(abi.TwStats);
    if (!call("tw_stats", this.handle, 0n, out)) return null;
    const stats = out.get();
    return {
      carrier: stats.carrier === 5 ? "webtransport" : "websocket",
      roundTrip: Number(stats.round_trip_us) / 1000,
      jitter: Number(stats.jitter_us) / 1000,
      loss: stats.loss,
      sendRate: Number(stats.send_rate),
      receiveRate: Number(stats.receive_rate),
      bytesReceived: Number(stats.bytes_received),
      bytesQueued: Number(stats.bytes_queued),
    };
  }

  /** Sends a request. Every call ends: with its response, or with a `CallError`. */
  call<T, R, E>(type: Request<T, R, E>, request: T, { timeout, key, signal }: CallOptions = {}): Promise<R> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const [bytes, flags, known] = [encode(type, request), type.isCritical ? abi.CRITICAL : 0, key?.value ?? 0n];
      const sent = new Struct(abi.TwCall, { route: type.route, flags, timeout_ms: timeout && Math.ceil(timeout), key_high: known >> 64n, key_low: known });
      call("tw_client_call", this.handle, sent, bytes);
      const { id, key_high, key_low } = sent.get();
      if (key) key.value = (key_high << 64n) | key_low;
      const cancel = () => this.#callAndFlush("tw_client_cancel", id);
      signal?.addEventListener("abort", cancel);
      // Nothing else would wake a silent line at the deadline.
      const timer = timeout && setTimeout(this.#wake, timeout + 1);
      const isJoin = type.route === Join.route;
      this.#joins += Number(isJoin);
      this.expect(id, (code, data) => {
        clearTimeout(timer);
        this.#joins -= Number(isJoin);
        if (isJoin && this.#held) this.#hold();
        signal?.removeEventListener("abort", cancel);
        try {
          if (code === 0) return resolve(decode(type.response, data));
          if (code !== abi.OWN_ERROR) throw (code === Code.Cancelled && signal?.reason) || new CallError(code, toText(data));
          throw new CallError(0, "the server has answered with the request's own error", decodeAfter(8, type.error, data));
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  /** Sends a message that wants no answer. */
  notify<T>(type: Message<T>, message: T): void {
    this.#callAndFlush("tw_client_notify", type.route, encode(type, message));
  }

  /** Takes each push of a type, until the result is called. */
  onPush<T>(type: Message<T>, listener: (message: T) => void): () => void {
    return this.#pushes.on(type.route, (bytes) => listener(decode(type, bytes)));
  }

  /** Takes a seat in any room of this kind, label and set-up. One that is held for the player, as after a reload, is taken again if its room is such, and else given up. */
  async join({ kind, label = "", setup = new Uint8Array() }: Partial<Recipe> & { kind: string }): Promise<RoomInfo> {
    const held = await this.rejoin();
    return held?.kind === kind && held.label === label ? held : this.call(Join, { room: { kind: "Any", value: { kind, label, setup } }, watches: false });
  }

  /** Takes the seat that is held for the player, in a room of any kind. It gives null if there is none. */
  async rejoin(): Promise<RoomInfo | null> {
    const { held } = this.welcome;
    this.welcome.held = null;
    return held === null ? null : this.call(Join, { room: { kind: "Id", value: held }, watches: false }).catch(() => null);
  }

  /** Looks for a match, and ends when the player is in its room. It accepts one that is proposed. */
  findMatch({ mode, region = "", setup = new Uint8Array(), build = this.match?.build ?? "" }: Partial<Search> & { mode: string }, signal?: AbortSignal): Promise<Entered> {
    const ends: (() => void)[] = [() => this.#searches--];
    this.#searches++;
    return new Promise<Entered>((resolve, reject) => {
      signal?.throwIfAborted();
      // If it is too late for that, the match stands.
      const stop = () => this.call(StopSearch, undefined).then(() => reject(signal?.reason), () => {});
      const hear = (news: Searching) => {
        if (news.kind === "Proposed") this.call(Accept, undefined).catch(() => {});
        if (news.kind === "Ended") reject(new CallError(news.value.code, news.value.text));
      };
      signal?.addEventListener("abort", stop);
      ends.push(this.on("entered", resolve), this.on("closed", reject), this.onPush(Searching, hear), () => signal?.removeEventListener("abort", stop));
      this.call(Search, { mode, region, setup, build }).catch(reject);
    }).finally(() => ends.forEach((end) => end()));
  }

  /** Sends a message to the room. What one task sends shares packets. */
  send(channel: number, data: Uint8Array): void {
    this.#callAndFlush("tw_send", 0n, channel, asBytes(data), 0);
  }

  /** Sends a frame of voice to the player's team: up to 1,000 bytes, and 100 a second. */
  speak(frame: Uint8Array): void {
    this.send(Channel.timely(6), frame);
  }

  /** For a match, call it in each frame: it fires the events, runs the ticks that are due, and sends. */
  update(): void {
    if (this.#isPolling) throw new TickwireError("update cannot be called from an event or from the game's step");
    void this.handle;
    this.#poll(() => this.match?.update());
  }

  /** Says that this side will be silent. The session is kept for 5 minutes. A match in a hidden tab does that by itself. */
  suspend(): void {
    call("tw_suspend", this.handle);
  }

  /** Ends that. It also tries new lines at once, as after a change of network. */
  resume(): void {
    call("tw_resume", this.handle);
  }

  /** Gives up the seat, and ends the session once what was sent has arrived. */
  async close(): Promise<void> {
    if (this.isClosed) return;
    this.match = undefined;
    this.#callAndFlush("tw_disconnect", 0n, "");
    await new Promise((resolve) => this.on("closed", resolve));
  }

  /** Ends it at once. */
  destroy(): void {
    if (!this.isClosed) this.#end(new CallError(Code.Closed, "the game has ended it"));
  }

  /** @internal */
  expect(id: bigint, settle: (code: number, data: Uint8Array) => void): void {
    this.#calls.set(id, settle);
    this.#flushSoon();
  }

  #callAndFlush(name: string, ...given: Argument[]): void {
    if (call(name, this.handle, ...given)) this.#flushSoon();
  }

  /** Polls, and so sends, once the present task is over. */
  #flushSoon(): void {
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    queueMicrotask(() => {
      this.#isFlushing = false;
      this.#poll();
    });
  }

  /** Keeps messages and pushes back until a task after any join has ended, so that code which awaits that can still listen for them. */
  #hold(): void {
    this.#held ??= [];
    setTimeout(() => {
      if (this.#joins === 0) this.#release();
    });
  }

  #release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    held.forEach((event) => this.#tell(...event));
  }

  #poll(then?: () => void): void {
    if (this.#isPolling) return;
    const drain = () => {
      while (!this.isClosed && call("tw_poll", this.#handle, this.#event, output)) this.#tell(this.#event.get(), output.view().slice());
    };
    this.#isPolling = true;
    try {
      drain();
      if (this.isClosed || !then) return;
      then();
      drain();
    } finally {
      this.#isPolling = false;
    }
  }

  #tell(event: Event, data: Uint8Array): unknown {
    const isForListeners = event.kind === abi.EVENT_MESSAGE || event.kind === abi.EVENT_VOICE || event.kind === abi.EVENT_PUSH;
    if (this.#held && isForListeners) return this.#held.push([event, data]);
    switch (event.kind) {
      case abi.EVENT_CONNECTED:
        this.welcome = decode(Welcome, data);
        this.#hold();
        return event.code === 0 ? this.#tellWelcome() : this.emit("restored");
      case abi.EVENT_QUEUED:
        return shielded(() => this.#tellQueued?.(Number(event.id)));
      case abi.EVENT_INTERRUPTED:
        return this.emit("interrupted");
      case abi.EVENT_RESTORED:
        return this.emit("restored");
      case abi.EVENT_CLOSED:
        this.#release();
        return this.#end(new CallError(event.code, toText(data)));
      case abi.EVENT_MESSAGE:
        return this.emit("message", data, event.channel);
      case abi.EVENT_VOICE:
        return this.emit("voice", data, event.seat, Number(event.id));
      case abi.EVENT_ANSWER:
        this.#calls.get(event.id)?.(event.code, data);
        return this.#calls.delete(event.id);
      case abi.EVENT_PUSH:
        return this.#pushes.emit(event.route, data);
      case abi.EVENT_ENTERED: {
        const entered = decode(Entered, data);
        [this.room, this.seat] = [entered.room, entered.seat];
        this.#hold();
        return this.emit("entered", entered);
      }
      case abi.EVENT_LEFT:
        this.#release();
        [this.room, this.seat] = [null, null];
        return this.emit("left", decode(Left, data));
      default:
        return this.match?.tell(event, data);
    }
  }

  #end(why: CallError): void {
    [this.#ending, this.room, this.seat] = [why, null, null];
    wakers.delete(this.#wake);
    call("tw_close", this.#handle);
    this.#calls.forEach((settle) => settle(why.code, new TextEncoder().encode(why.message)));
    this.#calls.clear();
    this.emit("closed", why);
  }
}
