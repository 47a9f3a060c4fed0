//! A vendor's audit log. Customers get no such page: their own would count a run's calls, which their tier may hide.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use skillkeep_store::ChainReport;

use super::names;
use crate::body::Query;
use crate::console::form::Posted;
use crate::console::parts::{count, counted, heading, label, link, plain, table, time};
use crate::console::session::Visiting;
use crate::error::Result;
use crate::list::EVERYTHING;

const PAGE_SIZE: i64 = 30;
/// A longer chain takes too long to verify for every view.
const VERIFIED_AT_EACH_VIEW: i64 = 1_000;

#[derive(Deserialize)]
pub(crate) struct Place {
    below: Option<i64>,
}

pub(crate) async fn verify(Extension(visit): Visiting, _: Posted) -> Result<Redirect> {
    visit.store().renew_verification(visit.caller.name()).await?;
    Ok(Redirect::to("/console/audit"))
}

pub(crate) async fn show(Extension(visit): Visiting, Query(place): Query<Place>) -> Result<Markup> {
    let (store, id) = (visit.store(), visit.caller.name());
    let length = store.audit_records(id, i64::MAX, 1).await?.first().map_or(0, |record| record.number);
    if length <= VERIFIED_AT_EACH_VIEW {
        store.renew_verification(id).await?;
    }
    let verified = store.latest_verification(id).await?;
    let records = store.audit_records(id, place.below.unwrap_or(i64::MAX), PAGE_SIZE).await?;
    // An altered record may not be JSON.
    let details = Vec::from_iter(records.iter().map(|it| serde_json::from_str(&it.detail).unwrap_or(Value::Null)));
    let mut names =
        names(&visit, details.iter().flat_map(|it| [&it["tenant_id"], &it["by"]]).filter_map(Value::as_str).collect())
            .await?;
    names.extend(store.skills(Some(id), &EVERYTHING).await?.into_iter().map(|skill| (skill.id, skill.name)));
    let rows = records.iter().zip(&details).map(|(record, detail)| {
        let fields =
            detail.as_object().into_iter().flatten().filter(|(name, value)| *name != "digest" && !value.is_null());
        let fields = html! { @for (name, value) in fields {
            @let value = plain(value);
            span.term { @if name == "finding_id" { (link("findings", &value, "Open")) } @else {
                span.quiet {
                    (name.trim_end_matches("_id").replace('_', " "))
                } " " bdi { (names.get(&value).unwrap_or(&value)) }
            }} " "
        }};
        [
            html! { (record.number) },
            time(record.created_at),
            html! { span.unbroken { (label(&record.action)) } },
            fields,
        ]
    });
    let content = html! {
        (heading("Audit log", "Each record's keyed hash covers the one before, so none can be changed or removed \
         unseen.", visit.button("/console/audit", &[], "Verify now", None)))
        @match verified {
            Some((ChainReport { broken_at: Some(number), .. }, at)) => p.banner.bad role="alert" {
                strong { "Broken. " } "Record " (count(number)) " is missing or altered, as of " (time(at))
                ". Tell the gateway's operator."
            },
            Some((ChainReport { records, .. }, at)) => p.banner.good {
                strong { "Verified. " } (counted(records, "record")) " checked at " (time(at)) "."
                @if length > records { " Not checked yet: " (counted(length - records, "newer record")) "." }
            },
            None => p.banner.warning {
                strong { "Not verified yet. " } "It has " (counted(length, "record"))
                ", too many to check at each view."
            },
        }
        section.panel {
            (table(&["No.", "When", "Action", "Details"], rows))
            @if let Some(last) = records.last().filter(|it| it.number > 1) {
                p.more { a.button href={ "?below=" (last.number) } { "Older" } }
            }
        }
    };
    Ok(visit.page("Audit log", content))
}
