use std::collections::HashMap;

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use skillkeep_store::{Role, Tenant};
use skillkeep_tasks::Problem;

use super::{grants, keys};
use crate::body::Path;
use crate::console::form::{Posted, body, field};
use crate::console::parts::{Tone, badge, empty, heading, label, link, pager, panel, table, time};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::{EVERYTHING, Paging};
use crate::routes::tenants;

pub(crate) async fn list(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    let vendor_id = visit.caller.require_vendor()?;
    let list = paging.list(visit.store().customers_of(vendor_id, &paging.0).await?, |it| &it.id).0;
    let mut granted = HashMap::<_, Vec<_>>::new();
    for skill in visit.store().skills(Some(vendor_id), &EVERYTHING).await? {
        for grant in visit.store().grants(&skill.id, &EVERYTHING).await? {
            let tone = if grant.held_at.is_some() { Tone::Bad } else { Tone::Plain };
            let state = grant.held_at.map_or_else(|| label(grant.terms.tier.as_str()), |_| "Held".to_owned());
            let badge = badge(tone, html! { bdi { (skill.name) } " · " (state) });
            granted.entry(grant.tenant_id).or_default().push(badge);
        }
    }
    let rows = list.data.iter().map(|customer| {
        let grants = html! { div.row { @match granted.get(&customer.id) {
            Some(grants) => { @for grant in grants { (grant) } },
            None => span.quiet { "None yet" },
        }}};
        [link("customers", &customer.id, &customer.name), grants, time(customer.created_at)]
    });
    let hint = "For a customer that the operator made, give their id.";
    let add = html! {
        div.fields {
            (field("Name", hint, html! { input name="name" required autocomplete="off"; }))
        } button.primary { "Add" }
    };
    let content = html! {
        (heading("Customers", "Open one to issue keys, and to set tiers, policies and limits.", html! {}))
        section.panel {
            @if list.data.is_empty() {
                (empty("No customers yet", html! { "Add one below. Then grant them a skill, and issue a key." }))
            } @else {
                (table(&["Customer", "Grants", "Added"], rows))
                (pager(&list, ""))
            }
        }
        (panel("Add a customer", visit.form("/console/customers", add)))
    };
    Ok(visit.page("Customers", content))
}

/// One that this vendor could grant a skill to.
async fn find(visit: &Visit, id: &str) -> Result<Option<Tenant>> {
    let is_within_reach = |it: &Tenant| {
        it.role == Role::Customer && it.maker_id.as_deref().is_none_or(|maker| maker == visit.caller.name())
    };
    Ok(visit.store().tenant(id).await?.filter(is_within_reach))
}

pub(crate) async fn create(Extension(visit): Visiting, Posted(fields): Posted) -> Result<Redirect> {
    let name = fields.text("name");
    let id = match find(&visit, &name).await? {
        Some(customer) => customer.id,
        None if name.starts_with("tenant_") => return Err(Problem::not_found("customer").at("name").into()),
        None => {
            tenants::create(visit.state(), visit.who(), body(json!({"name": name, "role": "customer"}))?).await?.0.id
        }
    };
    Ok(Redirect::to(&format!("/console/customers/{id}")))
}

pub(crate) async fn show(Extension(visit): Visiting, Path(id): Path<String>, paging: Paging) -> Result<Markup> {
    let customer = find(&visit, &id).await?.ok_or_else(|| Problem::not_found("customer"))?;
    let content = html! {
        (heading(&customer.name, html! { code { (customer.id) } }, html! {
            a.button href={ "/console/findings?customer=" (customer.id) } { "Their findings" }
        }))
        (grants::panels(&visit, &customer).await?)
        @if customer.maker_id.is_some() {
            (keys::listing(&visit, &customer, paging).await?)
        } @else {
            (panel("Keys", html! { p.quiet { "The operator made this customer, and issues their keys." } }))
        }
    };
    Ok(visit.page(&customer.name, content))
}
