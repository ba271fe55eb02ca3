//! Where the parts of a large list or mapping are, so that a loop does not scan it again for each item.

use std::ops::Range;

use bytes::Bytes;

use super::scan::{self, Kind};

/// A smaller value is scanned for less than its index would cost.
pub(super) const FROM_BYTES: usize = 512;

/// `T` is what stands for a part.
pub(super) struct Index<T> {
    /// Where each of the [parts](scan::parts) starts, and where one after the last would.
    starts: Vec<u32>,
    /// The positions of a mapping's keys among the parts, sorted by key.
    keys: Vec<u32>,
    /// The parts that have an index of their own to keep, by position.
    large: Vec<(usize, T)>,
}

impl<T: Clone> Index<T> {
    pub fn of(text: &Bytes, part: impl Fn(Range<usize>) -> T) -> Self {
        let mut index = Self { starts: vec![1], keys: Vec::new(), large: Vec::new() };
        for (position, range) in scan::parts(text).enumerate() {
            index.starts.push(range.end as u32 + 1);
            index.large.extend((range.len() >= FROM_BYTES).then(|| (position, part(range))));
        }
        if scan::kind(text) == Kind::Mapping {
            let mut keys: Vec<_> = (0..index.len() as u32).step_by(2).collect();
            keys.sort_unstable_by_key(|position| index.text_at(text, *position));
            index.keys = keys;
        }
        index
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn part(&self, position: usize, small: impl FnOnce(Range<usize>) -> T) -> Option<T> {
        match self.large.binary_search_by_key(&position, |(position, _)| *position) {
            Ok(found) => Some(self.large[found].1.clone()),
            Err(_) => self.range(position).map(small),
        }
    }

    /// The position of the value of a key, which is given as JSON text.
    pub fn position_of(&self, text: &[u8], key: &[u8]) -> Option<usize> {
        let found = self.keys.binary_search_by_key(&key, |position| self.text_at(text, *position)).ok()?;
        Some(self.keys[found] as usize + 1)
    }

    fn range(&self, position: usize) -> Option<Range<usize>> {
        Some(*self.starts.get(position)? as usize..*self.starts.get(position + 1)? as usize - 1)
    }

    fn text_at<'a>(&self, text: &'a [u8], position: u32) -> &'a [u8] {
        self.range(position as usize).and_then(|range| text.get(range)).unwrap_or_default()
    }
}
