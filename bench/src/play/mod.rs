//! Lockstep and rollback, driven by recorded controllers.

pub mod catch_up;
mod ggrs_peer;
pub mod lockstep;
mod our_peer;
pub mod rollback;
#[path = "../../../crates/cli/src/demo/script.rs"]
mod script;

use std::path::PathBuf;

use duel::Pad;

/// What two players hold at each frame of 60 Hz.
type Script = Vec<[Pad; 2]>;

#[derive(clap::Args)]
pub struct Scripts {
    /// Recorded controllers, as `tickwire demo --inputs` takes them
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

impl Scripts {
    pub fn read(&self) -> anyhow::Result<Vec<Script>> {
        self.files.iter().map(|file| script::read(file)).collect()
    }
}

/// The step of a game that costs nothing, and forgets nothing.
fn mix(state: u64, pad: &Pad) -> u64 {
    let axes =
        [pad.stick, pad.c_stick].as_flattened().iter().fold(0, |all, axis| all << 8 | *axis as u8 as u64);
    (state ^ axes ^ u64::from(pad.trigger) << 32 ^ u64::from(pad.buttons) << 40).wrapping_mul(0x100_0000_01b3)
}
