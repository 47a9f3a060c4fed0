use axum::Extension;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use skillkeep_store::StoredReading;
use utoipa::{IntoParams, ToSchema};

use super::skills::owned_skill;
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{Path, Query};
use crate::error::Reply;
use crate::list::{List, PageQuery, Paging};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// Add the last reading of each earlier hour.
    #[serde(default)]
    history: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Exposure {
    id: String,
    object: &'static str,
    /// Null for all customers pooled.
    tenant_id: Option<String>,
    operation: String,
    version: String,
    decisions: i64,
    /// From 0, for chance, to 1, for a full clone. Null if the operation cannot be scored.
    kappa: Option<f64>,
    summary: String,
    measured_at: i64,
}

/// Learn how much each customer could reproduce
#[utoipa::path(
    get, path = "/v1/skills/{id}/exposure",
    params(PageQuery, Options),
    responses((status = 200, body = List<Exposure>))
)]
pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    Query(options): Query<Options>,
    paging: Paging,
) -> Reply<List<Exposure>> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let readings = app.store().readings(&skill.id, options.history, &paging.0).await?;
    let view = |StoredReading { id, reading, measured_at }| Exposure {
        id,
        object: "exposure",
        version: reading.version.to_string(),
        decisions: reading.decisions,
        kappa: reading.kappa(),
        summary: reading.summary(),
        tenant_id: reading.tenant_id,
        operation: reading.operation,
        measured_at,
    };
    Ok(paging.list(readings.into_iter().map(view), |it| &it.id))
}
