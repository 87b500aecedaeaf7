//! Bytes of any length, as several records. The first is written last, so a file is whole or not there.

use bytes::Bytes;
use serde::de::IgnoredAny;
use tickwire_client::Failure;

use crate::{MAX_RECORD_LEN, Shelf, Station};

const PART_LEN: usize = MAX_RECORD_LEN - 64;

impl Station {
    /// A file of several parts must be written again only with the same bytes.
    pub async fn write_file(&self, shelf: Shelf, name: &str, bytes: Bytes) -> Result<(), Failure> {
        let count = bytes.len().div_ceil(PART_LEN).max(1);
        for place in (0..count).rev() {
            let part = bytes.slice(place * PART_LEN..bytes.len().min((place + 1) * PART_LEN));
            self.put(shelf, &format!("file.{name}.{place}"), &(count, part), None).await?;
        }
        Ok(())
    }

    /// `None` if it is not there, or has begun to expire.
    pub async fn read_file(&self, shelf: Shelf, name: &str) -> Result<Option<Bytes>, Failure> {
        let (mut bytes, mut place) = (Vec::new(), 0);
        while let Some((_, (count, part))) =
            self.get::<(usize, Bytes)>(shelf, &format!("file.{name}.{place}")).await?
        {
            bytes.extend_from_slice(&part);
            place += 1;
            if place >= count {
                return Ok(Some(bytes.into()));
            }
        }
        Ok(None)
    }

    /// Removes it.
    pub async fn remove_file(&self, shelf: Shelf, name: &str) -> Result<(), Failure> {
        for (revision, _) in self.all::<IgnoredAny>(shelf, &format!("file.{name}")).await?.into_iter().rev() {
            self.remove(shelf, revision).await?;
        }
        Ok(())
    }
}
