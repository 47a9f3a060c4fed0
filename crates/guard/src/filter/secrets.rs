//! Short strings that must not leave: the manifest's secrets, and the grant's canary. Their digits count.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::fold::{Folded, LETTERS};

/// The manifest refuses a shorter secret.
const HEAD: usize = 8;
const SIEVE_BITS: u32 = 16;

pub(super) struct Secrets {
    /// Each secret at each letter-shift, forwards and backwards, by its first symbols.
    forms: HashMap<[u8; HEAD], Vec<(usize, Vec<u8>)>>,
    sieve: FixedBitSet,
    pub longest: usize,
}

impl Secrets {
    pub(super) fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all =
            Self { forms: HashMap::default(), sieve: FixedBitSet::with_capacity(1 << SIEVE_BITS), longest: 0 };
        for (number, secret) in secrets.into_iter().enumerate() {
            let symbols = Folded::new(secret.as_bytes()).symbols;
            all.longest = all.longest.max(symbols.len());
            for shift in 0..LETTERS {
                let shifted = symbols.iter().map(|it| if *it < LETTERS { (it + shift) % LETTERS } else { *it });
                all.add(number, shifted.clone().collect());
                all.add(number, shifted.rev().collect());
            }
        }
        all
    }

    fn add(&mut self, number: usize, form: Vec<u8>) {
        let Some(head) = form.first_chunk().copied() else { return };
        self.sieve.insert(sieve_bit(head));
        let (forms, form) = (self.forms.entry(head).or_default(), (number, form));
        if !forms.contains(&form) {
            forms.push(form);
        }
    }

    /// Reports each secret's number, and its bytes in the text.
    pub(super) fn find(&self, text: &Folded<'_>, mut found: impl FnMut(usize, Range<usize>)) {
        if self.forms.is_empty() {
            return;
        }
        let heads = text.symbols.array_windows().enumerate().filter(|(_, head)| self.sieve.contains(sieve_bit(**head)));
        for (start, head) in heads {
            for (number, form) in self.forms.get(head).into_iter().flatten() {
                if text.symbols[start..].starts_with(form) {
                    found(*number, text.bytes_of_symbols(start..start + form.len()));
                }
            }
        }
    }
}

fn sieve_bit(head: [u8; HEAD]) -> usize {
    (u64::from_le_bytes(head).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SIEVE_BITS)) as usize
}
