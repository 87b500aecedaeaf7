// What a relayed and a hosted match have in common.
import * as abi from "./abi.g.js";
import type { Client, Event } from "./client.js";
import { type Fields, type Item, Struct, call, decode, itemsOf, output, toText } from "./core.js";
import { Emitter } from "./emitter.js";
import { TickwireError, asBytes } from "./errors.js";
import type { Encoded } from "./flat.js";
import type { Occupant, RoomInfo } from "./protocol.g.js";

export interface MatchOptions {
  /** The game and its version, such as `pong 1`. All machines of a match need the same. */
  build: string;
  /** And the same of this, which is whatever else decides how the game runs, such as its map. */
  content?: Uint8Array;
  /** The kind of room that is played so. Default: any, so give it if there is also a lobby. */
  roomKind?: string;
}

/** Times are milliseconds. */
export interface MatchStats {
  /** The tick that the game runs next. */
  tick: number;
  /** The ticks before this one are final. */
  confirmed: number;
  /** How often the game has gone back, and the ticks that it ran again. */
  rollbacks: number;
  replayedTicks: number;
  /** The ticks that were due and had to wait for the network. */
  stalledTicks: number;
  roundTrip: number;
  /** How far lockstep runs behind, or other entities are drawn behind. */
  delay: number;
}

/** All that one tick is run with. A prediction has only this player's part. */
export class Frame {
  readonly tick: number;
  /** Whether its inputs are final. */
  readonly isConfirmed: boolean;
  /** Whether it has run before, or runs to catch up. Show and sound nothing of it then. */
  readonly isReplay: boolean;
  /** Whether the game's clock stands. Take commands, and move nothing. */
  readonly isSoftPaused: boolean;
  /** In the same order everywhere. */
  readonly commands: { seat: number; bytes: Uint8Array }[];
  readonly #inputs: Item[];

  /** @internal */
  constructor({ tick, flags, count }: Request, data: Uint8Array) {
    const items = itemsOf(data, count);
    [this.isConfirmed, this.isReplay, this.isSoftPaused] = [abi.CONFIRMED, abi.REPLAYING, abi.SOFT_PAUSED].map((flag) => (flags & flag) !== 0);
    [this.tick, this.#inputs] = [Number(tick), items.filter(({ kind }) => kind !== abi.ITEM_COMMAND)];
    this.commands = items.slice(this.#inputs.length).map(({ id, bytes }) => ({ seat: id, bytes }));
  }

  occupant(seat: number): Occupant {
    const kind = this.#inputs.find(({ id }) => id === seat)?.kind;
    return kind === undefined ? "Empty" : kind === abi.ITEM_BOT ? "Bot" : "Player";
  }

  /** What a seat holds. It is empty until the first is set, and a cheat's may be anything. */
  input(seat: number): Uint8Array {
    return this.#inputs.find(({ id }) => id === seat)?.bytes ?? new Uint8Array();
  }

  /** The same as a generated type, or null on every machine if it cannot be read. */
  inputAs<T>(type: Encoded<T>, seat: number): T | null {
    try {
      return decode(type, this.input(seat));
    } catch {
      return null;
    }
  }
}

/** @internal */
export type Request = Fields<typeof abi.TwRequest>;

export interface MatchEvents {
  /** This machine is out of the match, for this reason. With no listener, `update` throws. */
  putOut: [why: string];
}

/** Has a client play each room that it enters from now on. */
export abstract class Match<Events extends MatchEvents & Record<keyof Events, unknown[]> = MatchEvents> extends Emitter<Events> {
  /** @internal */
  readonly build: string;
  readonly #request = new Struct(abi.TwRequest);
  readonly #roomKind: string | undefined;

  /** @internal */
  constructor(readonly client: Client, { build, content, roomKind }: MatchOptions, more: Partial<Fields<typeof abi.TwMatchConfig>>) {
    super();
    call("tw_client_set_match", client.handle, new Struct(abi.TwMatchConfig, { build, content, kind: roomKind, ...more }));
    [client.match, this.#roomKind, this.build] = [this as unknown as Match, roomKind, build];
  }

  /** All are 0 until the match has let this machine in. */
  get stats(): MatchStats {
    const out = new Struct(abi.TwMatchStats);
    call("tw_match_stats", this.client.handle, out);
    const { tick, confirmed, rollbacks, replayed_ticks, stalled_ticks, round_trip_us, delay_us } = out.get();
    return {
      tick: Number(tick),
      confirmed: Number(confirmed),
      rollbacks: Number(rollbacks),
      replayedTicks: Number(replayed_ticks),
      stalledTicks: Number(stalled_ticks),
      roundTrip: Number(round_trip_us) / 1000,
      delay: Number(delay_us) / 1000,
    };
  }

  /** Sets what the player holds, in up to 63 bytes. On a server that runs the game, `buttons` has a bit for each that is down, so that no tap is lost. */
  setInput(input: Uint8Array, buttons = 0): void {
    call("tw_match_input", this.client.handle, asBytes(input), BigInt(buttons >>> 0));
  }

  /** Has a command of up to 16 KiB run exactly once. */
  command(command: Uint8Array): void {
    call("tw_match_command", this.client.handle, asBytes(command));
  }

  /** The client has plain messages again. */
  stop(): void {
    if (this.client.match !== (this as unknown) || this.client.isClosed) return;
    call("tw_client_set_match", this.client.handle, 0);
    this.client.match = undefined;
  }

  /** @internal */
  isFor(room: RoomInfo): boolean {
    return (this.#roomKind ?? room.kind) === room.kind;
  }

  /** @internal */
  update(): void {
    call("tw_match_update", this.client.handle);
    const deadline = performance.now() + CATCH_UP;
    for (let [served, hasGoneBack] = [0, false]; !this.client.isClosed && call("tw_match_poll", this.client.handle, this.#request, output); served++) {
      const request = this.#request.get();
      this.serve(request, output.view().slice());
      hasGoneBack ||= request.kind === abi.LOAD;
      // A rollback is never left half done, and every update gets further.
      if (request.flags & abi.CONFIRMED && !hasGoneBack && served >= 4 && performance.now() > deadline) break;
    }
  }

  /** @internal */
  tell(event: Event, data: Uint8Array): unknown {
    const isHeard = event.kind !== abi.EVENT_PUT_OUT || (this as unknown as Match).emit("putOut", toText(data));
    if (!isHeard) throw new TickwireError(`this machine is out of the match: ${toText(data)}`);
    return undefined;
  }

  /** @internal */
  protected abstract serve(request: Request, data: Uint8Array): void;
}

/** The milliseconds that one update may spend on catching up. */
const CATCH_UP = 8;
