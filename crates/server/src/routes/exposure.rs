use axum::Extension;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;
use skillkeep_store::StoredReading;

use super::skills::owned_skill;
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{Path, Query};
use crate::error::Result;
use crate::list::Paging;

#[derive(Deserialize)]
pub(super) struct Options {
    #[serde(default)]
    history: bool,
}

pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    Query(options): Query<Options>,
    paging: Paging,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    let readings = app.store().readings(&skill.id, options.history, &paging.0).await?;
    Ok(paging.list(readings.into_iter().map(|StoredReading { id, reading, measured_at }| {
        json!({
            "id": id, "object": "exposure", "tenant_id": reading.tenant_id, "operation": reading.operation,
            "version": reading.version.to_string(), "decisions": reading.decisions, "kappa": reading.kappa(),
            "summary": reading.summary(), "measured_at": measured_at,
        })
    })))
}
