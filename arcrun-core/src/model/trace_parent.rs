//! The header `traceparent` of W3C Trace Context.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A span that others go beneath.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TraceParent {
    pub trace: [u8; 16],
    pub span: [u8; 8],
    pub is_sampled: bool,
}

impl TraceParent {
    /// `None` for a header that is malformed, which the standard says to ignore.
    pub fn parse(header: &str) -> Option<Self> {
        let mut parts = header.trim().split('-');
        let ([version], trace, span, [flags]) =
            (bytes(parts.next()?)?, bytes(parts.next()?)?, bytes(parts.next()?)?, bytes(parts.next()?)?);
        // A later version may add parts.
        let is_known = version != 0xff && (version > 0 || parts.next().is_none());
        (is_known && trace != [0; 16] && span != [0; 8]).then_some(Self { trace, span, is_sampled: flags & 1 == 1 })
    }
}

fn bytes<const N: usize>(digits: &str) -> Option<[u8; N]> {
    hex::decode(digits).ok()?.try_into().ok()
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", hex::encode(self.trace), hex::encode(self.span), u8::from(self.is_sampled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_header_is_taken() {
        let (trace, span) = ("0af7".repeat(8), "b7ad".repeat(4));
        let read = |header: String| TraceParent::parse(&header).map(|parent| parent.to_string());
        assert_eq!(read(format!("00-{trace}-{span}-03")), Some(format!("00-{trace}-{span}-01")));
        assert_eq!(read(format!("01-{trace}-{span}-00-more")), Some(format!("00-{trace}-{span}-00")));
        let zero = "0".repeat(16);
        for wrong in [format!("ff-{trace}-{span}-01"), format!("00-{trace}-{zero}-01"), format!("00-{trace}-{span}")] {
            assert_eq!(read(wrong), None);
        }
    }
}
