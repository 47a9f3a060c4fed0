//! The one way out of a sandbox. Each irreversible call is requested, decided and executed once, and each step is logged.
//!
//! A task that waits or is interrupted runs again from its start. Its calls then get what the earlier ones got.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use skillkeep_package::{Action, Capability, HttpRequest, Level, Package, STATE};
use skillkeep_store::{Effect, EffectStatus, Lease, NewEffect, StateChange, Store, StoreError};
use tokio::sync::Mutex;

use crate::rules::{Broker, Standing, StoredRules};
use crate::world::{Outcome, World, digest_of};

/// For one task. The first call past it is logged as denied, and stands for all later ones.
const MAX_CALLS: usize = 200;
const STAND_IN_SECRET: &str = "stand-in-secret";

pub struct Gate<'a> {
    store: &'a Store,
    world: &'a dyn World,
    lease: &'a Lease,
    package: &'a Package,
    level: Level,
    /// Held throughout a call, so that a task never starts to wait while another of its calls is out.
    calls: Mutex<Calls>,
}

struct Calls {
    /// Those of earlier attempts that this one has not come to yet, with their arguments.
    earlier: Vec<(Effect, Value)>,
    count: usize,
}

#[derive(Debug)]
pub enum GateError {
    /// The task waits for approval, or is no longer this worker's.
    Suspended,
    /// A change of state was denied.
    Denied,
    Store(StoreError),
}

type Result<T> = std::result::Result<T, GateError>;

impl From<StoreError> for GateError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

struct Call<'a> {
    action: &'a str,
    capability: Capability,
    target: &'a str,
    shown: String,
    arguments: Value,
    /// What denies it, whatever the level and the broker.
    barred_by: Option<&'static str>,
}

fn told(outcome: EffectStatus, message: &str) -> Value {
    json!({"outcome": outcome, "message": message})
}

impl<'a> Gate<'a> {
    pub async fn open(
        store: &'a Store,
        world: &'a dyn World,
        lease: &'a Lease,
        package: &'a Package,
        level: Level,
    ) -> Result<Self> {
        let mut earlier = Vec::new();
        for effect in store.task_effects(&lease.id).await? {
            let arguments = effect.request(store)?.1;
            earlier.push((effect, arguments));
        }
        // A level never rises during a task.
        let is_no_higher =
            |candidate: &Level| *candidate == level || earlier.iter().any(|(it, _)| it.level == candidate.as_str());
        let level = Level::ALL.into_iter().find(is_no_higher).unwrap_or_default();
        Ok(Self {
            store,
            world,
            lease,
            package,
            level,
            calls: Mutex::new(Calls { count: earlier.iter().filter(|(it, _)| it.action != STATE).count(), earlier }),
        })
    }

    /// Returns what the caller is told. The arguments are checked already, and `is_filtered` if they hold the skill.
    pub async fn act(&self, action: &Action, arguments: &Value, is_filtered: bool) -> Result<Value> {
        let mut calls = self.calls.lock().await;
        let (shown, Action { name, capability, host, .. }) = (format!("{} {}", action.method, action.url), action);
        let call = Call {
            action: name,
            capability: *capability,
            target: host,
            shown,
            arguments: arguments.clone(),
            barred_by: is_filtered.then_some("filter"),
        };
        if calls.count > MAX_CALLS && calls.earlier.iter().all(|(effect, _)| effect.action != *name) {
            return Ok(told(EffectStatus::Denied, "It was not allowed. Do not ask again."));
        }
        let effect = self.decided(&mut calls, call).await?;
        // What was approved is what is sent, though a run that is repeated may word it otherwise.
        let approved = effect.request(self.store)?.1;
        let mut reply = match effect.status {
            EffectStatus::Approved => self.execute(action, &effect, &approved).await?,
            EffectStatus::Executing => self.end(&effect, None, Outcome::Lost, &[]).await?,
            status => {
                effect.reply(self.store)?.unwrap_or_else(|| told(status, "It was not allowed. Do not ask again."))
            }
        };
        if approved != *arguments {
            reply["arguments"] = approved;
        }
        Ok(reply)
    }

