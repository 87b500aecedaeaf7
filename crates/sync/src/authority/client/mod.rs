//! A player's or a spectator's machine.

mod answers;
mod dilation;
mod effects;
mod light;
mod options;
mod predictor;
mod round;
mod scene;
mod session;
mod timing;
mod typed;
mod uplink;
mod world;

pub use self::light::LightClient;
pub use self::options::{ClientEvent, ClientOptions, ClientStats, Correction, Request};
pub use self::scene::{Drawn, Source};
pub use self::session::Session;
pub use self::typed::Client;
