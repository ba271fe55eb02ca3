//! The parts of an entry that the stores keep as text.

use arcrun_core::store::{Bytes, Entry};

/// An entry that cannot be read gets no summary. The engine then calls it damaged, and can still list and remove it.
pub(crate) fn fill(entry: &mut Entry, status: &str, needs: Option<&str>, summary: Bytes) {
    if let (Ok(status), Ok(needs)) = (status.parse(), needs.map(serde_json::from_str).transpose()) {
        (entry.status, entry.needs, entry.summary) = (status, needs, summary);
    }
}
