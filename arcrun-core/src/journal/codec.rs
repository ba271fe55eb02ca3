//! Frames stored bytes, so that damage and newer formats are told apart and never misread.
//!
//! A frame is the oldest [`Format`] that can read it (1 byte), a CRC-32 (4 bytes, little-endian) and JSON. The checksum
//! covers the frame's position, the format and the JSON. Every later format must keep those first five bytes.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::Format;
use crate::store::{StoreError, StoreResult};

const PREFIX: usize = 5;

pub(super) fn frame(position: u64, format: Format, value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(192);
    bytes.extend([format.0, 0, 0, 0, 0]);
    // Neither a `Vec` nor the plain data stored here can fail.
    let _ = serde_json::to_writer(&mut bytes, value);
    let sum = checksum(position, format.0, &bytes[PREFIX..]);
    bytes[1..PREFIX].copy_from_slice(&sum);
    bytes.into()
}

/// `what` names the frame in errors.
pub(super) fn unframe<T: DeserializeOwned>(position: u64, bytes: &[u8], what: impl Fn() -> String) -> StoreResult<T> {
    let (&[version, sum @ ..], json) = bytes.split_first_chunk::<PREFIX>().ok_or_else(|| damaged(&what()))?;
    if sum != checksum(position, version, json) {
        return Err(damaged(&what()));
    }
    Format(version).check(&what).map_err(StoreError::NewerFormat)?;
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|_| damaged(&what()))
}

/// Of a frame that [`unframe`] has accepted.
pub(super) fn format_of(bytes: &[u8]) -> Format {
    bytes.first().copied().map(Format).unwrap_or_default()
}

pub(super) fn damaged(what: &str) -> StoreError {
    StoreError::Damaged(format!("{what} is damaged"))
}

fn checksum(position: u64, version: u8, json: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    for part in [&position.to_le_bytes()[..], &[version], json] {
        hasher.update(part);
    }
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(position: u64, bytes: &[u8]) -> StoreResult<Vec<u32>> {
        unframe(position, bytes, || "record 7".into())
    }

    #[test]
    fn any_flipped_bit_cut_or_move_is_damage() {
        let bytes = frame(7, Format::FIRST, &[1, 2, 3]);
        assert_eq!(read(7, &bytes), Ok(vec![1, 2, 3]));
        assert_eq!(read(8, &bytes), Err(damaged("record 7")));
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(read(7, &flipped), Err(damaged("record 7")));
            assert_eq!(read(7, &bytes[..bit / 8]), Err(damaged("record 7")));
        }
    }

    #[test]
    fn a_later_version_is_not_damage() {
        let bytes = frame(7, Format::NEXT, &"?");
        assert!(matches!(read(7, &bytes), Err(StoreError::NewerFormat(_))));
    }
}
