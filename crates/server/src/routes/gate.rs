//! The operator's rules on who decides an irreversible call.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use skillkeep_store::Endpoint;
use skillkeep_trust::{Broker, GateRules, Standing, StoredRules};
use utoipa::ToSchema;

use crate::app::{App, AppState};
use crate::auth::Authenticated;
use crate::body::JsonBody;
use crate::error::{Reply, Result, invalid};

const MAX_ENTRIES: usize = 1_000;
const MAX_TIMEOUT_SECONDS: u32 = 7 * 24 * 60 * 60;

#[derive(Serialize, ToSchema)]
#[schema(as = Gate)]
pub(crate) struct GateView {
    object: &'static str,
    pub rules: GateRules,
    /// Shown once, when `webhook_url` changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook_secret: Option<String>,
}

/// Read the gate's rules
#[utoipa::path(get, path = "/v1/gate", responses((status = 200, body = GateView)))]
pub(crate) async fn show(State(app): AppState, Extension(caller): Authenticated) -> Reply<GateView> {
    caller.require_operator()?;
    Ok(Json(GateView { object: "gate", rules: StoredRules::read(app.store()).await?.rules, webhook_secret: None }))
}

/// Replace the gate's rules
///
/// For the operator. What is left out takes its default.
#[utoipa::path(put, path = "/v1/gate", request_body = GateRules, responses((status = 200, body = GateView)))]
pub(crate) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(mut rules): JsonBody<GateRules>,
) -> Reply<GateView> {
    caller.require_operator()?;
    let earlier = StoredRules::read(app.store()).await?;
    check(&app, &rules, &earlier.rules).await?;
    let checked = |url: &String| app.tasks.gateway.courier.check(url).map_err(|problem| problem.at("webhook_url"));
    rules.webhook_url = rules.webhook_url.as_ref().map(checked).transpose()?.map(String::from);
    let kept = earlier.endpoint.filter(|endpoint| Some(&endpoint.url) == rules.webhook_url.as_ref());
    let new = rules.webhook_url.as_deref().filter(|_| kept.is_none()).map(Endpoint::new);
    let (webhook_secret, stored) = (new.as_ref().map(Endpoint::secret), StoredRules { rules, endpoint: kept.or(new) });
    app.store().put_gate_rules(&stored).await?;
    Ok(Json(GateView { object: "gate", rules: stored.rules, webhook_secret }))
}

/// A typo in an id would leave a rule that never applies. A skill that was deleted since it was named may stay.
async fn check(app: &App, rules: &GateRules, earlier: &GateRules) -> Result<()> {
    if !(1..=MAX_TIMEOUT_SECONDS).contains(&rules.timeout_seconds) {
        return Err(invalid(
            "timeout_seconds",
            format!("`timeout_seconds` is from 1 to {MAX_TIMEOUT_SECONDS}, a week."),
        ));
    }
    if rules.broker == Broker::Webhook && rules.webhook_url.is_none() {
        return Err(invalid("webhook_url", "The broker `webhook` needs a `webhook_url`."));
    }
    if rules.approvers.len().max(rules.standing.len()) > MAX_ENTRIES {
        return Err(invalid(
            "standing",
            format!("`approvers` and `standing` each have a limit of {MAX_ENTRIES} entries."),
        ));
    }
    for approver in &rules.approvers {
        if app.store().tenant(&approver.tenant_id).await?.is_none() {
            return Err(invalid("approvers", format!("No tenant has the id {:.80?}.", approver.tenant_id)));
        }
    }
    for id in rules.skill_ids().difference(&earlier.skill_ids()) {
        if app.store().skill(id).await?.is_none() {
            return Err(invalid("skill_id", format!("No skill has the id {id:.80?}.")));
        }
    }
    for standing in rules.standing.iter().filter(|it| !earlier.standing.contains(it)) {
        let (skill, mut known) = (app.store().skill(&standing.skill_id).await?, Vec::new());
        for number in skill.iter().flat_map(|skill| [skill.default_version, skill.latest_version]) {
            known.extend(Standing::for_all_of(
                &standing.skill_id,
                &*app.tasks.package(&standing.skill_id, number).await?,
            ));
        }
        if !known.contains(standing) {
            let Standing { action, capability, target, .. } = standing;
            let what = format!("action {action:.80?} with the capability {capability:.80?} and the host {target:.80?}");
            return Err(invalid(
                "standing",
                format!("Neither the default nor the latest version of that skill has an {what}."),
            ));
        }
    }
    Ok(())
}
