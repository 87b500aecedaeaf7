//! State machines and behaviour trees. What an agent has of either is a small plain value, which is saved, sent and rolled back as
//! any other field is.
//!
//! ```
//! use tickwire_wire::Tick;
//! use tickwire_world::ai::{Mind, Side, Status, Tree};
//!
//! let text = "tree 1
//! sequence
//!   until noise > 5
//!   wait 30
//!   bark";
//! let tree = Tree::<char, 1, 2>::parse(text, ["noise"], &[("bark", 'b')])?;
//! let (mut dog, mut barks) = (Mind::default(), Vec::new());
//! for tick in 0..100 {
//!     dog.board[0] = if tick == 10 { 9 } else { 0 };
//!     tree.run(&mut dog, Tick(tick), Side::Server, |_| {
//!         barks.push(tick);
//!         Status::Success
//!     });
//! }
//! assert_eq!(barks, [40]);
//! # Ok::<(), tickwire_world::TextError>(())
//! ```

mod crowd;
mod machine;
mod node;
mod run;
mod text;
mod tree;

pub use crowd::{Crowd, TooManyAgents};
pub use machine::{Reaction, State};
pub use node::{Amount, Comparison, Kind, Node, Side, Test};
pub use run::{Call, Mind, Phase, Ran, Status};
pub use tree::{Tree, TreeError};
