//! What guards every page: no form from another site, and nothing in a page that the gateway did not put there.

use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use skillkeep_tasks::Code;

use crate::error::ApiError;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn is_https(headers: &HeaderMap) -> bool {
    header(headers, "x-forwarded-proto") == Some("https")
        || header(headers, ORIGIN.as_str()).is_some_and(|origin| origin.starts_with("https:"))
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to localhost. Elsewhere the origin tells.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    match (header(headers, "sec-fetch-site"), header(headers, ORIGIN.as_str())) {
        (Some(site), _) => site != "same-origin" && site != "none",
        (_, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != header(headers, HOST.as_str()),
        (None, None) => false,
    }
}

/// A signed-in form also needs its session's token. The sign-in form has no session yet, so it has only this.
pub(super) async fn protect(request: Request, next: Next) -> Response {
    let mut response = if !request.method().is_safe() && is_from_another_site(request.headers()) {
        ApiError::from(Code::Forbidden.because("This form was sent from another site.")).into_response()
    } else {
        next.run(request).await
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
