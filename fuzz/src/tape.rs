//! Many messages in one input. Marks part them, since a mutation would put lengths out of step.

use crate::Seeds;

const MESSAGE_END: &[u8] = b"\xfe,\xfd";
const TURN_END: &[u8] = b"\xfe;\xfd";
const RECORDED_TURNS: usize = 48;
const MAX_TURNS: usize = 200;

fn split<'a>(mut bytes: &'a [u8], mark: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    std::iter::from_fn(move || {
        let (whole, end) =
            (bytes, bytes.windows(mark.len()).position(|it| it == mark).unwrap_or(bytes.len()));
        bytes = whole.get(end + mark.len()..).unwrap_or_default();
        (!whole.is_empty()).then(|| &whole[..end])
    })
}

pub(crate) fn messages(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    split(input, MESSAGE_END)
}

pub(crate) fn joined(messages: &[impl AsRef<[u8]>]) -> Vec<u8> {
    messages.iter().flat_map(|message| [message.as_ref(), MESSAGE_END].concat()).collect()
}

/// What one side hears, turn by turn.
pub(crate) enum Tape<'a> {
    Recording(Seeds),
    Playing(std::vec::IntoIter<&'a [u8]>),
}

impl<'a> Tape<'a> {
    pub(crate) const fn recording() -> Self {
        Self::Recording(Vec::new())
    }

    pub(crate) fn playing(input: &'a [u8]) -> Self {
        Self::Playing(Vec::from_iter(split(input, TURN_END).take(MAX_TURNS)).into_iter())
    }

    pub(crate) fn recorded(self) -> Vec<u8> {
        if let Self::Recording(turns) = self { turns.join(TURN_END) } else { Vec::new() }
    }

    pub(crate) fn is_over(&self) -> bool {
        match self {
            Self::Recording(turns) => turns.len() >= RECORDED_TURNS,
            Self::Playing(turns) => turns.len() == 0,
        }
    }

    /// What is heard in place of the honest messages, if they are for the side that is fuzzed.
    pub(crate) fn swap(&mut self, is_fuzzed: bool, honest: Seeds) -> Seeds {
        match self {
            _ if !is_fuzzed => {}
            Self::Recording(turns) => turns.push(joined(&honest)),
            Self::Playing(turns) => {
                return messages(turns.next().unwrap_or_default()).map(Vec::from).collect();
            }
        }
        honest
    }
}
