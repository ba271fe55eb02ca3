//! Streams a journal back as entries.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use tokio_util::task::AbortOnDropHandle;

use super::writer::Payload;
use super::{Began, Event, JournalEntry, Seq, codec};
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::model::Warning;
use crate::store::{Entry, Range, Record, Store, StoreError, StoreResult};

const FIRST_PAGE: usize = 256;
const LARGEST_PAGE: usize = 1024;

/// Reads a journal as far as it reached when its entry was read.
#[derive(Clone)]
pub(crate) struct Reader {
    store: Store,
    execution: Arc<Entry>,
}

pub(crate) struct Entries {
    reader: Reader,
    next: Seq,
    payloads: bool,
    /// The first page is small and is not read past, so that a caller who wants a few entries does not pay for many.
    page_size: usize,
    page: VecDeque<Record>,
    /// The next page, which the store reads while this one is decoded.
    ahead: Option<AbortOnDropHandle<StoreResult<Vec<Record>>>>,
}

impl Reader {
    pub fn new(store: &Store, execution: Entry) -> Self {
        Self { store: store.clone(), execution: execution.into() }
    }

    pub fn execution(&self) -> &Entry {
        &self.execution
    }

    pub fn entries(&self, from: Seq) -> Entries {
        Entries {
            reader: self.clone(),
            next: from,
            payloads: true,
            page_size: FIRST_PAGE,
            page: VecDeque::new(),
            ahead: None,
        }
    }

    /// Entries without their payloads.
    pub fn heads(&self, from: Seq) -> Entries {
        Entries { payloads: false, ..self.entries(from) }
    }

    pub async fn read(&self, seq: Seq) -> StoreResult<JournalEntry> {
        let record = self.record(seq).await?;
        self.decode(seq, record, true).await
    }

    /// The first record, without the input.
    pub async fn began(&self) -> StoreResult<Began> {
        match self.head(0).await? {
            Some(JournalEntry { event: Event::Began(began), .. }) => Ok(*began),
            _ => Err(Self::damaged(0)),
        }
    }

    /// One entry without its payload, if the journal has it by now.
    pub async fn head(&self, seq: Seq) -> StoreResult<Option<JournalEntry>> {
        let record = self.load(Range::new(seq, 1).with_payloads(false)).await?.pop();
        OptionFuture::from(record.map(|record| self.decode(seq, record, false))).await.transpose()
    }

    /// The output of the step that record `seq` finished, with the warnings about it.
    pub async fn result(&self, seq: Seq) -> StoreResult<(Json, Vec<Warning>)> {
        let JournalEntry { event, payload, .. } = self.read(seq).await?;
        let warnings = if let Event::Finished { data_warnings, .. } = event { data_warnings } else { Vec::new() };
        Ok((payload.ok_or_else(|| Self::damaged(seq))?, warnings))
    }

    /// The error for a record that is missing, or makes no sense where it stands.
    pub fn damaged(seq: Seq) -> StoreError {
        codec::damaged(&name(seq))
    }

    async fn load(&self, range: Range) -> StoreResult<Vec<Record>> {
        self.store
            .retrying(|| self.store.checkpoints().load(&self.execution.key, &self.execution.incarnation, range))
            .await
    }

    async fn record(&self, seq: Seq) -> StoreResult<Record> {
        self.load(Range::new(seq, 1)).await?.pop().ok_or_else(|| Self::damaged(seq))
    }

    async fn decode(&self, seq: Seq, record: Record, with_payload: bool) -> StoreResult<JournalEntry> {
        let (at, event, place) = head(seq, &record)?;
        let payload = match place.filter(|_| with_payload) {
            Some(place) => Some(Json::stored(self.payload(seq, record, place).await?)),
            None => None,
        };
        Ok(JournalEntry { seq, at, event, payload })
    }

    async fn payload(&self, mut seq: Seq, mut record: Record, mut place: Payload) -> StoreResult<Bytes> {
        loop {
            match place {
                Payload::Here(sum) if sum == crc32fast::hash(&record.payload) => return Ok(record.payload),
                Payload::In(earlier) if earlier < seq => {
                    (seq, record) = (earlier, Box::pin(self.record(earlier)).await?);
                    place = head(seq, &record)?.2.ok_or_else(|| Self::damaged(seq))?;
                }
                _ => return Err(Self::damaged(seq)),
            }
        }
    }
}

impl Entries {
    pub async fn next(&mut self) -> StoreResult<Option<JournalEntry>> {
        let seq = self.next;
        if seq >= self.reader.execution.length {
            return Ok(None);
        }
        if self.page.is_empty() {
            self.turn_page().await?;
        }
        let record = self.page.pop_front().ok_or_else(|| Reader::damaged(seq))?;
        self.next += 1;
        self.reader.decode(seq, record, self.payloads).await.map(Some)
    }

    async fn turn_page(&mut self) -> StoreResult<()> {
        let is_first = self.page_size == FIRST_PAGE;
        let size = std::mem::replace(&mut self.page_size, LARGEST_PAGE);
        let range = |from| Range::new(from, size).with_payloads(self.payloads);
        let read_ahead = OptionFuture::from(self.ahead.take()).await.and_then(Result::ok);
        let page = match read_ahead {
            Some(page) => page?,
            None => self.reader.load(range(self.next)).await?,
        };
        let after = self.next + page.len() as Seq;
        if after < self.reader.execution.length && !is_first {
            let (reader, range) = (self.reader.clone(), range(after));
            self.ahead = Some(AbortOnDropHandle::new(tokio::spawn(async move { reader.load(range).await })));
            // Or the task would wait for this thread, which is about to be busy.
            tokio::task::yield_now().await;
        }
        self.page = page.into();
        Ok(())
    }
}

fn head(seq: Seq, record: &Record) -> StoreResult<(Millis, Event, Option<Payload>)> {
    codec::unframe(seq, &record.head, || name(seq))
}

fn name(seq: Seq) -> String {
    format!("record {seq} of its journal")
}
