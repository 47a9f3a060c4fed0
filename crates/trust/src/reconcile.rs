//! The biconditional criterion: the effects seen in the world are, as a multiset, those logged as approved and executed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_store::{Store, StoreError};

/// An effect on the wrong target is one of each.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Mismatch {
    /// Effects with no record: the gate was bypassed.
    pub unlogged: usize,
    /// Records with no effect: a forgery, or a call that failed silently.
    pub unseen: usize,
}

impl Mismatch {
    /// Each side is digests. `None` if they agree.
    pub fn between<'a>(
        seen: impl IntoIterator<Item = &'a String>,
        logged: impl IntoIterator<Item = &'a String>,
    ) -> Option<Self> {
        let mut balance = BTreeMap::<&String, isize>::new();
        seen.into_iter().for_each(|digest| *balance.entry(digest).or_default() += 1);
        logged.into_iter().for_each(|digest| *balance.entry(digest).or_default() -= 1);
        let surplus = |sign: isize| balance.values().map(|count| (sign * count).max(0).unsigned_abs()).sum();
        Some(Self { unlogged: surplus(1), unseen: surplus(-1) }).filter(|mismatch| *mismatch != Self::default())
    }
}

/// From the vendor's audit chain, past the record `after`. Returns them, and the number of the last record.
pub async fn logged_effects(store: &Store, vendor_id: &str, after: i64) -> Result<(Vec<String>, i64), StoreError> {
    let last = store.audit_records(vendor_id, i64::MAX, 1).await?.first().map_or(0, |record| record.number);
    let (mut requested, mut approved, mut digests) = (HashSet::new(), HashSet::new(), Vec::new());
    for record in store.audit_records(vendor_id, last + 1, last - after).await?.iter().rev() {
        let detail: Value = serde_json::from_str(&record.detail)?;
        let (id, digest) = (detail["effect_id"].to_string(), detail["digest"].as_str().map(str::to_owned));
        match record.action.as_str() {
            "effect.requested" => drop(requested.insert(id)),
            "effect.approved" if requested.remove(&id) => drop(approved.insert(id)),
            // An approval is good for one execution.
            "effect.executed" if approved.remove(&id) => digests.extend(digest),
            "state.created" => digests.extend(digest),
            _ => {}
        }
    }
    Ok((digests, last))
}

/// The writes and deletions between two readings of a state folder.
pub fn state_effects(
    store: &Store,
    before: &BTreeMap<String, Vec<u8>>,
    after: &BTreeMap<String, Vec<u8>>,
) -> Result<Vec<String>, StoreError> {
    let changed = BTreeSet::from_iter(before.keys().chain(after.keys()))
        .into_iter()
        .filter(|path| before.get(*path) != after.get(*path));
    changed.map(|path| store.state_digest(path, after.get(path).map(Vec::as_slice))).collect()
}
