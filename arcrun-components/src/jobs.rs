//! The jobs that a helper process can run. Each type that implements `Job` must be listed here.

use std::io;

use crate::isolation::{self, JobKind};

/// The whole work of a [helper program](crate::Settings::helper). The process must exit when this returns.
///
/// It returns when stdin closes, even in the middle of a job, so no helper outlives a parent that was killed.
pub fn serve_as_helper() -> io::Result<()> {
    isolation::serve(&[
        #[cfg(feature = "js")]
        JobKind::of::<crate::code::Script>(),
        #[cfg(feature = "formats")]
        JobKind::of::<crate::formats::DataJob>(),
        #[cfg(feature = "documents")]
        JobKind::of::<crate::documents::DocumentJob>(),
    ])
}
