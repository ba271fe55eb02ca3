//! What a command gives back when it was refused.

use arcrun_core::Error;
use arcrun_core::internal::Reply;

use super::response::Response;
use crate::files::SourceFile;

pub struct Refusal {
    error: Error,
    /// The file that the error's diagnostics are about.
    file: Option<SourceFile>,
}

impl Refusal {
    /// An error whose diagnostics are about `file`, if there is one.
    pub fn in_file(error: Error, file: Option<&SourceFile>) -> Self {
        Self { error, file: file.cloned() }
    }

    pub(super) fn into_response(self) -> (Response, Option<SourceFile>) {
        let file = self.file.filter(|_| !self.error.diagnostics().is_empty());
        let body = file.iter().fold(Reply::from(self.error), |body, file| body.with("file", &file.name));
        (Response::of(body, ""), file)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, file: None }
    }
}
