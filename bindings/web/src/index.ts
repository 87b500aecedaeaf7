export { type CallOptions, Channel, type Client, type ClientEvents, type Config, type LinkStats, connect } from "./client.js";
export { decode, encode, load } from "./core.js";
export { CallError, TickwireError } from "./errors.js";
export { type Drawn, type HostedEvents, HostedMatch, type HostedOptions, type Prediction } from "./hosted.js";
export { type Account, type Proof, logIn } from "./login.js";
export type { Frame, MatchOptions, MatchStats } from "./match.js";
export { type RelayedEvents, RelayedMatch, type RelayedOptions, type Simulation, type State } from "./relayed.js";
