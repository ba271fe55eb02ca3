//! Sending events, and listing limits.

use arcrun_core::internal::{Json, Kind, Reply};
use arcrun_core::{Event, Result};

use super::call::Call;
use crate::bounds;

impl Call<'_> {
    pub(super) async fn send_event(&self) -> Result<Reply> {
        // Some clients send every object as JSON text.
        let as_meant = |data: Json| {
            let parsed = data.as_str().and_then(|text| Json::parse(&text).ok());
            parsed.filter(|parsed| matches!(parsed.kind(), Kind::List | Kind::Mapping)).unwrap_or(data)
        };
        let (data, id) = (self.arguments.exact.get("data").map(as_meant), self.arguments.text("id").map(Into::into));
        let sent = self.engine.send_event(Event::of_parts(self.arguments.required("name").into(), data, id)).await?;
        let hint = (sent.waiting > 0).then_some("follow those that waited with arcrun_get_execution_progress");
        Ok(Reply::new(sent).hinting(hint))
    }

    pub(super) async fn list_limits(&self) -> Result<Reply> {
        Ok(Reply::list("limits", &bounds::page(self.cursor(), 100, |page| self.engine.limits(page)).await?))
    }
}
