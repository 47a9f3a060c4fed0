//! Each request's id, span and metrics. None of them holds anything that a caller wrote.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use skillkeep_store::new_id;
use skillkeep_tasks::Problem;
use tracing::Instrument;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "DELETE", "HEAD"];

pub(crate) async fn observe(request: Request, next: Next) -> Response {
    let (id, began) = (new_id("req"), Instant::now());
    let method = METHODS.into_iter().find(|known| request.method() == known).unwrap_or("other");
    // The route's pattern stands for the path.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let span = tracing::info_span!("request", method, route, id, status = tracing::field::Empty);
    let mut response = next.run(request).instrument(span.clone()).await;
    let (status, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
    span.record("status", status).in_scope(|| tracing::debug!(seconds, "answered"));
    if let Some(problem) = response.extensions().get::<Problem>() {
        let code = serde_json::json!(problem.code).as_str().unwrap_or_default().to_owned();
        metrics::counter!("skillkeep_refusals_total", "code" => code).increment(1);
    }
    metrics::histogram!("skillkeep_request_duration_seconds", "method" => method, "route" => route, "status" => status.to_string())
        .record(seconds);
    response.headers_mut().extend(HeaderValue::try_from(id).ok().map(|id| (REQUEST_ID, id)));
    response
}
