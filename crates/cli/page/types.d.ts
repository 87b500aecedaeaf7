// What the page is given and what it gives back. Places are in metres, and angles in radians.

export type Point = [number, number];
export type Game = "arena" | "duel";
export type Mode = "authoritative" | "lockstep" | "rollback";

export interface Unit {
  id: number;
  team: number;
  isHero: boolean;
  place: Point;
  facing: number;
  health: number;
  action: string;
}

export interface Shot {
  team: number;
  place: Point;
  stride: Point;
}

export interface Route {
  team: number;
  corners: Point[];
}

/** What is drawn over the ground, to show how the game works. */
export interface Overlay {
  /** The server's units. */
  ghosts: Unit[];
  routes: Route[];
  /** The place from which the server looks for what to send the player. */
  eye?: Point;
}

/** A world at one moment. */
export interface Picture {
  units: Unit[];
  shots: Shot[];
  score: [number, number];
  /** The seconds that are left of each of the player's cooldowns, up to 1. */
  waits: number[];
  /** Where minions mean to go, if the machine that it is from runs them. */
  routes?: Route[];
  /** The player has just fired. */
  isJolted?: boolean;
}

export interface Effect {
  id: number;
  outcome: "Predicted" | "Confirmed" | "Cancelled";
  value: { kind: "beam" | "hit" | "block" | "fall"; unit: number; by?: number };
}

export interface ArenaMap {
  half: Point;
  walls: [Point, Point][];
  /** Of a body, and how far a beam reaches. */
  radius: number;
  range: number;
  /** With interest on: how far a player sees, how much further a thing must go to be lost, and the width of a cell. */
  sight: { radius: number; margin: number; cell: number };
}

/** Milliseconds, and percent. */
export interface Link {
  delay: number;
  jitter: number;
  loss: number;
  burst: number;
}

export interface Settings {
  game: Game;
  mode: Mode;
  link: Link;
  prediction: boolean;
  interpolation: boolean;
  repair: boolean;
  compensation: boolean;
  interest: boolean;
}

export interface Keys {
  stick: Point;
  aim: number;
  buttons: [boolean, boolean, boolean];
}

export interface Greeting {
  presets: Record<string, Link>;
  map: ArenaMap;
}

export interface Request {
  /** Each state of the keys since the last request, or none while a bot plays. */
  keys: Keys[];
  settings: Settings | null;
}

export interface Frame {
  view: Picture | null;
  truth: Picture | null;
  effects: Effect[];
  settings: Settings;
  /** Milliseconds, two counts of packets, and a rate. */
  link: { roundTrip: number; sent: number; lost: number; kbit: number };
  /** Milliseconds ahead of the server. */
  lead: number;
  /** Counts since the match began. */
  corrections: number;
  late: number;
}

/** Whatever runs the player's client. */
export interface Source extends Greeting {
  frame(request: Request): Promise<Frame>;
}

/** How one game is drawn, on a canvas that is scaled to metres. */
export interface Painter {
  /** What must be on the screen: left, top, width and height. */
  bounds: [number, number, number, number];
  /** Where a unit's middle is drawn, and its radius. */
  body(unit: Unit): [number, number, number];
  ground(pen: CanvasRenderingContext2D): void;
  cells?(pen: CanvasRenderingContext2D, eye: Point): void;
  unit(pen: CanvasRenderingContext2D, unit: Unit): void;
  shot(pen: CanvasRenderingContext2D, shot: Shot): void;
  /** How far a beam goes, in a game that has them. */
  beamLength?(unit: Unit, view: Picture): number;
}
