use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use skillkeep_store::Store;
use skillkeep_tasks::{Code, Problem, Tasks};

use crate::error::ApiError;
use crate::{Oidc, auth, console, mcp, observe, openai, openapi, pace, routes};

pub struct App {
    pub tasks: Tasks,
    pub operator_key_digest: String,
    pub oidc: Option<Oidc>,
    /// Whether a link can sign its visitor in. On a lasting gateway, that could trick a vendor into a stranger's account.
    pub has_sign_in_links: bool,
    /// If not, it answers only health checks.
    pub serves_api: bool,
    pub client_timeout: Duration,
}

pub(crate) type AppState = axum::extract::State<Arc<App>>;

impl App {
    pub(crate) fn store(&self) -> &Store {
        &self.tasks.gateway.store
    }
}

pub fn router(app: App) -> Router {
    let app = Arc::new(app);
    let routes = if app.serves_api {
        let faces = routes::all().merge(openai::all()).merge(mcp::all());
        openapi::with_document(faces.route_layer(middleware::from_fn_with_state(app.clone(), auth::authenticate)))
            .merge(console::router(&app))
    } else {
        openapi::health_checks().into()
    };
    routes
        .fallback(async || ApiError::from(Problem::not_found("route")))
        .method_not_allowed_fallback(async || {
            ApiError::from(Code::MethodNotAllowed.because("This route has no such method."))
        })
        .layer(middleware::map_request_with_state(app.client_timeout, pace::pace))
        .layer(middleware::from_fn(observe::observe))
        .with_state(app)
}
