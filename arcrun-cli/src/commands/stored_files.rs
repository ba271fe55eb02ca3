//! `file`.

use std::io::{self, Write};
use std::path::Path;

use arcrun_core::{Error, ErrorKind};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::files;
use crate::output::Response;

impl Cli<'_> {
    pub(super) async fn put_file(&self, path: &Path) -> Outcome {
        let file = json!(files::store(path, &self.engine).await?);
        Ok(Response::new(&file, format!("{file}\n")))
    }

    pub(super) async fn get_file(&self, sha256: &str) -> Outcome {
        let (mut reader, mut stdout) = (self.engine.files().open(sha256).await?, io::stdout());
        while let Some(chunk) = reader.next_chunk().await? {
            match stdout.write_all(&chunk).and_then(|()| stdout.flush()) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                Err(error) => {
                    let message = format!("cannot write the file: {error}");
                    return Err(
                        Error::new(ErrorKind::Internal, message, "check where stdout leads, and try again").into()
                    );
                }
            }
        }
        Ok(Response::written())
    }
}
