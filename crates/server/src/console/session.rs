//! Signing in and out. A session stands for one API key, and ends when that key does.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use skillkeep_store::{PlainKey, SESSION_SECONDS, Store};
use skillkeep_tasks::Code;
use skillkeep_trust::StoredRules;

use super::form::{Fields, Posted};
use super::layout::{brand, document, is_from_script};
use super::protection::is_https;
use crate::App;
use crate::app::AppState;
use crate::auth::{Authenticated, Caller, Credential, identify};
use crate::body::Query;
use crate::error::{ApiError, Result};

const NAME: &str = "skillkeep_session";
const MAX_SIGN_IN_BYTES: u64 = 16 << 10;

/// One request of someone who is signed in.
#[derive(Clone)]
pub(super) struct Visit {
    pub app: Arc<App>,
    pub caller: Caller,
    /// What this session's forms must carry.
    pub token: String,
    pub uri: axum::http::Uri,
    pub is_approver: bool,
}

pub(super) type Visiting = Extension<Visit>;

#[derive(Clone, Copy)]
pub(super) enum Audience {
    Operator,
    Vendors,
    Tenants,
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    next: Option<String>,
    key: Option<String>,
}

impl Visit {
    pub(super) fn store(&self) -> &Store {
        self.app.store()
    }

    pub(super) fn is_vendor(&self) -> bool {
        self.caller.require_vendor().is_ok()
    }

    /// This and `who` are the first arguments of the API's handlers.
    pub(super) fn state(&self) -> AppState {
        State(self.app.clone())
    }

    pub(super) fn who(&self) -> Authenticated {
        Extension(self.caller.clone())
    }
}

fn secret(headers: &HeaderMap) -> PlainKey {
    let cookies = headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut own =
        cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(NAME)?.strip_prefix('='));
    PlainKey::new(own.next().unwrap_or_default())
}

fn with_cookie(headers: &HeaderMap, secret: &str, seconds: i64, next: &str) -> Response {
    let secure = if is_https(headers) { "; Secure" } else { "" };
    let cookie = format!("{NAME}={secret}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

async fn caller_of(app: &App, secret: &PlainKey) -> Result<Option<Caller>> {
    let Some(key_id) = app.store().session(secret).await? else { return Ok(None) };
    if key_id == app.operator_key_digest {
        return Ok(Some(Caller::Operator));
    }
    let Some(key) = app.store().live_key(&key_id).await? else { return Ok(None) };
    Ok(app.store().tenant(&key.tenant_id).await?.map(|tenant| Caller::Tenant(tenant, Credential::Key(key))))
}

pub(super) async fn require(State(app): AppState, mut request: Request, next: Next) -> Result<Response> {
    let (secret, uri) = (secret(request.headers()), request.uri().clone());
    let Some(caller) = caller_of(&app, &secret).await? else {
        if !request.method().is_safe() {
            let advice = "Your session has ended. Sign in again in another tab, and then send this once more.";
            return Ok(match (uri.path(), is_from_script(request.headers())) {
                ("/console/sign-out", true) => Json(json!({"location": "/console/sign-in"})).into_response(),
                (_, true) => ApiError::from(Code::Unauthorized.because(advice)).into_response(),
                _ => (StatusCode::UNAUTHORIZED, sign_in_form("", "", Some("Your session has ended."))).into_response(),
            });
        }
        let back = utf8_percent_encode(uri.path_and_query().map_or("", |it| it.as_str()), NON_ALPHANUMERIC);
        return Ok(Redirect::to(&format!("/console/sign-in?next={back}")).into_response());
    };
    // By key, so that a form that was filled in before a new sign-in can still be sent.
    let token = app.store().keyring.digest("form", key_id(&app, &caller).unwrap_or_default().as_bytes())?;
    let is_approver = StoredRules::read(app.store()).await?.rules.scope_of(caller.tenant()).is_some();
    request.extensions_mut().insert(caller.clone());
    request.extensions_mut().insert(Visit { app, caller, token, uri, is_approver });
    Ok(next.run(request).await)
}

pub(super) async fn admit(
    State(audience): State<Audience>,
    Extension(visit): Visiting,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (is_admitted, whom) = match audience {
        Audience::Operator => (visit.caller.tenant_id().is_none(), "the operator"),
        Audience::Vendors => (visit.is_vendor(), "vendors"),
        Audience::Tenants => (visit.caller.tenant_id().is_some(), "vendors and customers"),
    };
    if !is_admitted {
        return Err(Code::Forbidden.because(format!("This page is for {whom}.")).into());
    }
    Ok(next.run(request).await)
}

/// `None` for a JWT, which a session would outlive.
fn key_id<'a>(app: &'a App, caller: &'a Caller) -> Option<&'a str> {
    match caller {
        Caller::Operator => Some(&app.operator_key_digest),
        Caller::Tenant(_, Credential::Key(key)) => Some(&key.id),
        Caller::Tenant(_, Credential::Token) => None,
    }
}

pub(super) async fn sign_in_page(
    State(app): AppState,
    headers: HeaderMap,
    Query(arrival): Query<Arrival>,
) -> Result<Response> {
    let next = arrival.next.unwrap_or_default();
    match arrival.key.filter(|_| app.has_sign_in_links) {
        Some(key) => start(&app, &headers, &key, &next).await,
        None => Ok(sign_in_form(&next, "", None).into_response()),
    }
}

pub(super) async fn sign_in(State(app): AppState, headers: HeaderMap, request: Request) -> Result<Response> {
    let fields = Fields::read(request, MAX_SIGN_IN_BYTES).await?;
    start(&app, &headers, &fields.text("key"), &fields.text("next")).await
}

async fn start(app: &App, headers: &HeaderMap, key: &str, next: &str) -> Result<Response> {
    let caller = identify(app, key).await?;
    let Some(key_id) = caller.as_ref().and_then(|caller| key_id(app, caller)) else {
        let problem = "This is not an API key, or it was revoked or has expired.";
        return Ok((StatusCode::UNAUTHORIZED, sign_in_form(next, key, Some(problem))).into_response());
    };
    app.store().end_session(&secret(headers)).await?;
    let is_own_page = next.starts_with("/console/")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
        && !next.contains("/.");
    let secret = app.store().start_session(key_id).await?;
    Ok(with_cookie(headers, secret.reveal(), SESSION_SECONDS, if is_own_page { next } else { "/console" }))
}

pub(super) async fn sign_out(Extension(visit): Visiting, headers: HeaderMap, _: Posted) -> Result<Response> {
    visit.store().end_session(&secret(&headers)).await?;
    Ok(with_cookie(&headers, "", 0, "/console/sign-in"))
}

fn sign_in_form(next: &str, key: &str, problem: Option<&str>) -> Markup {
    let body = html! { main.sign-in {
        (brand())
        form.panel method="post" action="/console/sign-in" enctype="multipart/form-data" {
            h1 { "Sign in" }
            input type="hidden" name="next" value=(next);
            label.field {
                span { "API key" }
                input type="password" name="key" value=(key) required autofocus autocomplete="current-password";
            }
            @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
            button.primary { "Sign in" }
            p.quiet {
                "Your vendor, or this gateway's operator, gives you a key. The operator's own is printed at the \
                 gateway's first start."
            }
        }
    }};
    document("Sign in", html! {}, body)
}
