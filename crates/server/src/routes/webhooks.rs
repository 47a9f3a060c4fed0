use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_store::{Store, Webhook};
use skillkeep_tasks::{Code, Problem};

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::Result;
use crate::list::Paging;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewWebhook {
    url: String,
}

fn view(Webhook { id, endpoint, pending, last_error, created_at }: &Webhook) -> Value {
    json!({
        "id": id, "object": "webhook", "url": endpoint.url, "pending": pending, "last_error": last_error,
        "created_at": created_at,
    })
}

pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewWebhook>,
) -> Result {
    let (vendor_id, url) = (caller.require_vendor()?, app.tasks.gateway.courier.check(&new.url)?);
    let too_many = || Code::TooLarge.because(format!("You are at the limit of {} webhooks.", Store::MAX_WEBHOOKS));
    let webhook = app.store().add_webhook(vendor_id, url.as_str()).await?.ok_or_else(too_many)?;
    let mut view = view(&webhook);
    view["secret"] = webhook.endpoint.secret().into();
    Ok(Json(view))
}

pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated, paging: Paging) -> Result {
    Ok(paging.list(app.store().webhooks(caller.require_vendor()?, &paging.0).await?.iter().map(view)))
}

pub(super) async fn delete(State(app): AppState, Extension(caller): Authenticated, Path(id): Path<String>) -> Result {
    if !app.store().delete_webhook(caller.require_vendor()?, &id).await? {
        return Err(Problem::not_found("webhook").into());
    }
    Ok(Json(json!({"id": id, "object": "webhook.deleted", "deleted": true})))
}
