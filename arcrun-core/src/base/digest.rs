//! Hashes: for fingerprints, for ids that follow from other ids, and for secrets.

use std::io;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256.
pub(crate) type Digest = [u8; 16];

/// A digest that is stored, as hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint(pub Digest);

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:032x}", u128::from_be_bytes(self.0)))
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        hex::FromHex::from_hex(<&str>::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

pub(crate) fn of_bytes(bytes: &[u8]) -> Digest {
    shorten(Sha256::new_with_prefix(bytes))
}

/// Hashes the JSON form of `value`, so that the parts of a tuple cannot run into each other.
pub(crate) fn of(value: &impl Serialize) -> Digest {
    Hasher::default().json(value).finish()
}

pub(crate) fn number(value: &impl Serialize) -> u64 {
    u128::from_le_bytes(of(value)) as u64
}

pub(crate) fn hex(value: &impl Serialize) -> String {
    hex::encode(of(value))
}

/// 64 bits, for ids that people type and that only need to differ within one execution.
pub fn short_hex(value: &impl Serialize) -> String {
    hex::encode(&of(value)[..8])
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// An id that follows from nothing.
pub(crate) fn random_id() -> String {
    #[cfg(test)]
    if let Some(id) = super::simulated::next_id() {
        return id;
    }
    uuid::Uuid::new_v4().simple().to_string()
}

/// 244 random bits.
pub fn new_secret() -> String {
    [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat()
}

/// Takes as long wherever two secrets differ.
pub fn same(a: &str, b: &str) -> bool {
    subtle::ConstantTimeEq::ct_eq(a.as_bytes(), b.as_bytes()).into()
}

fn shorten(hasher: Sha256) -> Digest {
    let mut digest = Digest::default();
    digest.copy_from_slice(&hasher.finalize()[..size_of::<Digest>()]);
    digest
}

/// Hashes JSON text piece by piece.
#[derive(Default)]
pub(crate) struct Hasher(Sha256);

impl Hasher {
    pub fn json(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        // Neither the writer nor the plain data hashed here can fail.
        let _ = serde_json::to_writer(&mut self, value);
        self
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        Self(self.0.chain_update(text))
    }

    pub fn finish(self) -> Digest {
        shorten(self.0)
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
