//! The OpenAPI document. It is made from the router itself, so it has every route and no other.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use skillkeep_tasks::{Code, ErrorView};
use utoipa::OpenApi;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};
use utoipa_axum::routes;

use crate::app::AppState;
use crate::error::Reply;
use crate::{App, reference};

pub(crate) type Routes = OpenApiRouter<Arc<App>>;
type Document = Extension<Arc<Value>>;

const READINESS_TIME: Duration = Duration::from_secs(2);
/// Routes with this tag need no key.
const OPEN_TAG: &str = "gateway";

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Skillkeep",
        description = "Hosts private Agent Skills. Customers get results, never the skill. Send `Authorization: Bearer` \
                       with an API key or a JWT. Times are Unix seconds. Tolerate new fields, statuses and codes."
    ),
    components(schemas(ErrorView))
)]
struct Heading;

/// A file's bytes.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes")]
pub(crate) struct Binary(Vec<u8>);

/// Tags the operations, and names each `TAG_HANDLER`.
pub(crate) fn group(tag: &str, routes: impl IntoIterator<Item = UtoipaMethodRouter<Arc<App>>>) -> Routes {
    routes.into_iter().fold(Routes::default(), |group, mut route| {
        for item in route.1.paths.values_mut() {
            for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.delete].into_iter().flatten() {
                operation.tags = Some(vec![tag.to_owned()]);
                operation.operation_id = operation.operation_id.as_ref().map(|handler| format!("{tag}_{handler}"));
            }
        }
        group.routes(route)
    })
}

pub(crate) fn health_checks() -> Routes {
    group(OPEN_TAG, [routes!(health), routes!(readiness)])
}

pub(crate) fn with_document(faces: Routes) -> Router<Arc<App>> {
    let open = group(OPEN_TAG, [routes!(document), routes!(reference_page)]).merge(health_checks());
    let (router, document) = Routes::with_openapi(Heading::openapi()).merge(faces).merge(open).split_for_parts();
    router.layer(Extension(Arc::new(complete(json!(document)))))
}

/// Adds what holds for every route: its key, its path's parameters and its errors.
fn complete(mut document: Value) -> Value {
    let error = json!({"type": "object", "required": ["error"], "properties": {"error": {"$ref": "#/components/schemas/Error"}}});
    let refusal = json!({"description": "A refusal or a failure", "content": {"application/json": {"schema": error}}});
    document["info"]["license"]["identifier"] = env!("CARGO_PKG_LICENSE").into();
    document["components"]["responses"] = json!({"Error": refusal});
    document["components"]["securitySchemes"] = json!({"bearer": {"type": "http", "scheme": "bearer"}});
    let mut paths = document["paths"].take();
    for (path, item) in paths.as_object_mut().into_iter().flatten() {
        // To the router, `{*name}` may hold slashes.
        let path = path.replace("{*", "{");
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            let others = operation["parameters"].as_array().cloned().unwrap_or_default();
            operation["parameters"] = in_path.clone().chain(others).collect();
            operation["security"] = if operation["tags"][0] == OPEN_TAG { json!([]) } else { json!([{"bearer": []}]) };
            if operation["responses"]["200"]["description"].as_str().is_none_or(str::is_empty) {
                operation["responses"]["200"]["description"] = "Done".into();
            }
            // A stream's schema is that of one event, whose data is text.
            if let Some(event) = operation.pointer_mut("/responses/200/content/text~1event-stream/schema")
                && event.get("$ref").is_some()
            {
                let data = json!({"type": "string", "contentMediaType": "application/json", "contentSchema": event});
                *event = json!({"type": "object", "properties": {"data": data}});
            }
            operation["responses"]["default"] = json!({"$ref": "#/components/responses/Error"});
        }
        document["paths"][path] = item.take();
    }
    document
}

/// Check that the gateway is up
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Object)))]
async fn health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

/// Check that the gateway can take tasks
///
/// It is a 503 if its database does not answer.
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Object)))]
async fn readiness(State(app): AppState) -> Reply<Value> {
    let answer = tokio::time::timeout(READINESS_TIME, app.store().ping()).await.ok().and_then(Result::ok);
    answer.ok_or_else(|| Code::Unavailable.because("The database does not answer."))?;
    Ok(Json(json!({"status": "ok"})))
}

/// Get this document
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, body = Object)))]
async fn document(Extension(document): Document) -> Json<Value> {
    Json(Value::clone(&document))
}

/// Read this document as a page
#[utoipa::path(get, path = "/docs", responses((status = 200, body = String, content_type = "text/html")))]
async fn reference_page(Extension(document): Document) -> maud::Markup {
    reference::page(&document)
}
