//! The choice between safety and speed.

/// What a finished commit survives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// A power cut: each commit waits for the disk (`synchronous=FULL`).
    #[default]
    Full,
    /// A killed process. A power cut can lose the last commits, whose steps then run again (`synchronous=NORMAL`).
    Normal,
}

impl Durability {
    pub(super) fn pragma(self) -> &'static str {
        if self == Self::Full { "FULL" } else { "NORMAL" }
    }
}
