//! The native routes, a file for each resource.

pub(crate) mod assessments;
pub(crate) mod effects;
mod exposure;
pub(crate) mod files;
mod findings;
pub(crate) mod gate;
pub(crate) mod grants;
pub(crate) mod keys;
mod me;
pub(crate) mod policies;
mod secrets;
pub(crate) mod signers;
pub(crate) mod skills;
pub(crate) mod tasks;
pub(crate) mod tenants;
pub(crate) mod usage;
pub(crate) mod versions;
mod webhooks;

use utoipa_axum::routes;

use crate::openapi::{Routes, group};

pub(crate) fn all() -> Routes {
    let groups = [
        group("tenants", [routes!(tenants::create, tenants::list), routes!(me::me)]),
        group("keys", [routes!(keys::create, keys::list), routes!(keys::revoke), routes!(keys::issue_token)]),
        group("skills", [routes!(skills::create, skills::list), routes!(skills::show, skills::update, skills::delete)]),
        group(
            "versions",
            [
                routes!(versions::create, versions::list),
                routes!(versions::show, versions::delete),
                routes!(versions::content),
                routes!(versions::default_content),
                routes!(versions::verify),
            ],
        ),
        group(
            "grants",
            [routes!(grants::list), routes!(grants::show, grants::put, grants::revoke), routes!(grants::release)],
        ),
        group("findings", [routes!(findings::list), routes!(findings::raw_run)]),
        group("exposure", [routes!(exposure::list)]),
        group(
            "assessments",
            [
                routes!(assessments::create, assessments::list),
                routes!(assessments::show, assessments::delete),
                routes!(assessments::resume),
                routes!(assessments::page),
            ],
        ),
        group("secrets", [routes!(secrets::list), routes!(secrets::put, secrets::delete)]),
        group("effects", [routes!(effects::of_skill)]),
        group("approvals", [routes!(effects::list), routes!(effects::show, effects::decide)]),
        group("signers", [routes!(signers::list), routes!(signers::put, signers::delete)]),
        group("gate", [routes!(gate::show, gate::put)]),
        group("policies", [routes!(policies::list), routes!(policies::show, policies::put)]),
        group("webhooks", [routes!(webhooks::create, webhooks::list), routes!(webhooks::delete)]),
        group(
            "files",
            [routes!(files::create, files::list), routes!(files::show, files::delete), routes!(files::content)],
        ),
        group(
            "tasks",
            [
                routes!(tasks::create, tasks::list),
                routes!(tasks::show, tasks::delete),
                routes!(tasks::events),
                routes!(tasks::cancel),
            ],
        ),
        group("usage", [routes!(usage::report)]),
    ];
    groups.into_iter().fold(Routes::default(), Routes::merge)
}