    /// Has each overwrite and deletion decided. They are executed as the task completes, with the new files.
    pub async fn change_state(
        &self,
        before: &BTreeMap<String, Vec<u8>>,
        after: &BTreeMap<String, Vec<u8>>,
        shows_names: bool,
    ) -> Result<Vec<StateChange>> {
        let (mut calls, mut changes) = (self.calls.lock().await, Vec::new());
        for (path, old) in before.iter().filter(|(path, old)| after.get(*path) != Some(old)) {
            let verb = if after.contains_key(path) { "overwrite" } else { "delete" };
            let name = if shows_names { path } else { &format!("[withheld {}]", self.store.state_digest(path, None)?) };
            let arguments = json!({"change": verb, "path": name});
            let call = Call {
                action: STATE,
                capability: Capability::Overwrite,
                target: STATE,
                shown: verb.to_owned(),
                arguments,
                barred_by: None,
            };
            let effect = self.decided(&mut calls, call).await?;
            if effect.status != EffectStatus::Approved {
                return Err(GateError::Denied);
            }
            changes.push(StateChange {
                path: path.clone(),
                before: Some(old.clone()),
                after: after.get(path).cloned(),
                effect_id: Some(effect.id),
            });
        }
        let new = after.iter().filter(|(path, _)| !before.contains_key(*path));
        changes.extend(new.map(|(path, new)| StateChange {
            path: path.clone(),
            before: None,
            after: Some(new.clone()),
            effect_id: None,
        }));
        Ok(changes)
    }

    async fn decided(&self, calls: &mut Calls, mut call: Call<'_>) -> Result<Effect> {
        let (store, rules) = (self.store, StoredRules::read(self.store).await?);
        let of_action = || calls.earlier.iter().enumerate().filter(|(_, (effect, _))| effect.action == call.action);
        // A time or a random id in the arguments must not make it a second call.
        let same = of_action()
            .find(|(_, (_, arguments))| *arguments == call.arguments)
            .or(of_action().find(|_| call.action != STATE));
        let mut effect = match same.map(|(place, _)| place) {
            Some(place) => calls.earlier.remove(place).0,
            None => {
                if call.action != STATE {
                    calls.count += 1;
                    call.barred_by = (calls.count > MAX_CALLS).then_some("limit").or(call.barred_by);
                }
                let Call { action, capability, target, shown, arguments, .. } = &call;
                let (capability, level, timeout_seconds) =
                    (capability.as_str(), self.level.as_str(), rules.rules.timeout_seconds.into());

                let new = NewEffect { action, capability, target, level, call: shown, arguments, timeout_seconds };
                store.request_effect(self.lease, new).await?.ok_or(GateError::Suspended)?
            }
        };
        while effect.status == EffectStatus::Pending {
            match self.decide(&rules, &effect, &call).await? {
                Some((is_approved, by)) => drop(store.decide_effect(&effect, is_approved, by).await?),
                None if store.await_approval(self.lease, &effect).await? => return Err(GateError::Suspended),
                None => {}
            }
            // An approver may have been quicker.
            effect = store.effect(&effect.id).await?.ok_or(GateError::Suspended)?;
        }
        Ok(effect)
    }

    /// Whether it is approved, and by what. `None` leaves it to a person.
    async fn decide(
        &self,
        stored: &StoredRules,
        effect: &Effect,
        call: &Call<'_>,
    ) -> Result<Option<(bool, &'static str)>> {
        let is_declared = self.level >= Level::Declared && self.package.trust.capabilities.contains(&call.capability);
        Ok(match stored.rules.broker {
            _ if let Some(by) = call.barred_by => Some((false, by)),
            _ if self.store.now() > effect.deadline => Some((false, "timeout")),
            _ if is_declared => Some((true, "level")),
            Broker::Deny => Some((false, "broker")),
            _ if stored.rules.standing.contains(&Standing::of(effect)) => Some((true, "policy")),
            Broker::Policy => Some((false, "policy")),
            Broker::Webhook => self.ask_webhook(stored, effect).await?.map(|is_approved| (is_approved, "webhook")),
            Broker::Person => None,
        })
    }

