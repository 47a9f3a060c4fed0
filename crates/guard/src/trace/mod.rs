//! Trace redaction: the loading of the skill vanishes, and what is left is filtered and masked.

mod loading;
mod names;
#[cfg(test)]
mod tests;

use loading::Reading;
pub(crate) use names::{KnownWords, Names};
use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_package::Exposure;
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use crate::filter::{Evidence, MARK, Place, Reason, Watch, leaves};
use crate::policy::{Detail, Mode};
use crate::{Filter, Leak, RawStep};

const FIELDS: [(&str, Place); 2] = [("arguments", Place::TraceArguments), ("result", Place::TraceResult)];

/// One tool call, fit for a customer: its `tool`, `status`, and unless the policy hides them, `arguments` and `result`.
#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(value_type = Object)]
pub struct Step(Value);

#[derive(Default)]
pub struct Trace {
    pub(crate) steps: Vec<Step>,
    pub(crate) was_filtered: bool,
    pub leak: Leak,
}

impl Filter {
    /// The watch, if the agent has the skill's files. That of a sealed skill never does.
    fn holder(&self) -> Option<&Watch> {
        self.watch.as_ref().filter(|watch| watch.protected.package.exposure != Exposure::Sealed)
    }

    /// Whether a trace would hide a path, name or constant in this prose.
    pub(crate) fn would_mask(&self, text: &str) -> bool {
        let holder = self.holder().filter(|_| self.policy.trace.mode == Mode::Enforce);
        holder.is_some_and(|Watch { protected, known_words, .. }| {
            protected.names.mask_names(&protected.names.mask_paths(text, known_words), known_words, false) != text
        })
    }
}

impl Trace {
    /// Adds the step as the customer may see it, if they may.
    pub fn add(&mut self, raw: &RawStep, filter: &Filter) -> Option<&Step> {
        let holder = filter.holder();
        let reading = holder.map_or(Reading::Other, |_| Reading::of(raw));
        // No tier shows the loading, whatever the policy.
        if reading == Reading::OnlySkill {
            return None;
        }
        let (policy, status) = (&filter.policy.trace, if raw.has_failed { "error" } else { "ok" });
        let is_enforced = policy.mode == Mode::Enforce;
        let mut step = json!({"tool": raw.tool, "status": status});
        if policy.detail == Detail::Full || !is_enforced {
            let result = if reading == Reading::SkillAndMore && is_enforced { MARK } else { &raw.result };
            (step["arguments"], step["result"]) = (raw.arguments.clone(), result.into());
            self.was_filtered |= reading == Reading::SkillAndMore && is_enforced;
        }
        // Paths go before the filter, as the skill's own text names them. Other masks would cut the runs that it looks for.
        if let Some(Watch { protected, known_words, .. }) = holder {
            self.mask(&mut step, is_enforced, |text, _| protected.names.mask_paths(text, known_words));
        }
        let mut pass = filter.trace_pass(std::mem::take(&mut self.leak));
        for (field, place) in [("tool", Place::TraceArguments)].into_iter().chain(FIELDS) {
            self.was_filtered |= step.get_mut(field).is_some_and(|value| pass.json(value, place));
        }
        self.leak = pass.finish().0;
        if let Some(Watch { protected, known_words, .. }) = holder {
            self.mask(&mut step, is_enforced, |text, is_code| protected.names.mask_names(text, known_words, is_code));
        }
        self.steps.push(Step(step));
        self.steps.last()
    }

    /// Nearly every step has a path to mask, so that makes a finding only where a vendor is monitoring.
    fn mask(&mut self, step: &mut Value, is_enforced: bool, mask: impl Fn(&str, bool) -> String) {
        for (field, place) in FIELDS {
            for leaf in step.get_mut(field).map(leaves).unwrap_or_default() {
                let Value::String(text) = leaf else { continue };
                let masked = mask(text, place == Place::TraceArguments);
                if is_enforced {
                    *text = masked;
                } else if masked != *text {
                    self.leak.add(Evidence::new(Reason::Name, place));
                }
            }
        }
    }
}

impl Step {
    pub fn fields(&self) -> &Value {
        &self.0
    }

    pub fn encrypt(&self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&context(task_id), self)
    }

    pub fn decrypt(keyring: &Keyring, task_id: &str, step: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(task_id), step).map(Self)
    }
}

fn context(task_id: &str) -> String {
    format!("{task_id}/step")
}
