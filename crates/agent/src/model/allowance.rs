//! A cap on the tokens that all users of one model may spend together.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use skillkeep_store::Tokens;

/// A call is let through while any is left, so those in progress can overshoot it.
pub struct Allowance {
    limit: u64,
    spent: Mutex<Tokens>,
    has_refused: AtomicBool,
}

impl Allowance {
    pub fn new(limit: u64, spent: Tokens) -> Self {
        Self { limit, spent: Mutex::new(spent), has_refused: AtomicBool::new(false) }
    }

    pub fn spent(&self) -> Tokens {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a call has failed for want of tokens.
    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    pub(super) fn admits(&self) -> bool {
        let spent = self.spent();
        let is_spent = (spent.input + spent.output).unsigned_abs() >= self.limit;
        self.has_refused.fetch_or(is_spent, Ordering::Relaxed);
        !is_spent
    }

    pub(super) fn spend(&self, tokens: Tokens) {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner) += tokens;
    }
}