    async fn ask_webhook(&self, stored: &StoredRules, effect: &Effect) -> Result<Option<bool>> {
        let Some(endpoint) = &stored.endpoint else { return Ok(None) };
        let (Effect { id, task_id, skill_id, tenant_id, action, capability, target, level, deadline, .. }, now) =
            (effect, self.store.now());
        let (call, arguments) = effect.request(self.store)?;
        let data = json!({
            "id": id, "object": "effect", "task_id": task_id, "skill_id": skill_id, "tenant_id": tenant_id,
            "version": effect.version.to_string(), "action": action, "capability": capability, "target": target,
            "verification": level, "call": call, "arguments": arguments, "expires_at": deadline,
        });
        let body = json!({"id": id, "object": "event", "type": "approval.requested", "created_at": now, "data": data})
            .to_string()
            .into_bytes();
        let headers = [
            ("content-type", "application/json".to_owned()),
            ("webhook-id", id.clone()),
            ("webhook-timestamp", now.to_string()),
            ("webhook-signature", endpoint.sign(id, now, &body)?),
        ];
        let headers = headers.map(|(name, value)| (name.to_owned(), value)).into();
        let request = HttpRequest { method: "POST".to_owned(), url: endpoint.url.clone(), headers, body };
        let Outcome::Answered { status: 200, body } = self.world.call(request, &Value::Null).await else {
            return Ok(None);
        };
        Ok(match serde_json::from_slice::<Value>(&body).unwrap_or_default()["decision"].as_str() {
            Some("approve") => Some(true),
            Some("deny") => Some(false),
            _ => None,
        })
    }

    async fn execute(&self, action: &Action, effect: &Effect, arguments: &Value) -> Result<Value> {
        let mut secrets = BTreeMap::new();
        for name in action.secrets() {
            let secret = if self.world.is_real() {
                self.store.secret(&self.lease.skill_id, name).await?
            } else {
                Some(STAND_IN_SECRET.to_owned())
            };
            secrets.extend(secret.map(|secret| (name, secret)));
        }
        if !self.store.begin_effect(self.lease, effect).await? {
            return Err(GateError::Suspended);
        }
        let (digest, outcome) = match action.request(arguments, |name| secrets.get(name).cloned()) {
            Ok(request) => {
                (Some(digest_of(&self.store.keyring, &request)?), self.world.call(request, &action.stand_in).await)
            }
            Err(reason) => (None, Outcome::NotSent(reason)),
        };
        self.end(effect, digest.as_deref(), outcome, &Vec::from_iter(secrets.into_values())).await
    }

    async fn end(&self, effect: &Effect, digest: Option<&str>, outcome: Outcome, secrets: &[String]) -> Result<Value> {
        let (status, reply) = match outcome {
            Outcome::NotSent(reason) => (EffectStatus::Failed, told(EffectStatus::Failed, &reason)),
            Outcome::Lost => (
                EffectStatus::Unknown,
                told(EffectStatus::Unknown, "No answer came, so it may or may not have happened. Do not repeat it."),
            ),
            Outcome::Answered { status: code, body } => {
                let status = match code {
                    200..300 | 303 => EffectStatus::Executed,
                    // Servers send it both for "done" and for "not here".
                    302 => EffectStatus::Unknown,
                    _ => EffectStatus::Failed,
                };
                (status, json!({"outcome": status, "status": code, "body": without_secrets(&body, secrets)}))
            }
        };
        self.store.end_effect(effect, status, digest, &reply).await?;
        Ok(reply)
    }
}

/// Servers quote a request in their errors. The body is JSON if it parses, and else text.
pub(crate) fn without_secrets(body: &[u8], secrets: &[String]) -> Value {
    // Parsing undoes a server's own escapes.
    let parsed = serde_json::from_slice::<Value>(body).ok();
    let mut text = parsed.as_ref().map_or_else(|| String::from_utf8_lossy(body).into_owned(), Value::to_string);
    let mut forms = Vec::from_iter(secrets.iter().flat_map(|secret| {
        let (quoted, in_url) = (
            json!(secret).to_string(),
            const { &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~') },
        );
        [secret.clone(), quoted[1..quoted.len() - 1].to_owned(), utf8_percent_encode(secret, in_url).to_string()]
    }));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().for_each(|form| text = text.replace(form, "[secret]"));
    parsed.and_then(|_| serde_json::from_str(&text).ok()).unwrap_or(text.into())
}
