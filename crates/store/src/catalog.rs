//! The messages of one segment, by place and by key.

use std::ops::Range;

use minimq_model::Millis;

/// Stands for a topic until it is purged or deleted, which so disowns its rows at one stroke.
pub(crate) type Generation = u32;

#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// From the start of the segment.
    pub at: u32,
    pub size: u32,
    pub generation: Generation,
    pub tag_hash: u32,
    pub stored_at: Millis,
}

/// Plain lists: scanning a million keys takes a millisecond, and a send pays for no hash table.
#[derive(Default)]
pub(crate) struct Catalog {
    rows: Vec<Row>,
    /// A key's hash, and the number of its row.
    keys: Vec<(u32, u32)>,
}

impl Catalog {
    pub fn push(&mut self, row: Row, key_hashes: impl Iterator<Item = u32>) {
        let number = self.rows.len() as u32;
        self.rows.push(row);
        self.keys.extend(key_hashes.map(|hash| (hash, number)));
    }

    pub fn rows_from(&self, at: u64) -> &[Row] {
        &self.rows[self.rows.partition_point(|row| u64::from(row.at) < at)..]
    }

    /// The number of the first row at or after `at`.
    pub fn number_at(&self, at: u64) -> usize {
        self.rows.len() - self.rows_from(at).len()
    }

    /// The rows with these numbers: all, or those whose tag, id or a key has this hash.
    pub fn select(&self, numbers: Range<usize>, hash: Option<u32>) -> Vec<Row> {
        let first_key = self.keys.partition_point(|(_, number)| (*number as usize) < numbers.start);
        let mut keys = self.keys[first_key..].iter().peekable();
        let mut selected = Vec::new();
        for (number, row) in numbers.clone().zip(&self.rows[numbers]) {
            let mut is_wanted = hash.is_none_or(|hash| hash == row.tag_hash);
            while let Some((key_hash, _)) = keys.next_if(|(_, of)| *of as usize == number) {
                is_wanted |= hash == Some(*key_hash);
            }
            selected.extend(is_wanted.then_some(*row));
        }
        selected
    }

    /// The rows whose tag, id or a key has this hash, oldest first.
    pub fn matches(&self, hash: u32) -> Vec<Row> {
        let by_key = self.keys.iter().filter(|(key_hash, _)| *key_hash == hash);
        let by_key = by_key.map(|(_, number)| &self.rows[*number as usize]);
        let by_tag = self.rows.iter().filter(|row| row.tag_hash == hash);
        let mut rows: Vec<Row> = by_key.chain(by_tag).copied().collect();
        rows.sort_by_key(|row| row.at);
        rows.dedup_by_key(|row| row.at);
        rows
    }

    pub fn shrink_to_fit(&mut self) {
        self.rows.shrink_to_fit();
        self.keys.shrink_to_fit();
    }
}
