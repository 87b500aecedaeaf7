// Players of the partner's games, which run in a page and in Node.
import { type Client, type Config, type Frame, type Simulation, HostedMatch, RelayedMatch, type State, connect, decode, encode } from "tickwire";
import { type Header, Verdict } from "tickwire/protocol";
import { Horn, Paint, type Rover, Stick, Thing, Truth } from "./game.g.js";

export const sleep = (span: number) => new Promise((resolve) => setTimeout(resolve, span));
export const dial = (contact: Config) => connect({ isUnpinned: true, version: 1, ...contact });

export class Rovers {
  readonly match: HostedMatch<Thing>;
  readonly horns = { predicted: 0, confirmed: 0, cancelled: 0 };
  /** The ticks that have been run, again or not. */
  steps = 0;
  #own = new Map<number, Thing>();
  #lastTick = Infinity;

  constructor(readonly client: Client) {
    const prediction = {
      start: (header: Header) => (this.#lastTick = 30 * header.setup[0]),
      load: (own: Map<number, Thing>) => (this.#own = own),
      step: (frame: Frame) => this.#own.forEach((thing, seat) => thing.kind === "Rover" && this.#step(thing.value, seat, frame)),
      save: () => this.#own,
    };
    this.match = new HostedMatch(client, { build: "rovers 1", entities: Thing, prediction });
    this.match.on("effect", (horn, outcome) => decode(Horn, horn).value === client.seat && this.horns[outcome]++);
  }

  /** It ends once the server's entities are drawn. */
  static async join(contact: Config, ...setup: number[]): Promise<Rovers> {
    const rovers = new Rovers(await dial(contact));
    await rovers.client.join({ kind: "rovers", setup: Uint8Array.from(setup) });
    await rovers.playUntil(() => rovers.clock > 0);
    return rovers;
  }

  /** The ticks that are left, as they are drawn. */
  get clock(): number {
    return Number(this.match.scene().find(({ entity }) => entity.kind === "Clock")?.entity.value);
  }

  async playUntil(isOver: () => boolean): Promise<void> {
    do {
      await sleep(16);
      const { tick } = this.match.stats;
      const stick: Stick = { way: [(Math.floor(tick / 10) % 17) - 8, 1], horn: tick % 60 < 5 && tick < this.#lastTick - 30 };
      this.match.setInput(encode(Stick, stick), Number(stick.horn));
      this.client.update();
    } while (!isOver());
  }

  async playOut() {
    let hasBlended = false;
    this.match.command(encode(Paint, { value: 77 }));
    await this.playUntil(() => {
      hasBlended ||= this.match.scene().some(({ entity, source }) => source === "interpolated" && entity.kind === "Rover" && (entity.value.place[0] * 64) % 1 !== 0);
      return this.match.stats.tick >= this.#lastTick + 90;
    });
    const [drawn, { seat, stats }] = [this.match.scene().map(({ entity }) => entity), this.client];
    return { drawn, truth: await this.client.call(Truth, undefined), seat, stats, hasBlended, horns: this.horns, corrections: this.match.stats.rollbacks };
  }

  #step(rover: Rover, seat: number, frame: Frame): void {
    this.steps++;
    for (const { bytes } of frame.commands) rover.colour = decode(Paint, bytes).value;
    const stick = frame.inputAs(Stick, seat);
    if (frame.tick >= this.#lastTick || !stick) return;
    rover.place = [rover.place[0] + stick.way[0] / 64, Math.min(100, rover.place[1] + stick.way[1] / 64)];
    if (stick.horn && !rover.isHonking) this.match.addEffect(encode(Horn, { value: seat }));
    rover.isHonking = stick.horn;
  }
}

class Tally implements Simulation {
  /** The sum, the ticks that are left, and the ticks so far. */
  readonly numbers = new Uint32Array(3);

  start({ seed, setup }: Header): void {
    this.numbers.set([Number(seed & 0xffffffffn), 30 * setup[0], 0]);
  }

  step(frame: Frame): void {
    const [sum, left, ticks] = this.numbers;
    const inputs = [0, 1].filter((seat) => frame.occupant(seat) !== "Empty").map((seat) => frame.input(seat)[0] ?? 0);
    if (left > 0) this.numbers.set([inputs.reduce((sum, input) => Math.imul(sum, 31) + input, sum), left - 1, ticks + 1]);
  }

  sync(state: State): void {
    state.section("numbers", this.numbers);
  }
}

export async function playTally(contact: Config, seconds: number, rollback: boolean) {
  const [client, tally, desyncs] = [await dial(contact), new Tally(), [] as string[]];
  const match = new RelayedMatch(client, tally, { build: "tally 1", rollback });
  let verdict: Verdict | undefined;
  match.on("desync", (report) => desyncs.push(report));
  client.onPush(Verdict, (told) => (verdict = told));
  await match.join(match.header(30, 2, Uint8Array.of(seconds)));
  for (let frame = 0; !verdict; frame++) {
    match.setInput(Uint8Array.of(frame / 11));
    client.update();
    const [sum, left, ticks] = tally.numbers;
    if (left === 0 && ticks > 0 && !verdict) match.report(ticks - 1, String(sum));
    await sleep(16);
  }
  client.destroy();
  return { isDisputed: verdict.isDisputed, ticks: tally.numbers[2], desyncs };
}
