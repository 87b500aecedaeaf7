// Lays values out in words of 8 bytes, for generated code. The module encodes them.
import { TickwireError } from "./errors.js";

export type Bytes = Uint8Array;

/** A place in a flat value. One that is written grows. */
export class Cursor {
  view: DataView;

  constructor(public bytes: Uint8Array = new Uint8Array(256), public at = 0) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Moves past so many bytes, filled up to a whole word, and says where they begin. */
  take(length = 8): number {
    const start = this.at;
    this.at += (length + 7) & ~7;
    if (this.at > this.bytes.length) {
      const larger = new Uint8Array(2 * this.at);
      larger.set(this.bytes);
      [this.bytes, this.view] = [larger, new DataView(larger.buffer)];
    }
    return start;
  }
}

/** How a type is laid out. */
export interface Form<T> {
  read(from: Cursor): T;
  write(to: Cursor, value: T): void;
}

/** One that can be sent by itself. */
export interface Encoded<T> extends Form<T> {
  readonly schema: string;
}

/** One that has an id. */
export interface Message<T> extends Encoded<T> {
  readonly route: number;
}

/** One that wants an answer. */
export interface Request<T, R, E> extends Message<T> {
  readonly isCritical: boolean;
  readonly response: Encoded<R>;
  readonly error: Encoded<E>;
}

function expect(isRight: boolean, value: unknown, wanted: string): void {
  if (!isRight) throw new TickwireError(`${typeof value === "string" ? `"${value}"` : String(value)} is not ${wanted}`);
}

export const nothing: Form<void> = { read() {}, write() {} };

export const integer: Form<number> = {
  read(from) {
    const at = from.take();
    return from.view.getInt32(at + 4, true) * 2 ** 32 + from.view.getUint32(at, true);
  },
  write(to, value) {
    expect(Number.isSafeInteger(value), value, "a whole number");
    const at = to.take();
    to.view.setUint32(at, value >>> 0, true);
    to.view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
  },
};

export const bool: Form<boolean> = { read: (from) => integer.read(from) !== 0, write: (to, value) => integer.write(to, value ? 1 : 0) };

export const float: Form<number> = {
  read: (from) => from.view.getFloat64(from.take(), true),
  write(to, value) {
    const at = to.take();
    to.view.setFloat64(at, value, true);
  },
};

function wide(fit: (bits: number, value: bigint) => bigint): Form<bigint> {
  return {
    read: (from) => fit(64, from.view.getBigInt64(from.take(), true)),
    write(to, value) {
      expect(typeof value === "bigint" && fit(64, value) === value, value, "a bigint of 64 bits");
      const at = to.take();
      to.view.setBigInt64(at, value, true);
    },
  };
}

export const signed = wide(BigInt.asIntN);
export const unsigned = wide(BigInt.asUintN);

export const bytes: Form<Bytes> = {
  read(from) {
    const length = integer.read(from);
    const at = from.take(length);
    return from.bytes.slice(at, at + length);
  },
  write(to, value) {
    integer.write(to, value.length);
    const at = to.take(value.length);
    to.bytes.set(value, at);
  },
};

const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];

export const text: Form<string> = {
  read: (from) => decoder.decode(bytes.read(from)),
  write(to, value) {
    expect(typeof value === "string", value, "a text");
    bytes.write(to, encoder.encode(value));
  },
};

export function option<T>(inner: Form<T>): Form<T | null> {
  return {
    read: (from) => (bool.read(from) ? inner.read(from) : null),
    write(to, value) {
      bool.write(to, value !== null);
      if (value !== null) inner.write(to, value);
    },
  };
}

export function array<T extends unknown[]>(length: number, element: Form<T[number]>): Form<T> {
  return {
    read(from) {
      const items = [];
      while (items.length < length) items.push(element.read(from));
      return items as T;
    },
    write(to, value) {
      expect(value?.length === length, value, `an array of ${length}`);
      for (const item of value) element.write(to, item);
    },
  };
}

export function list<T>(element: Form<T>): Form<T[]> {
  return {
    read: (from) => array<T[]>(integer.read(from), element).read(from),
    write(to, value) {
      integer.write(to, value.length);
      array<T[]>(value.length, element).write(to, value);
    },
  };
}

type Members = [string, Form<unknown>][];

export function struct<T>(fields: Members): Form<T> {
  return {
    read(from) {
      const value: Record<string, unknown> = {};
      for (const [name, form] of fields) value[name] = form.read(from);
      return value as T;
    },
    write(to, value) {
      for (const [name, form] of fields) {
        try {
          form.write(to, (value as Record<string, unknown>)[name]);
        } catch (error) {
          throw new TickwireError(`${name}: ${(error as Error).message}`);
        }
      }
    },
  };
}

export function choice<T extends string>(names: T[]): Form<T> {
  return {
    read: (from) => names[integer.read(from)],
    write(to, value) {
      expect(names.includes(value), value, `one of ${names.join(", ")}`);
      integer.write(to, names.indexOf(value));
    },
  };
}

export function variants<T extends { kind: string; value?: unknown }>(all: Members): Form<T> {
  const [tag, forms] = [choice(all.map(([name]) => name)), new Map(all)];
  return {
    read(from) {
      const [kind, form] = all[integer.read(from)];
      return (form === nothing ? { kind } : { kind, value: form.read(from) }) as T;
    },
    write(to, { kind, value }) {
      tag.write(to, kind);
      forms.get(kind)?.write(to, value);
    },
  };
}

/** For a type that is declared further down. */
export function later<T>(form: () => Form<T>): Form<T> {
  return { read: (from) => form().read(from), write: (to, value) => form().write(to, value) };
}

export function encoded<T>(form: Form<T>, schema: string): Encoded<T> {
  return { ...form, schema };
}

export function message<T>(type: Encoded<T>, route: number): Message<T> {
  return { ...type, route };
}

export function request<T, R, E>(type: Encoded<T>, route: number, isCritical: boolean, response: Encoded<R>, error: Encoded<E>): Request<T, R, E> {
  return { ...type, route, isCritical, response, error };
}
