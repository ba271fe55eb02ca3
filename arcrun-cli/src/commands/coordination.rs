//! `event` and `limits`.

use arcrun_core::{Event, LimitRow};

use super::context::{Cli, Outcome};
use crate::arguments::Paging;
use crate::files;
use crate::output::{Response, counted, table_page};

const SHOWN_HOLDERS: usize = 5;

impl Cli<'_> {
    pub(super) async fn send_event(&self, name: String, data: Option<String>, id: Option<String>) -> Outcome {
        let data = data.map(|data| files::json("--data", &data)).transpose()?;
        let sent = self.engine.send_event(Event::of_parts(name, data, id)).await?;
        let text = match sent.is_new {
            true => {
                format!("sent {}, with {} waiting for it\n", sent.name, counted(sent.waiting as usize, "execution"))
            }
            false => format!("{} has been sent before with this id, so this one was dropped\n", sent.name),
        };
        let hint = "a worker takes it to the executions that are its own; for any other, use `arcrun resume ID`";
        Ok(Response::new(&sent, text).hinting((sent.waiting > 0).then(|| hint.into())))
    }

    pub(super) async fn limits(&self, paging: Paging) -> Outcome {
        let mut is_empty = true;
        let show = |rows: &[LimitRow], is_first| {
            is_empty &= rows.is_empty();
            table_page(["KEY", "COUNTS", "HELD", "WAITING", "HOLDERS"], rows.iter().map(limit_row), is_first)
        };
        let response = self.list("limits", paging, async |page| self.engine.limits(page).await, show).await?;
        Ok(response.noting(is_empty.then(|| "nothing holds a limit or waits for one".into())))
    }
}

fn limit_row(row: &LimitRow) -> [String; 5] {
    let more = (row.holders.len() > SHOWN_HOLDERS).then_some("…");
    let holders = Vec::from_iter(row.holders.iter().take(SHOWN_HOLDERS).map(String::as_str).chain(more));
    [row.key.clone(), row.counts.clone(), row.held.to_string(), row.waiting.to_string(), holders.join(" ")]
}
