//! Which message answers to which pattern.

use std::collections::BTreeMap;

/// Patterns and messages go by their indices.
#[derive(Clone)]
pub(super) struct Pairing {
    patterns: usize,
    /// For each message, its pattern.
    pattern_of: Vec<Option<usize>>,
}

impl Pairing {
    /// `keys` has each pattern's key, and `fits[message][pattern]` says whether the two agree.
    pub fn new(keys: &[Option<&str>], fits: &[Vec<bool>]) -> Self {
        let mut pairing = Self { patterns: keys.len(), pattern_of: vec![None; fits.len()] };
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        keys.iter()
            .enumerate()
            .for_each(|(pattern, key)| by_key.entry(*key).or_default().push(pattern));
        let unordered = by_key.remove(&None).unwrap_or_default();
        by_key.values().for_each(|patterns| pairing.pair_in_order(patterns, fits));
        let taken: Vec<_> = pairing.pattern_of.iter().map(Option::is_some).collect();
        for pattern in unordered {
            pairing.make_room(pattern, fits, &mut taken.clone());
        }
        pairing
    }

    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.patterns).filter(|pattern| !self.pattern_of.contains(&Some(*pattern)))
    }

    pub fn paired(&self) -> impl Iterator<Item = usize> {
        (0..self.pattern_of.len()).filter(|message| self.pattern_of[*message].is_some())
    }

    pub fn unexpected(&self) -> impl Iterator<Item = usize> {
        (0..self.pattern_of.len()).filter(|message| self.pattern_of[*message].is_none())
    }

    /// Each pattern takes the first free message that fits, after that of the pattern before.
    fn pair_in_order(&mut self, patterns: &[usize], fits: &[Vec<bool>]) {
        let mut next = 0;
        for &pattern in patterns {
            let is_free =
                |index: &usize| self.pattern_of[*index].is_none() && fits[*index][pattern];
            if let Some(message) = (next..fits.len()).find(is_free) {
                (self.pattern_of[message], next) = (Some(pattern), message + 1);
            }
        }
    }

    /// Finds a message for a pattern, if need be by finding another for the one that has it. A
    /// loose pattern must not take the only message that a strict one could.
    fn make_room(&mut self, pattern: usize, fits: &[Vec<bool>], tried: &mut [bool]) -> bool {
        let fitting = || (0..fits.len()).filter(|message| fits[*message][pattern]);
        let free = fitting().find(|message| self.pattern_of[*message].is_none());
        let found = free.or_else(|| {
            fitting().find(|&message| {
                !std::mem::replace(&mut tried[message], true)
                    && self.pattern_of[message]
                        .is_some_and(|rival| self.make_room(rival, fits, tried))
            })
        });
        found.inspect(|message| self.pattern_of[*message] = Some(pattern)).is_some()
    }
}
