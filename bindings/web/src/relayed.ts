// Lockstep and rollback, through a server that knows nothing of the game.
import * as abi from "./abi.g.js";
import type { Client, Event } from "./client.js";
import { Output, Struct, call, decode, encode, flatten, output, schemaOf, toText, word } from "./core.js";
import { TickwireError, asBytes } from "./errors.js";
import { Cursor, type Encoded } from "./flat.js";
import { Frame, Match, type MatchEvents, type MatchOptions, type Request } from "./match.js";
import { Change, Header, Note, type RoomInfo } from "./protocol.g.js";

/** A game for lockstep and rollback. Its step may depend on nothing but its world and the frame: no `Math.sin`, `Math.random` or clock. */
export interface Simulation {
  /** Makes the world as it is before tick 0. */
  start(header: Header): void;
  step(frame: Frame): void;
  /** Names each section of the world, always in the same order. This one method saves, loads and hashes it. */
  sync(state: State): void;
}

/** Saves or loads the sections of a world. A desync is reported by their names. */
export class State {
  readonly #client: Client;

  /** @internal */
  constructor(client: Client, readonly isLoading: boolean) {
    this.#client = client;
  }

  /** A typed array, which a load fills in place. */
  section(name: string, numbers: ArrayBufferView): void {
    const own = new Uint8Array(numbers.buffer, numbers.byteOffset, numbers.byteLength);
    const held = this.bytes(name, own);
    if (held.length !== own.length) throw new TickwireError(`the section "${name}" was saved with ${held.length} bytes, and has ${own.length}`);
    if (this.isLoading) own.set(held);
  }

  /** Any number of bytes. Keep what it returns. */
  bytes(name: string, bytes: Uint8Array): Uint8Array {
    return this.#exchange(name, 0, asBytes(bytes));
  }

  /** A generated type, whose fields a desync names too. Keep what it returns. */
  fields<T>(name: string, type: Encoded<T>, value: T): T {
    const flat = this.#exchange(name, schemaOf(type), this.isLoading ? new Uint8Array() : flatten(type, value));
    return this.isLoading ? type.read(new Cursor(flat)) : value;
  }

  #exchange(name: string, schema: number, bytes: Uint8Array): Uint8Array {
    const buffer = new Output(this.isLoading ? undefined : bytes);
    call("tw_match_section", this.#client.handle, name, schema, buffer);
    return this.isLoading ? buffer.view().slice() : bytes;
  }
}

export interface RelayedOptions extends MatchOptions {
  /** Run on time with a guess, and again if that was wrong. By default the own input counts 2 ticks later, and 10 of another's may be guessed. */
  rollback?: boolean | { inputDelay: number; window: number };
  /** For lockstep: how many milliseconds it runs behind. Default: as many as the network needs. */
  buffer?: number;
}

export interface RelayedEvents extends MatchEvents {
  /** A machine's state has differed, and is being restored. It says whose, after which tick, and in which sections. */
  desync: [report: string];
  /** The relay has done something, such as a pause or a change of seat. */
  note: [note: Note, tick: number];
  /** What was asked for was not done, or a report was not taken. */
  denied: [why: string];
  /** The game has run the match's last tick. */
  finished: [];
}

export class RelayedMatch extends Match<RelayedEvents> {
  readonly #game: Simulation;
  readonly #options: RelayedOptions;
  #hasReported = false;

  constructor(client: Client, game: Simulation, options: RelayedOptions) {
    const { inputDelay, window } = typeof options.rollback === "object" ? options.rollback : { inputDelay: 0, window: 0 };
    super(client, options, { mode: options.rollback ? abi.MODE_ROLLBACK : abi.MODE_LOCKSTEP, buffer_ms: options.buffer, input_delay: inputDelay, window });
    [this.#game, this.#options] = [game, options];
  }

  /** The header of a match of this build. Its teams and rules are the defaults, and may be changed. */
  header(hertz: number, players: number, setup: Uint8Array = new Uint8Array()): Header {
    const { build, content } = this.#options;
    call("tw_match_header", new Struct(abi.TwMatchConfig, { build, content }), hertz, players, asBytes(setup), output);
    return decode(Header, output.view().slice());
  }

  /** Takes the seat that is held for the player, or one beside others who have the same header. */
  join(header: Header): Promise<RoomInfo> {
    return this.client.join({ kind: "lockstep", label: header.build.name, setup: encode(Header, header) });
  }

  /** Asks the relay for a change, such as a pause. */
  ask(change: Change): void {
    call("tw_match_ask", this.client.handle, encode(Change, change));
  }

  /** Says that the game ended with a tick, and what came of it. Call it in each frame while the game says so: it is sent once, when that tick is final. */
  report(tick: number, result: string): void {
    const id = word();
    if (this.#hasReported || !call("tw_match_report", this.client.handle, BigInt(tick), result, id)) return;
    this.#hasReported = true;
    this.client.expect(id.get().large, (code, data) => code === 0 || this.emit("denied", toText(data)));
  }

  /** @internal */
  override tell(event: Event, data: Uint8Array): unknown {
    if (event.kind === abi.EVENT_DESYNC) return this.emit("desync", toText(data));
    if (event.kind === abi.EVENT_NOTE) return this.emit("note", decode(Note, data), Number(event.tick));
    if (event.kind === abi.EVENT_DENIED) return this.emit("denied", toText(data));
    return event.kind === abi.EVENT_FINISHED ? this.emit("finished") : super.tell(event, data);
  }

  /** @internal */
  protected serve(request: Request, data: Uint8Array): void {
    this.#hasReported &&= request.kind !== abi.START;
    if (request.kind === abi.START) this.#game.start(decode(Header, data));
    else if (request.kind === abi.ADVANCE) this.#game.step(new Frame(request, data));
    else this.#game.sync(new State(this.client, request.kind === abi.LOAD));
  }
}
