//! The keys of a tenant that the visitor made.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::json;
use skillkeep_store::Tenant;

use crate::body::Path;
use crate::console::form::{Posted, back_to, body, field, select};
use crate::console::layout::REVOKED;
use crate::console::parts::{copyable, heading, pager, panel, table, time};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::Paging;
use crate::routes::keys;

const LIFETIMES: [(&str, &str); 4] = [("", "Never"), ("30", "In 30 days"), ("90", "In 90 days"), ("365", "In a year")];

pub(super) async fn listing(visit: &Visit, tenant: &Tenant, paging: Paging) -> Result<Markup> {
    let (list, action) = (
        keys::list(visit.state(), visit.who(), Path(tenant.id.clone()), paging).await?.0,
        format!("/console/keys/{}", tenant.id),
    );
    let rows = list.data.iter().map(|key| {
        let revoke =
            visit.button(&action, &[("revoke", &key.id)], "Revoke", Some("Stop this key from working, at once?"));
        [html! { code { (key.id) } }, time(key.created_at), key.expires_at.map_or(html! { "Never" }, time), revoke]
    });
    let content = html! {
        @if list.data.is_empty() {
            p.quiet { "They have no key yet. Issue one, and send it to them with this console's address." }
        } @else {
            (table(&["Key", "Issued", "Expires", ""], rows))
            (pager(&list, ""))
        }
        // Its reply is a page, so the script does not send it.
        form method="post" action=(action) enctype="multipart/form-data" {
            input type="hidden" name="token" value=(visit.token);
            div.fields { (field("A new key expires", "", select("days", "", LIFETIMES))) }
            button.primary { "Issue a key" }
        }
    };
    Ok(panel("Keys", content))
}

pub(crate) async fn change(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Response> {
    let back = format!("/console/{}/{id}", if visit.is_vendor() { "customers" } else { "tenants" });
    if let Some(key_id) = fields.given("revoke") {
        let revoked = keys::revoke(visit.state(), visit.who(), Path((id, key_id))).await;
        return revoked.map(|_| back_to(&back, REVOKED).into_response());
    }
    let expires_at =
        fields.text("days").parse::<u16>().ok().map(|days| visit.store().now() + i64::from(days) * 24 * 60 * 60);
    let key = keys::create(visit.state(), visit.who(), Path(id), body(json!({"expires_at": expires_at}))?).await?.0;
    let content = html! {
        (heading("The new key", "Copy it now. It is never shown again.", html! {}))
        section.panel {
            (copyable(key.key.as_deref().unwrap_or_default())) p { a.button href=(back) data-on-reload { "Done" } }
        }
    };
    Ok(visit.page("The new key", content).into_response())
}
