use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_store::{Store, Webhook};
use skillkeep_tasks::{Code, Problem};
use utoipa::ToSchema;

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::Reply;
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewWebhook {
    url: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
pub(super) struct WebhookView {
    id: String,
    object: &'static str,
    url: String,
    /// Events that are yet to be delivered.
    pending: i64,
    last_error: Option<String>,
    created_at: i64,
    /// Shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

fn view(Webhook { id, endpoint, pending, last_error, created_at }: Webhook) -> WebhookView {
    WebhookView { id, object: "webhook", url: endpoint.url, pending, last_error, created_at, secret: None }
}

/// Add a webhook
///
/// It is told when your background tasks end, and of your skills' findings.
#[utoipa::path(post, path = "/v1/webhooks", request_body = NewWebhook, responses((status = 200, body = WebhookView)))]
pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewWebhook>,
) -> Reply<WebhookView> {
    let (tenant_id, url) = (caller.require_tenant()?, app.tasks.gateway.courier.check(&new.url)?);
    let too_many = || Code::TooLarge.because(format!("You are at the limit of {} webhooks.", Store::MAX_WEBHOOKS));
    let webhook = app.store().add_webhook(tenant_id, url.as_str()).await?.ok_or_else(too_many)?;
    Ok(Json(WebhookView { secret: Some(webhook.endpoint.secret()), ..view(webhook) }))
}

/// List your webhooks
#[utoipa::path(get, path = "/v1/webhooks", params(PageQuery), responses((status = 200, body = List<WebhookView>)))]
pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<WebhookView>> {
    Ok(paging.list(app.store().webhooks(caller.require_tenant()?, &paging.0).await?.into_iter().map(view), |it| &it.id))
}

/// Delete a webhook
#[utoipa::path(delete, path = "/v1/webhooks/{id}", responses((status = 200, body = Deleted)))]
pub(super) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Deleted> {
    if !app.store().delete_webhook(caller.require_tenant()?, &id).await? {
        return Err(Problem::not_found("webhook").into());
    }
    Ok(Json(deleted(id, "webhook.deleted")))
}
