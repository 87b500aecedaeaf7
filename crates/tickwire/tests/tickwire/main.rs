//! The library as a user meets it, through the facade alone.

mod authority;
mod blend;
mod derive;
mod envelope;
mod evolution;
mod flat;
mod formats;
mod play;
mod server;
mod services;
mod testing;
