//! Storing a file, for the input of a workflow.

use arcrun_core::internal::Reply;
use arcrun_core::{Error, ErrorKind, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::call::Call;

impl Call<'_> {
    pub(super) async fn put_file(&self) -> Result<Reply> {
        let invalid =
            |message: String| Error::new(ErrorKind::Invalid, message, "give arcrun_put_file either `text` or `base64`");
        let bytes = match (self.arguments.text("text"), self.arguments.text("base64")) {
            (Some(text), None) => text.into(),
            (None, Some(encoded)) => BASE64_STANDARD
                .decode(encoded.split_whitespace().collect::<String>())
                .map_err(|error| invalid(format!("`base64` is not base64: {error}")))?,
            _ => return Err(invalid("the call must give the file's content once".into())),
        };
        let mut file = self.engine.files().create(self.arguments.required("media_type"));
        file.write(&bytes).await?;
        let file = file.finish().await?.named(self.arguments.text("name").map(Into::into));
        Ok(Reply::new(file).hinting(["within a day, put this whole `data` in the `input` of arcrun_run_workflow"]))
    }
}
