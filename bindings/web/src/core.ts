// Calls the module, whose functions are those of tickwire.h.
import * as abi from "./abi.g.js";
import { TickwireError, asBytes } from "./errors.js";
import { Cursor, type Encoded, type Form } from "./flat.js";
import { instantiate } from "./host.js";

type Kind = "u32" | "i32" | "u64" | "i64" | "f64" | "bytes";
type Values = { u32: number; i32: number; u64: bigint; i64: bigint; f64: number; bytes: Uint8Array | string };
type Layout = { size: number; fields: Record<string, readonly [Kind, number]> };

export type Fields<L extends Layout> = { -readonly [Name in keyof L["fields"]]: Values[L["fields"][Name][0]] };

/** A struct that a call reads or fills. */
export class Struct<L extends Layout> {
  at = 0;

  constructor(readonly layout: L, readonly given: Partial<Fields<L>> = {}) {}

  /** What the last call has left in it. */
  get(): Fields<L> {
    const found: Record<string, unknown> = {};
    const view = memory();
    for (const name in this.layout.fields) {
      const [kind, offset] = this.layout.fields[name];
      const at = this.at + offset;
      if (kind === "u32" || kind === "i32") found[name] = kind === "u32" ? view.getUint32(at, true) : view.getInt32(at, true);
      else if (kind === "f64") found[name] = view.getFloat64(at, true);
      else found[name] = kind === "u64" ? view.getBigUint64(at, true) : view.getBigInt64(at, true);
    }
    return found as Fields<L>;
  }
}

/** A `TwBuffer`, which may begin with some bytes. It takes all the room that is left, so a call has one. */
export class Output {
  at = 0;

  constructor(readonly given?: Uint8Array) {}

  /** What the last call has put in it, until the next. */
  view(): Uint8Array {
    return new Uint8Array(memory().buffer, memory().getUint32(this.at, true), memory().getUint32(this.at + 8, true));
  }
}

export type Argument = number | bigint | string | Uint8Array | Struct<Layout> | Output;
type Exported = (...parameters: (number | bigint)[]) => number;

/** For a handle or a count, and for an id. */
export const word = () => new Struct({ size: 8, fields: { small: ["u32", 0], large: ["u64", 0] } } as const);
export const output = new Output();
/** Each client's, which takes its events between frames. */
export const wakers = new Set<() => void>();

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
const schemas = new Map<string, number>();
let exports: WebAssembly.Exports | undefined;
let loading: Promise<void> | undefined;
let [view, room, capacity] = [new DataView(new ArrayBuffer(0)) as DataView, 0, 0];

/** Loads the module. `connect` does that by itself; call this first only to say where it is. */
export function load(source: string | URL | BufferSource = new URL("./tickwire.wasm", import.meta.url)): Promise<void> {
  loading ??= instantiate(source, { onWake: () => wakers.forEach((wake) => wake()) }).then(
    (loaded) => {
      exports = loaded;
      call("tw_check_version", abi.VERSION);
    },
    (error) => {
      loading = undefined;
      throw error;
    },
  );
  return loading;
}

/** The module's memory moves when it grows. */
function memory(): DataView {
  const { buffer } = exports?.memory as WebAssembly.Memory;
  return view.buffer === buffer ? view : (view = new DataView(buffer));
}

export const toText = (bytes: Uint8Array): string => decoder.decode(bytes);

/** Throws for an error, and is false if there was nothing. No argument may be a view of the module's own memory. */
export function call(name: string, ...given: Argument[]): boolean {
  if (!exports) throw new TickwireError("the module is not loaded yet; await connect() or load() first");
  for (let needed = 1 << 16; ; ) {
    if (needed > capacity) [room, capacity] = [(exports.tickwire_reserve as Exported)(2 * needed) >>> 0, 2 * needed];
    const placer = new Placer();
    const parameters = given.map((argument) => placer.place(argument));
    const buffer = given.find((argument) => argument instanceof Output);
    needed = placer.finish(buffer);
    if (needed > capacity) continue;
    const status = (exports[name] as Exported)(...parameters);
    if (status >= 0) return status === abi.OK;
    if (status !== abi.ERROR_SHORT_BUFFER || !buffer) throw lastError();
    needed += memory().getUint32(buffer.at + 8, true);
  }
}

