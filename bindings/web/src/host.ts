// The page's side of a Rust module that uses `tickwire::net`: its clock, its timer and its lines.
import { TickwireError, shielded } from "./errors.js";
import { Line } from "./line.js";

/** The longest that the module sleeps, in milliseconds. Past that it has nothing open. */
const LONGEST_SLEEP = 3_600_000;

export interface HostOptions {
  /** The module's other imports. */
  imports?: WebAssembly.Imports;
  /** It is called after the module has been woken, and may have events. */
  onWake?: () => void;
}

async function bytesOf(source: string | URL | BufferSource): Promise<BufferSource> {
  if (typeof source !== "string" && !(source instanceof URL)) return source;
  type Node = { process: { getBuiltinModule(name: string): { readFileSync(url: URL): BufferSource } } };
  if (source instanceof URL && source.protocol === "file:") return (globalThis as unknown as Node).process.getBuiltinModule("fs").readFileSync(source);
  const answer = await fetch(source);
  if (!answer.ok) throw new TickwireError(`cannot load ${source}: ${answer.status} ${answer.statusText}`);
  return answer.arrayBuffer();
}

/** Loads such a module, and gives its exports. */
export async function instantiate(source: string | URL | BufferSource, { imports, onWake }: HostOptions = {}): Promise<WebAssembly.Exports> {
  const lines = new Map<number, Line>();
  let [lastLine, wakeAt, timer] = [0, Infinity, 0];
  const bytes = (start: number, length: number) => new Uint8Array((exports.memory as WebAssembly.Memory).buffer, start >>> 0, length);
  const text = (start: number, length: number) => new TextDecoder().decode(bytes(start, length));
  const wake = () => {
    (exports.tickwire_wake as () => void)();
    if (onWake) shielded(onWake);
  };
  const ring = () => {
    wakeAt = Infinity;
    wake();
  };

  const tickwire = {
    now: () => performance.now(),
    random: (start: number, length: number) => void crypto.getRandomValues(bytes(start, length)),
    wake_in(span: number) {
      if (span > LONGEST_SLEEP || performance.now() + span >= wakeAt - 1) return;
      clearTimeout(timer);
      [wakeAt, timer] = [performance.now() + span, setTimeout(ring, Math.ceil(span))];
    },
    dial(address: number, length: number, certificates: number, certificatesLength: number) {
      lines.set(++lastLine, new Line(text(address, length), text(certificates, certificatesLength), wake));
      return lastLine;
    },
    hang_up(line: number) {
      lines.get(line)?.close();
      lines.delete(line);
    },
    send: (line: number, start: number, length: number) => lines.get(line)?.send(bytes(start, length).slice()),
    receive(line: number, start: number, capacity: number) {
      const packet = lines.get(line)?.unread.shift()?.subarray(0, capacity);
      if (packet) bytes(start, capacity).set(packet);
      return packet?.length ?? 0;
    },
    failure: (line: number, start: number, capacity: number) => new TextEncoder().encodeInto(lines.get(line)?.failure ?? "", bytes(start, capacity)).written,
  };
  const { exports } = (await WebAssembly.instantiate(await bytesOf(source), { ...imports, tickwire })).instance;
  return exports;
}
