// A match that the server runs.
import * as abi from "./abi.g.js";
import type { Client, Event } from "./client.js";
import { call, decode, flatten, itemsOf, output, schemaOf, toText, word } from "./core.js";
import { asBytes } from "./errors.js";
import { Cursor, type Encoded } from "./flat.js";
import { Frame, Match, type MatchEvents, type MatchOptions, type Request } from "./match.js";
import { Header } from "./protocol.g.js";

/** Moves the player's own entities ahead of the server, by the same rules. */
export interface Prediction<E> {
  start?(header: Header): void;
  /** Makes these the entities that this machine moves, and drops any other. */
  load(own: Map<number, E>): void;
  step(frame: Frame): void;
  /** Gives each of them by its id, with any that the player has spawned. */
  save(): Iterable<[number, E]>;
}

export interface HostedOptions<E> extends MatchOptions {
  /** The generated type of the server's entities. The player is put out if they are of another. */
  entities: Encoded<E>;
  /** With none, the player's own entities are drawn as the others are. */
  prediction?: Prediction<E>;
}

export interface Drawn<E> {
  id: number;
  entity: E;
  /** This machine's own step, the server's snapshots, or a guess past the last of them. */
  source: "predicted" | "interpolated" | "extrapolated";
}

export interface HostedEvents extends MatchEvents {
  /** Each encoded effect is predicted once, and later confirmed or cancelled under the same id. */
  effect: [effect: Uint8Array, outcome: "predicted" | "confirmed" | "cancelled", id: number];
  /** A prediction was wrong. It names the tick, the entity and the field. */
  corrected: [report: string];
  /** The server has lent this machine an entity to move, or has taken it back. */
  lent: [id: number];
  recalled: [id: number];
}

/** Make it before joining. */
export class HostedMatch<E> extends Match<HostedEvents> {
  readonly #entities: Encoded<E>;
  readonly #prediction: Prediction<E> | undefined;

  constructor(client: Client, options: HostedOptions<E>) {
    super(client, options, { mode: options.prediction ? abi.MODE_AUTHORITATIVE : abi.MODE_UNPREDICTED, entities: schemaOf(options.entities) });
    [this.#entities, this.#prediction] = [options.entities, options.prediction];
  }

  /** Every entity as it is to be drawn, in order of id: the player's own predicted, the others interpolated, and corrections eased out. */
  scene(): Drawn<E>[] {
    return this.#list(0);
  }

  /** Every entity just as the server last told it, for a prediction's step. */
  newest(): Drawn<E>[] {
    return this.#list(abi.NEWEST);
  }

  /** For a prediction's step. It comes back as an `effect`, once however often its tick is run. */
  addEffect(effect: Uint8Array): void {
    call("tw_match_effect", this.client.handle, asBytes(effect));
  }

  /** @internal */
  override tell(event: Event, data: Uint8Array): unknown {
    const [id, outcome] = [Number(event.id), event.code === abi.PREDICTED ? "predicted" : event.code === abi.CONFIRMED ? "confirmed" : "cancelled"] as const;
    if (event.kind === abi.EVENT_EFFECT) return this.emit("effect", data, outcome, id);
    if (event.kind === abi.EVENT_CORRECTED) return this.emit("corrected", toText(data));
    if (event.kind === abi.EVENT_LENT) return this.emit("lent", id);
    return event.kind === abi.EVENT_RECALLED ? this.emit("recalled", id) : super.tell(event, data);
  }

  /** @internal */
  protected serve(request: Request, data: Uint8Array): void {
    if (request.kind === abi.START) this.#prediction?.start?.(decode(Header, data));
    if (request.kind === abi.LOAD) this.#prediction?.load(new Map(this.#read(data, request.count).map(({ id, entity }) => [id, entity])));
    if (request.kind === abi.ADVANCE) this.#prediction?.step(new Frame(request, data));
    if (request.kind !== abi.SAVE) return;
    for (const [id, entity] of this.#prediction?.save() ?? []) call("tw_match_save", this.client.handle, id, flatten(this.#entities, entity));
  }

  #list(flags: number): Drawn<E>[] {
    const count = word();
    return call("tw_match_scene", this.client.handle, flags, count, output) ? this.#read(output.view(), count.get().small) : [];
  }

  #read(data: Uint8Array, count: number): Drawn<E>[] {
    const cursor = new Cursor(data);
    return itemsOf(data, count).map(({ id, kind, bytes }) => {
      cursor.at = bytes.byteOffset - data.byteOffset;
      const source = kind === abi.ITEM_PREDICTED ? "predicted" : kind === abi.ITEM_INTERPOLATED ? "interpolated" : "extrapolated";
      return { id, entity: this.#entities.read(cursor), source };
    });
  }
}
