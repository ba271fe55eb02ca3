//! XLSX and DOCX files are ZIP archives, in which a few bytes can stand for very many.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;

const MOST_BYTES: u64 = 256 << 20;

/// Unpacks each entry without keeping it, since the sizes that an archive states may be false.
pub(crate) fn check_archive(bytes: &[u8], kind: &str) -> Result<(), String> {
    let unreadable = |error: &dyn std::fmt::Display| {
        format!("it is no {kind} file, is damaged, or needs a password ({error}); open it and save it anew as {kind}")
    };
    let too_large = || format!("it unpacks past the limit of {} MiB; split it", MOST_BYTES >> 20);
    let (mut archive, mut left) =
        (ZipArchive::new(Cursor::new(bytes)).map_err(|error| unreadable(&error))?, MOST_BYTES);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| unreadable(&error))?;
        if entry.size() > left {
            return Err(too_large());
        }
        let size = io::copy(&mut entry.take(left + 1), &mut io::sink()).map_err(|error| unreadable(&error))?;
        left = left.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}
