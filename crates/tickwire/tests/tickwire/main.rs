//! The library as a user meets it, through the facade alone.

mod derive;
mod envelope;
mod evolution;
mod play;
mod testing;
