//! The console: pages made on the server. They call the API's own handlers, so they can do no more than the API.

mod case_form;
mod charts;
mod form;
mod layout;
mod pages;
mod parts;
mod protection;
mod report;
mod session;
mod snippet;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::{get, post};
pub(crate) use layout::document;
use pages::{
    approvals, assessments, audit, card, customers, findings, grants, operator, overview, run, skills, task, tasks,
    trust, usage,
};
pub(crate) use parts::{items, prose, text};
pub use report::report_page;
use session::Audience;
use skillkeep_tasks::Problem;

use crate::error::ApiError;
use crate::{App, routes};

const STYLE: &str = include_str!("assets/style.css");
const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("script.js", "text/javascript; charset=utf-8", include_str!("assets/script.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub(crate) fn router(app: &Arc<App>) -> Router<Arc<App>> {
    let vendors = Router::new()
        .route("/console/skills", get(skills::list).post(skills::upload))
        .route("/console/skills/{id}", get(skills::show).post(skills::update))
        .route("/console/skills/{id}/versions", post(skills::upload_version))
        .route("/console/skills/{id}/versions/{number}", get(routes::versions::content))
        .route("/console/skills/{id}/card", get(card::preview))
        .route("/console/skills/{id}/assessments", get(assessments::list).post(assessments::start))
        .route("/console/skills/{id}/assessments/{assessment_id}", get(assessments::show).post(assessments::change))
        .route("/console/skills/{id}/assessments/{assessment_id}/report", get(routes::assessments::page))
        .route("/console/customers", get(customers::list).post(customers::create))
        .route("/console/customers/{id}", get(customers::show))
        .route("/console/customers/{id}/grants", post(grants::change))
        .route("/console/findings", get(findings::list))
        .route("/console/findings/{id}", get(findings::show))
        .route("/console/audit", get(audit::show).post(audit::verify));
    let tenants = Router::new()
        .route("/console/run/{id}", get(run::show).post(run::submit))
        .route("/console/tasks", get(tasks::list))
        .route("/console/tasks/{id}", get(task::show).post(tasks::change))
        .route("/console/tasks/{id}/events", get(routes::tasks::events))
        .route("/console/files/{id}", get(routes::files::content))
        .route("/console/usage", get(usage::show))
        .route("/console/usage/export", get(routes::usage::report));
    let operators = Router::new()
        .route("/console/tenants", post(operator::create))
        .route("/console/tenants/{id}", get(operator::tenant))
        .route("/console/trust", get(trust::show).post(trust::change_signer))
        .route("/console/trust/standing", post(trust::withdraw))
        .route("/console/health", get(operator::health));
    let only = |audience: Audience| from_fn_with_state(audience, session::admit);
    let signed_in = Router::new()
        .merge(vendors.route_layer(only(Audience::Vendors)))
        .merge(tenants.route_layer(only(Audience::Tenants)))
        .merge(operators.route_layer(only(Audience::Operator)))
        .route("/console", get(overview::home))
        .route("/console/approvals", get(approvals::list))
        .route("/console/approvals/{id}", post(approvals::decide))
        .route("/console/keys/{id}", post(pages::keys::change))
        .route("/console/sign-out", post(session::sign_out))
        .route("/console/{*unknown}", get(async || ApiError::from(Problem::not_found("page"))))
        .route_layer(from_fn(layout::show_problems))
        .route_layer(from_fn_with_state(app.clone(), session::require));
    let pages = (signed_in.route("/console/", get(async || Redirect::to("/console"))))
        .route("/console/sign-in", get(session::sign_in_page).post(session::sign_in))
        .route_layer(from_fn(protection::protect));
    ASSETS.into_iter().fold(pages, |router, (name, media_type, content)| {
        let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=300")];
        router.route(&format!("/console/assets/{name}"), get(async move || (headers, content)))
    })
}
