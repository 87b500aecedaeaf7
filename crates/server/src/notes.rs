//! What goes along with a session or a room, from node to node.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{decode, encode};

const MAX_BYTES: usize = 256 << 10;

pub(crate) type Written = BTreeMap<String, Bytes>;

/// Values by name, of up to 256 KiB in all, that last as long as a session or a room, wherever it moves. A clone shares them.
#[derive(Clone, Debug, Default)]
pub struct Notes(Arc<Mutex<Written>>);

impl Notes {
    pub(crate) fn from_written(written: Written) -> Self {
        Self(Arc::new(written.into()))
    }

    pub(crate) fn written(&self) -> Written {
        self.0.lock().clone()
    }

    /// One, if it is there and has this form.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        decode(self.0.lock().get(name)?).ok()
    }

    /// Changes one, which is the default if it was not there. `change` must not use these notes.
    pub fn change<T: Default + Serialize + DeserializeOwned, U>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T) -> U,
    ) -> Result<U, Failure> {
        let mut all = self.0.lock();
        let mut value = all.get(name).map(|bytes| decode(bytes)).transpose()?.unwrap_or_default();
        let (result, bytes) = (change(&mut value), encode(&value)?);
        let others = all.iter().filter(|(own, _)| *own != name).map(|(own, bytes)| own.len() + bytes.len());
        if others.sum::<usize>() + name.len() + bytes.len() > MAX_BYTES {
            return Err(Failure::new(Code::FULL, "notes have up to 256 KiB"));
        }
        all.insert(name.into(), bytes);
        Ok(result)
    }
}
