//! Decisions as the ledger and the exposure meter need them.

use serde_json::Value;
use skillkeep_package::{Operation, make_canonical};
use skillkeep_store::{Ciphertext, Decision, Keyring, StoreError};

/// What an answer with no bound on its form can carry.
const MILLIBITS_PER_BYTE: i64 = 8_000;

/// Like all that a run produces, they can be passed on, but not read.
pub struct RawDecisions {
    /// `None` for a shielded script's run.
    operation: Option<String>,
    each: Vec<(Value, Value, i64)>,
}

/// The most that this many results can carry, or 0 if that has no bound.
pub fn millibits(operation: &Operation, results: usize) -> i64 {
    ((operation.bits().unwrap_or(0.0) * 1e3).round() as i64).saturating_mul(results as i64)
}

impl RawDecisions {
    /// `file_bytes` is the size of all the files that the results name.
    pub fn of_operation(operation: &Operation, cases: &[Value], results: &[Value], file_bytes: u64) -> Self {
        let share_of_files = file_bytes.div_ceil(results.len().max(1) as u64) as i64;
        let decide = |(case, result): (&Value, &Value)| {
            let as_written = (result.to_string().len() as i64 + share_of_files) * MILLIBITS_PER_BYTE;
            let mut case = case.clone();
            make_canonical(&mut case);
            (case, result.clone(), operation.bits().map_or(as_written, |_| millibits(operation, 1)))
        };
        Self { operation: Some(operation.name.clone()), each: cases.iter().zip(results).map(decide).collect() }
    }

    /// `written` is the size of the files that the script made or changed. Its exit status is one byte more.
    pub fn of_script(printed: &str, written: u64) -> Self {
        // Its case may be in any file of the workspace, so no run counts as a repeat.
        let case = skillkeep_store::new_id("run").into();
        let millibits = (printed.len() as i64 + written as i64 + 1) * MILLIBITS_PER_BYTE;
        Self { operation: None, each: vec![(case, Value::Null, millibits)] }
    }

    pub fn seal(&self, keyring: &Keyring, skill_id: &str) -> Result<Vec<Decision>, StoreError> {
        let seal = |(case, result, millibits): &(Value, Value, i64)| {
            let (pair, operation) = (serde_json::to_vec(&(case, result))?, self.operation.clone().unwrap_or_default());
            Ok(Decision {
                digest: keyring.digest(&format!("decision {operation}"), &pair)?,
                content: self.operation.as_ref().map(|_| keyring.encrypt(&context(skill_id), &pair)).transpose()?,
                millibits: *millibits,
                operation,
            })
        };
        self.each.iter().map(seal).collect()
    }
}

pub(crate) fn open(keyring: &Keyring, skill_id: &str, content: &Ciphertext) -> Result<(Value, Value), StoreError> {
    keyring.decrypt_json(&context(skill_id), content)
}

fn context(skill_id: &str) -> String {
    format!("{skill_id}/decision")
}
