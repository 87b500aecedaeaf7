// One address that is dialled. It connects when there is something to send, and again after it has failed.

/** The least time between two connects, in milliseconds. */
const REDIAL = 250;
/** The most packets that wait for it to open, or to be read; and the most bytes that a socket may hold back. */
const MOST_WAITING = 4;
const MOST_UNREAD = 512;
const MOST_BUFFERED = 64 << 10;

type Send = (packet: Uint8Array<ArrayBuffer>) => void;

/** The newest that each server has told, for when it cannot be asked. */
const knownHashes = new Map<string, string[]>();

/** Why each address has last failed at once, and when. A browser holds later dials back, so those look like silence. */
const refusals = new Map<string, [cause: string, at: number]>();
const REFUSAL_LASTS = 30_000;
/** Silence takes longer than this to fail. */
const AT_ONCE = 3000;

export const ownOrigin = (): string => `the origin ${globalThis.location?.origin}`;

async function hashesOf(certificates: string): Promise<string[]> {
  if (!certificates.includes("://")) return certificates.split(",").map((hash) => hash.trim()).filter(Boolean);
  const asked = fetch(`${certificates}/v1/server`, { cache: "no-store", signal: AbortSignal.timeout(2000) });
  await asked.then(async (answer) => knownHashes.set(certificates, (await answer.json()).certificates)).catch(() => {});
  return knownHashes.get(certificates) ?? [];
}

export class Line {
  readonly unread: Uint8Array[] = [];
  #hasOpened = false;
  #write: Send | undefined;
  #waiting: Uint8Array<ArrayBuffer>[] = [];
  #dialAt = 0;
  #hangUp: (() => void) | undefined;
  #isClosed = false;

  constructor(readonly address: string, readonly certificates: string, readonly wake: () => void) {}

  /** Why it has never opened. */
  get failure(): string {
    const [cause, at] = refusals.get(this.address) ?? ["", -Infinity];
    return this.#hasOpened ? "" : `${this.address} ${performance.now() - at < REFUSAL_LASTS ? cause : "does not answer: it is down, or the network blocks it"}`;
  }

  send(packet: Uint8Array<ArrayBuffer>): void {
    if (this.#write) return this.#write(packet);
    this.#waiting = [...this.#waiting.slice(1 - MOST_WAITING), packet];
    if (performance.now() >= this.#dialAt) void this.#run();
  }

  close(): void {
    this.#isClosed = true;
    // What was just sent, such as a goodbye, has a moment to leave.
    if (this.#write) setTimeout(() => this.#hangUp?.(), 100);
    else this.#hangUp?.();
  }

  async #run(): Promise<void> {
    this.#dialAt = Infinity;
    const start = performance.now();
    const dialled = /^https/i.test(this.address) ? this.#runWebTransport() : this.#runWebSocket();
    // A browser never says why a dial has failed, unless it has itself refused: for mixed content, a policy, or a carrier that it lacks.
    const cause = await dialled.then(
      (certificate) => `has failed at once: ${certificate}it refuses ${ownOrigin()}, or its port is closed`,
      (error: Error) => `is blocked here: ${error.message}`,
    );
    if (!this.#write && !this.#isClosed && performance.now() - start < AT_ONCE) refusals.set(this.address, [cause, performance.now()]);
    [this.#write, this.#dialAt] = [undefined, performance.now() + REDIAL];
  }

  #open(write: Send): void {
    [this.#write, this.#hasOpened] = [write, true];
    refusals.delete(this.address);
    this.#waiting.splice(0).forEach((packet) => write(packet));
  }

  #take(packet: Uint8Array): void {
    if (packet.length > 0 && this.unread.length < MOST_UNREAD && !this.#isClosed) this.unread.push(packet);
    this.wake();
  }

  /** Each of these ends with its line, and says what may be wrong with the certificate. */
  async #runWebSocket(): Promise<string> {
    const socket = Object.assign(new WebSocket(this.address), { binaryType: "arraybuffer" });
    this.#hangUp = () => socket.close();
    socket.onopen = () => this.#open((packet) => socket.bufferedAmount < MOST_BUFFERED && socket.send(packet));
    socket.onmessage = ({ data }) => data instanceof ArrayBuffer && this.#take(new Uint8Array(data));
    await new Promise((resolve) => (socket.onclose = socket.onerror = resolve));
    return /^wss/i.test(this.address) ? "its certificate is not trusted, " : "";
  }

  async #runWebTransport(): Promise<string> {
    const hashes = (await hashesOf(this.certificates)).map((hash) => ({
      algorithm: "sha-256",
      value: Uint8Array.from(hash.match(/[0-9a-f]{2}/gi) ?? [], (pair) => parseInt(pair, 16)),
    }));
    // A certificate from an authority lasts too long to be taken by its hash.
    for (const serverCertificateHashes of hashes.length > 0 ? [hashes, []] : [[]]) {
      if (this.#isClosed) break;
      const session = new WebTransport(this.address, { serverCertificateHashes });
      this.#hangUp = () => session.close();
      session.closed.catch(() => {});
      if (!(await session.ready.then(() => true, () => false))) continue;
      // By default a browser keeps only one, so a long frame loses some. The second name is the older.
      Object.assign(session.datagrams, { incomingMaxBufferedDatagrams: MOST_UNREAD, incomingHighWaterMark: MOST_UNREAD, outgoingMaxBufferedDatagrams: MOST_UNREAD });
      const writer = session.datagrams.writable.getWriter();
      this.#open((packet) => void writer.write(packet).catch(() => {}));
      await session.datagrams.readable.pipeTo(new WritableStream({ write: (packet) => this.#take(packet) })).catch(() => {});
      break;
    }
    return `its certificate is not of the ${hashes.length} hashes that were given, `;
  }
}
