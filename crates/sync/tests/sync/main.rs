//! Whole matches on virtual time, through the public API.

mod bots;
mod changes;
mod checker;
mod desync;
mod effects;
mod game;
mod hostile;
mod joining;
mod limits;
mod lockstep;
mod peers;
mod replay;
mod rollback;
mod spectators;
mod table;
