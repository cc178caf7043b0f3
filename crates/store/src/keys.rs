//! Finding a segment's messages by id, key or tag.
//!
//! A send pays for no index. A search scans the catalog, until the scans have cost what sorting it
//! would. From then on a search costs what it finds.

use std::ops::Range;

use parking_lot::RwLock;

use crate::catalog::Catalog;

/// A write waits while the catalog is read, so that is done in steps.
const ROWS_PER_STEP: usize = 4096;
/// Sorting a row takes as long as scanning so many.
const SORT_COST: usize = if cfg!(test) { 2 } else { 32 };

#[derive(Default)]
pub(crate) struct KeyIndex {
    /// A hash and the number of its row, in order.
    sorted: Vec<(u32, u32)>,
    /// How many rows that covers.
    rows: usize,
    /// How many have been scanned since the last sort.
    scanned: usize,
}

impl KeyIndex {
    /// The numbers of the rows whose tag, id or a key has this hash, in order.
    pub fn find(&mut self, catalog: &RwLock<Catalog>, hash: u32) -> Vec<u32> {
        let unsorted = self.rows..catalog.read().len();
        self.scanned += unsorted.len();
        let mut found = Vec::new();
        if self.scanned > SORT_COST * unsorted.len() + self.sorted.len() {
            let mut sorted = std::mem::take(&mut self.sorted);
            visit(catalog, unsorted.clone(), |pair| sorted.push(pair));
            // This sort merges with the part that is in order already.
            sorted.sort();
            sorted.shrink_to_fit();
            *self = Self { sorted, rows: unsorted.end, scanned: 0 };
        } else {
            visit(catalog, unsorted, |(other, number)| {
                found.extend((other == hash).then_some(number))
            });
        }
        let from_first = &self.sorted[self.sorted.partition_point(|(other, _)| *other < hash)..];
        found
            .extend(from_first.iter().take_while(|(other, _)| *other == hash).map(|entry| entry.1));
        found.sort();
        found.dedup();
        found
    }
}

fn visit(catalog: &RwLock<Catalog>, rows: Range<usize>, mut each: impl FnMut((u32, u32))) {
    for first in rows.clone().step_by(ROWS_PER_STEP) {
        catalog.read().hashes(first..rows.end.min(first + ROWS_PER_STEP)).for_each(&mut each);
    }
}
