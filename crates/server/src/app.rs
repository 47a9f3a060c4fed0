use std::sync::Arc;

use axum::extract::{MatchedPath, Request};
use axum::{Router, middleware};
use skillkeep_store::Store;
use skillkeep_tasks::{Code, Problem, Tasks};
use tower::ServiceBuilder;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::trace::TraceLayer;

use crate::error::ApiError;
use crate::{Oidc, auth, console, mcp, openai, openapi, routes};

pub struct App {
    pub tasks: Tasks,
    pub operator_key_digest: String,
    pub oidc: Option<Oidc>,
    /// Whether a link can sign its visitor in. On a lasting gateway, that could trick a vendor into a stranger's account.
    pub has_sign_in_links: bool,
}

pub(crate) type AppState = axum::extract::State<Arc<App>>;

impl App {
    pub(crate) fn store(&self) -> &Store {
        &self.tasks.gateway.store
    }
}

pub fn router(app: App) -> Router {
    let app = Arc::new(app);
    // The route's pattern stands for the path, which a caller writes.
    let span = |request: &Request| {
        let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        tracing::info_span!("request", method = %request.method(), route, id = ?request.headers().get("x-request-id"))
    };
    let layers = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(TraceLayer::new_for_http().make_span_with(span))
        .layer(PropagateRequestIdLayer::x_request_id());
    let faces = routes::all().merge(openai::all()).merge(mcp::all());
    openapi::with_document(faces.route_layer(middleware::from_fn_with_state(app.clone(), auth::authenticate)))
        .merge(console::router(&app))
        .fallback(async || ApiError::from(Problem::not_found("route")))
        .method_not_allowed_fallback(async || {
            ApiError::from(Code::MethodNotAllowed.because("This route has no such method."))
        })
        .layer(layers)
        .with_state(app)
}