function lastError(): TickwireError {
  const start = (exports?.tw_error as Exported)() >>> 0;
  const cause = new Uint8Array(memory().buffer, start);
  return new TickwireError(toText(cause.subarray(0, cause.indexOf(0))));
}

/** Lays one call's arguments out in the room. What does not fit is only counted. */
class Placer {
  #end = 0;

  place(argument: Argument): number | bigint {
    if (typeof argument === "number" || typeof argument === "bigint") return argument;
    const at = this.#take(argument instanceof Struct ? argument.layout.size : 12);
    if (argument instanceof Output) argument.at = at;
    else if (argument instanceof Struct) this.#fill(argument, at);
    else this.#set(at, "bytes", argument);
    return at;
  }

  /** Gives the buffer what is left, and says how much is needed. */
  finish(buffer?: Output): number {
    if (!buffer) return this.#end;
    const [start, length] = [this.#copy(buffer.given ?? new Uint8Array()), buffer.given?.length ?? 0];
    [start, room + capacity - start, length].forEach((number, place) => this.#set(buffer.at + 4 * place, "u32", number));
    return this.#end;
  }

  #take(length: number): number {
    const start = this.#end;
    this.#end += (length + 7) & ~7;
    return room + start;
  }

  #copy(bytes: Uint8Array): number {
    const start = this.#take(bytes.length);
    if (this.#end <= capacity) new Uint8Array(memory().buffer).set(bytes, start);
    return start;
  }

  #fill(struct: Struct<Layout>, at: number): void {
    const { size, fields } = struct.layout;
    const given: Partial<Record<string, Values[Kind]>> = "size" in fields ? { ...struct.given, size } : struct.given;
    struct.at = at;
    if (this.#end <= capacity) new Uint8Array(memory().buffer, at, size).fill(0);
    for (const name in given) {
      if (given[name] !== undefined) this.#set(at + fields[name][1], fields[name][0], given[name]);
    }
  }

  #set(at: number, kind: Kind, value: Values[Kind]): void {
    if (kind === "bytes") {
      const bytes = typeof value === "string" ? encoder.encode(value) : asBytes(value as Uint8Array);
      this.#set(at, "u32", this.#copy(bytes));
      this.#set(at + 4, "u32", bytes.length);
    } else if (this.#end <= capacity) {
      if (typeof value === "bigint") memory().setBigUint64(at, value, true);
      else memory().setUint32(at, value as number, true);
    }
  }
}

/** Calls a function whose last parameter takes a new handle. */
export function open(name: string, ...given: Argument[]): number {
  const handle = word();
  call(name, ...given, handle);
  return handle.get().small;
}

export function schemaOf({ schema }: { schema: string }): number {
  if (!schemas.has(schema)) schemas.set(schema, open("tw_schema_open", Uint8Array.from(atob(schema), (letter) => letter.charCodeAt(0))));
  return schemas.get(schema) as number;
}

export function flatten<T>(type: Form<T>, value: T): Uint8Array {
  const flat = new Cursor();
  type.write(flat, value);
  return flat.bytes.subarray(0, flat.at);
}

/** A value's bytes. It throws for a field that is out of range, and names that. */
export function encode<T>(type: Encoded<T>, value: T): Uint8Array {
  call("tw_encode", schemaOf(type), flatten(type, value), output);
  return output.view().slice();
}

/** The value that has these bytes. It throws if there is none. */
export function decode<T>(type: Encoded<T>, bytes: Uint8Array): T {
  return decodeAfter(0, type, bytes);
}

/** The same, less the first so many bytes of its flat form. */
export function decodeAfter<T>(skipped: number, type: Encoded<T>, bytes: Uint8Array): T {
  call("tw_decode", schemaOf(type), asBytes(bytes), output);
  return type.read(new Cursor(output.view(), skipped));
}

/** A seat's input, a command or an entity. */
export interface Item {
  id: number;
  kind: number;
  bytes: Uint8Array;
}

export function itemsOf(data: Uint8Array, count: number): Item[] {
  const [words, items] = [new Uint32Array(data.buffer, data.byteOffset, 4 * count), []] as [Uint32Array, Item[]];
  for (let at = 0; at < words.length; at += 4) items.push({ id: words[at], kind: words[at + 1], bytes: data.subarray(words[at + 2], words[at + 2] + words[at + 3]) });
  return items;
}
