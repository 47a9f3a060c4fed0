//! The operator's pages: tenants, and the gateway's health.

use std::collections::BTreeMap;

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use skillkeep_store::Backlog;
use skillkeep_tasks::{Code, Problem};

use super::{keys, names};
use crate::body::Path;
use crate::console::form::{Posted, body, field, select};
use crate::console::parts::{
    Tone, badge, count, counted, duration, empty, facts, figure, heading, label, link, pager, panel, table, time,
};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::Paging;
use crate::routes::tenants;

const LATEST_TASKS: i64 = 100;

pub(super) async fn tenants(visit: &Visit, paging: Paging) -> Result<Markup> {
    let list = tenants::list(visit.state(), visit.who(), paging).await?.0;
    let makers = names(visit, list.data.iter().filter_map(|it| it.vendor_id.as_deref()).collect()).await?;
    let rows = list.data.iter().map(|it| {
        let maker = it.vendor_id.as_ref().and_then(|id| makers.get(id)).map_or("You", String::as_str);
        [
            link("tenants", &it.id, &it.name),
            html! { (label(it.role.as_str())) },
            html! { bdi { (maker) } },
            time(it.created_at),
        ]
    });
    let add = html! {
        div.fields {
            (field("Name", "", html! { input name="name" required autocomplete="off"; }))
            (field("Role", "", select("role", "", [("vendor", "Vendor"), ("customer", "Customer of several vendors")])))
        }
        button.primary { "Add" }
    };
    let content = html! {
        (heading("Tenants", "Vendors host skills, and add their own customers.", html! {}))
        section.panel {
            @if list.data.is_empty() {
                (empty("No tenants yet", html! {
                    "Add a vendor below, and issue its key. Sign in with that key to upload a skill."
                }))
            } @else {
                (table(&["Tenant", "Role", "Made by", "Added"], rows))
                (pager(&list, ""))
            }
        }
        (panel("Add a tenant", visit.form("/console/tenants", add)))
    };
    Ok(visit.page("Tenants", content))
}

pub(crate) async fn create(Extension(visit): Visiting, Posted(fields): Posted) -> Result<Redirect> {
    let new = body(json!({"name": fields.text("name"), "role": fields.text("role")}))?;
    Ok(Redirect::to(&format!("/console/tenants/{}", tenants::create(visit.state(), visit.who(), new).await?.id)))
}

pub(crate) async fn tenant(Extension(visit): Visiting, Path(id): Path<String>, paging: Paging) -> Result<Markup> {
    let tenant = visit.store().tenant(&id).await?.ok_or_else(|| Problem::not_found("tenant"))?;
    let content = html! {
        (heading(&tenant.name, html! { (label(tenant.role.as_str())) " · " code { (tenant.id) } }, html! {}))
        @match &tenant.maker_id {
            None => (keys::listing(&visit, &tenant, paging).await?),
            Some(maker) => (panel("Keys", html! {
                p.quiet { (link("tenants", maker, "Their vendor")) " issues this customer's keys." }
            })),
        }
    };
    Ok(visit.page(&tenant.name, content))
}

pub(crate) async fn health(Extension(visit): Visiting) -> Result<Markup> {
    let (backlog, is_sandbox_working) =
        tokio::join!(visit.store().backlog(LATEST_TASKS), visit.app.tasks.is_sandbox_working());
    let Backlog { queued, running, deliveries, latest_endings } = backlog?;
    let mut failures = BTreeMap::<&str, usize>::new();
    for error in latest_endings.iter().flatten() {
        let part = match serde_json::from_str::<Problem>(error)?.code {
            Code::ModelFailed => "The model provider",
            Code::SandboxFailed => "The sandbox",
            Code::InternalError => "The gateway itself",
            _ => continue,
        };
        *failures.entry(part).or_default() += 1;
    }
    let (model, kept) = (visit.app.tasks.gateway.model.as_ref(), visit.store().retention);
    let content = html! {
        (heading("Health", concat!("Skillkeep ", env!("CARGO_PKG_VERSION")), html! {}))
        @for (part, number) in &failures {
            p.banner.warning {
                strong {
                    (part) " failed " (number) " of the latest " (counted(latest_endings.len(), "task")) ". "
                } "The gateway's log has the causes."
            }
        }
        div.figures {
            (figure(count(running), "Tasks running"))
            (figure(count(queued), "Tasks queued"))
            (figure(count(deliveries), "Webhook events waiting"))
            (figure(format!("{} of {}", failures.values().sum::<usize>(), latest_endings.len()),
                "Latest tasks that the platform failed"))
        }
        (panel("Parts", facts([
            ("Database", badge(Tone::Good, "Answering")),
            ("Sandbox", if is_sandbox_working { badge(Tone::Good, "Ran a command just now") } else {
                html! {
                    (badge(Tone::Bad, "Failed")) " Run " code { "skillkeep doctor" } " on this machine for the cause."
                }
            }),
            ("Model", match model {
                Some(model) => html! { code { (model.name()) } " at " (model.provider()) },
                None => html! {
                    (badge(Tone::Warning, "None")) " Set " code { "SKILLKEEP_MODEL_URL" } " and "
                    code { "SKILLKEEP_MODEL_NAME" } " to serve tasks in words."
                },
            }),
            ("Kept", html! {
                "Tasks and files " (duration(kept.content)) ". Audited cases " (duration(kept.cases)) "."
            }),
        ])))
    };
    Ok(visit.page("Health", content))
}
