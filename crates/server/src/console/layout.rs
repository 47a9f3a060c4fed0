//! The frame around every page, and the page for a problem.

use axum::extract::Request;
use axum::http::header::{ACCEPT, LOCATION};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use maud::{DOCTYPE, Markup, html};
use serde_json::json;
use skillkeep_store::Role;
use skillkeep_tasks::Problem;

use super::parts::prose;
use super::protection::header;
use super::session::{Visit, Visiting};
use crate::auth::Caller;

/// What a page says after a change. A link can name one, but cannot word it.
#[derive(Clone, Copy)]
pub(super) struct Done(pub &'static str, &'static str);

pub(super) const SAVED: Done = Done("saved", "Saved.");
pub(super) const UPLOADED: Done = Done("uploaded", "Uploaded.");
pub(super) const KEPT_BACK: Done = Done(
    "kept-back",
    "Uploaded, but not given to customers, as it hides less than the default version. Make it the default if you mean \
     to.",
);
pub(super) const RELEASED: Done = Done("released", "The hold is released.");
pub(super) const REVOKED: Done = Done("revoked", "Revoked.");
pub(super) const DECIDED: Done = Done("decided", "Decided. The task goes on.");
pub(super) const DELETED: Done = Done("deleted", "Deleted.");

const ALL_DONE: [Done; 7] = [SAVED, UPLOADED, KEPT_BACK, RELEASED, REVOKED, DECIDED, DELETED];

/// Each is a path below /console, and its label.
fn sections(caller: &Caller) -> &'static [(&'static str, &'static str)] {
    match caller {
        Caller::Operator => &[("", "Tenants"), ("/trust", "Trust"), ("/health", "Health")],
        Caller::Tenant(tenant, _) if tenant.role == Role::Customer => {
            &[("", "Skills"), ("/tasks", "Tasks"), ("/usage", "Usage")]
        }
        Caller::Tenant(..) => &[
            ("", "Overview"),
            ("/skills", "Skills"),
            ("/customers", "Customers"),
            ("/findings", "Findings"),
            ("/usage", "Usage"),
            ("/tasks", "Tasks"),
            ("/audit", "Audit log"),
        ],
    }
}

pub(crate) fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Skillkeep" }
                link rel="icon" href="/console/assets/icon.svg";
                link rel="stylesheet" href="/console/assets/style.css";
                (head)
            }
            body { (body) }
        }
    }
}

pub(super) fn brand() -> Markup {
    html! { a.brand href="/console" { img src="/console/assets/icon.svg" alt="" width="24" height="24"; "Skillkeep" } }
}

impl Visit {
    pub(super) fn page(&self, title: &str, content: Markup) -> Markup {
        let approvals = self.is_approver.then_some(&("/approvals", "Approvals"));
        let sections = Vec::from_iter(sections(&self.caller).iter().chain(approvals));
        let below = self.uri.path().trim_start_matches("/console");
        let below = match below.split('/').nth(1) {
            Some("run") => "/skills",
            Some("keys") => "/customers",
            _ => below,
        };
        let current = sections.iter().rfind(|(path, _)| below.starts_with(path));
        let is_named = |done: &Done| {
            self.uri.query().is_some_and(|it| it.split('&').any(|it| it.strip_prefix("done=") == Some(done.0)))
        };
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                (brand())
                nav aria-label="Main" {
                    @for section @ (path, label) in &sections {
                        a href={ "/console" (path) }
                            aria-current=[(Some(section) == current).then_some("page")] { (label) }
                    }
                }
                div.who {
                    bdi {
                        @match &self.caller {
                            Caller::Operator => "Operator", Caller::Tenant(tenant, _) => (tenant.name)
                        }
                    }
                    (self.button("/console/sign-out", &[], "Sign out", None))
                }
            }
            main #main {
                @if let Some(done) = ALL_DONE.into_iter().find(is_named) {
                    p.banner.good role="status" { (done.1) }
                }
                (content)
            }
        };
        document(title, html! { script src="/console/assets/script.js" defer {} }, body)
    }
}

pub(super) fn is_from_script(headers: &HeaderMap) -> bool {
    header(headers, ACCEPT.as_str()) == Some("application/json")
}

/// The script asks for JSON, and gets a problem or where to go next. Anyone else gets a page.
pub(super) async fn show_problems(Extension(visit): Visiting, request: Request, next: Next) -> Response {
    let is_script = is_from_script(request.headers());
    let mut response = next.run(request).await;
    if is_script && let Some(location) = header(response.headers(), LOCATION.as_str()) {
        let reply = Json(json!({"location": location}));
        let cookies = response.headers().get(axum::http::header::SET_COOKIE).map(|it| [("set-cookie", it.clone())]);
        return (cookies, reply).into_response();
    }
    let Some(problem) = response.extensions_mut().remove::<Problem>().filter(|_| !is_script) else { return response };
    let title = match response.status() {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        _ => "That did not work",
    };
    let content = html! { section.panel.empty {
        h1 { (title) }
        p role="alert" { (prose(&problem.message)) }
        p { "Go back to where you were, or " a href="/console" { "to your first page" } "." }
    }};
    (response.status(), visit.page(title, content)).into_response()
}
