//! Prints a list of any length, a page at a time.

use arcrun_core::internal::{IfGiven, Json};
use arcrun_core::{Listing, Page, Result};
use serde::Serialize;

use super::context::Cli;
use crate::arguments::Paging;
use crate::output::Response;

pub(super) const PAGE_ROWS: usize = 5_000;

impl Cli<'_> {
    /// `show` words some rows for a person, and is told whether they are the first.
    pub(super) async fn list<T: Serialize>(
        &self,
        plural: &'static str,
        Paging { limit, mut cursor }: Paging,
        mut read: impl AsyncFnMut(Page) -> Result<Listing<T>>,
        mut show: impl FnMut(&[T], bool) -> String,
    ) -> Result<Response> {
        let (limit, mut count) = (limit.unwrap_or(usize::MAX), 0);
        loop {
            let page = Page::new().limit((limit - count).min(PAGE_ROWS)).if_given(cursor, Page::cursor);
            let mut listing = read(page).await?;
            let mut is_read = self.printer.stream(&show(&listing.rows, count == 0));
            count += listing.rows.len();
            cursor = listing.next_cursor.clone().filter(|_| count < limit);
            if cursor.is_some() && self.printer.is_json && !listing.rows.is_empty() {
                is_read = self.printer.stream_rows(plural, &Json::of(&listing.rows));
            }
            if !is_read {
                listing = Vec::new().into();
            }
            if cursor.is_none() || !is_read {
                return Ok(Response::list(plural, listing, String::new()));
            }
        }
    }
}
