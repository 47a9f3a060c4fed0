use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillkeep_package::to_csv;
use skillkeep_store::{Amount, Currency, DailyUsage, Price, UsageQuery};
use skillkeep_tasks::{Problem, find_skill};
use utoipa::{IntoParams, ToSchema};

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{Query, download};
use crate::error::{Result, invalid};

const COLUMNS: [&str; 9] =
    ["period", "tenant_id", "tenant_name", "skill_id", "skill_name", "tasks", "decisions", "amount", "currency"];
const VENDORS_COLUMNS: [&str; 4] = ["input_tokens", "output_tokens", "provider_cost", "provider_currency"];

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct Options {
    /// The first day or month, such as `2026-12-01` or `2026-12`, in UTC. Or Unix seconds.
    pub start: Option<String>,
    /// The last day or month. Unix seconds are the first moment left out.
    pub end: Option<String>,
    #[serde(default)]
    #[param(inline)]
    pub period: Period,
    /// An id, `vendor/name` or a name. A deleted skill will do.
    pub skill: Option<String>,
    /// For a vendor: one customer's name or id.
    pub customer: Option<String>,
    #[serde(default)]
    #[param(inline)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Period {
    Day,
    #[default]
    Month,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Serialize, ToSchema)]
struct UsageReport {
    object: &'static str,
    data: Vec<Usage>,
}

/// What one tenant was billed for one skill in one period and currency.
#[derive(Serialize, ToSchema)]
pub(crate) struct Usage {
    /// Such as `2026-12` or `2026-12-01`.
    pub period: String,
    pub tenant_id: String,
    pub tenant_name: String,
    pub skill_id: String,
    /// `vendor/name`.
    pub skill_name: String,
    pub tasks: i64,
    pub decisions: i64,
    /// At the prices when each task was accepted.
    pub amount: Amount,
    /// Null where there was no price.
    pub currency: Option<Currency>,
    /// For the vendor alone, as is all that follows. It covers twins and tasks that were not billed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<i64>,
    /// If the operator has set the provider's prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_cost: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_currency: Option<Currency>,
}

/// Report usage by period, customer and skill
///
/// A vendor gets that of its skills, and a customer their own.
#[utoipa::path(
    get, path = "/v1/usage",
    params(Options),
    responses((status = 200, content((UsageReport = "application/json"), (String = "text/csv"))))
)]
pub(crate) async fn report(
    State(app): AppState,
    Extension(caller): Authenticated,
    Query(options): Query<Options>,
) -> Result<Response> {
    let data = rows(&app, &caller, &options).await?;
    Ok(match options.format {
        Format::Json => Json(UsageReport { object: "usage_report", data }).into_response(),
        Format::Csv => as_csv(&data, caller.require_vendor().is_ok()),
    })
}

pub(crate) async fn rows(app: &App, caller: &Caller, options: &Options) -> Result<Vec<Usage>> {
    let (own_id, vendor_id) = (caller.require_tenant()?, caller.require_vendor().ok());
    let start = options.start.as_deref().map_or(Ok(0), |text| span("start", text).map(|span| span.0))?;
    let end = options.end.as_deref().map_or(Ok(i64::MAX), |text| span("end", text).map(|span| span.1))?;
    if end <= start {
        return Err(invalid("end", "`end` must be after `start`."));
    }
    let tenant_id = match &options.customer {
        Some(customer) => Some(own_customer(app, own_id, customer).await?),
        None => vendor_id.is_none().then(|| own_id.to_owned()),
    };
    let tenant_id = tenant_id.as_deref();
    let mut days = app.store().usage(UsageQuery { vendor_id, tenant_id, start, end }).await?;
    if let Some(skill) = &options.skill {
        days.retain(|day| is_of_skill(day, skill));
        // A mistyped name must not pass for a bill of nothing.
        if days.is_empty() {
            find_skill(app.store(), own_id, skill).await.map_err(|problem| problem.at("skill"))?;
        }
    }
    // A row with nothing billed would show a customer that a model reviewed their request.
    days.retain(|day| vendor_id.is_some() || day.tasks > 0);
    let provider_currency = app.tasks.gateway.model.as_ref().and_then(|model| model.currency());
    total(days, options.period, vendor_id.map(|_| provider_currency))
}

/// The id of the caller, or of a tenant that it made or has granted a skill to.
async fn own_customer(app: &App, own_id: &str, given: &str) -> Result<String> {
    let store = app.store();
    match store.tenant(given).await?.or(store.tenant_named(given.trim()).await?) {
        Some(it)
            if it.id == own_id
                || it.maker_id.as_deref() == Some(own_id)
                || store.has_granted(own_id, &it.id).await? =>
        {
            Ok(it.id)
        }
        _ => Err(Problem::not_found("customer").at("customer").into()),
    }
}

fn is_of_skill(day: &DailyUsage, skill: &str) -> bool {
    let (vendor, name) = skill.split_once('/').unwrap_or((&day.vendor_name, skill));
    skill == day.skill_id || (name == day.skill_name && vendor.to_lowercase() == day.vendor_name.to_lowercase())
}

/// The first moment of a day or a month, and the first after it.
fn span(param: &str, text: &str) -> Result<(i64, i64)> {
    let seconds = |date: Date| Some(Offset::UTC.to_timestamp(date.into()).ok()?.as_second());
    let between = |first: Date, last: Date| seconds(first).zip(seconds(last.tomorrow().ok()?));
    let day = |text: &str| Date::strptime("%Y-%m-%d", text).or_else(|_| Date::strptime("%Y/%m/%d", text)).ok();
    let span = match (day(text), day(&format!("{text}-01"))) {
        (Some(day), _) => between(day, day),
        (_, Some(first)) => between(first, first.last_of_month()),
        // Fewer digits are more likely a year or a date without hyphens, and more are milliseconds.
        _ => text
            .parse()
            .ok()
            .filter(|moment| *moment == 0 || (9..=10).contains(&text.len()))
            .map(|moment| (moment, moment)),
    };
    // A year of two digits would be read as one in antiquity.
    span.filter(|(start, _)| *start >= 0).ok_or_else(|| {
        invalid(param, format!("`{param}` is a day as 2026-12-31, a month as 2026-12, or Unix seconds."))
    })
}

/// `provider` is `Some` for a vendor, and holds the currency of the provider's prices if they are set.
fn total(days: Vec<DailyUsage>, period: Period, provider: Option<Option<&Currency>>) -> Result<Vec<Usage>> {
    let mut rows = BTreeMap::new();
    for day in days {
        let price: Option<Price> = day.price.as_deref().map(serde_json::from_str).transpose()?;
        let date = jiff::Timestamp::from_second(day.day_start).map_err(Problem::internal)?;
        let period = date.strftime(if matches!(period, Period::Day) { "%Y-%m-%d" } else { "%Y-%m" }).to_string();
        let (skill_name, currency) =
            (format!("{}/{}", day.vendor_name, day.skill_name), price.as_ref().map(|it| it.currency.clone()));
        let key = (period.clone(), day.tenant_name.clone(), skill_name.clone(), day.skill_id.clone(), currency.clone());
        let row = rows.entry(key).or_insert_with(|| Usage {
            period,
            tenant_id: day.tenant_id,
            tenant_name: day.tenant_name,
            skill_id: day.skill_id,
            skill_name,
            tasks: 0,
            decisions: 0,
            amount: Amount::default(),
            currency,
            input_tokens: provider.map(|_| 0),
            output_tokens: provider.map(|_| 0),
            provider_cost: provider.flatten().map(|_| Amount::default()),
            provider_currency: provider.flatten().cloned(),
        });
        row.tasks += day.tasks;
        row.decisions += day.decisions;
        row.amount = row.amount.plus(price.unwrap_or_default().of(day.tasks, day.decisions));
        row.input_tokens = row.input_tokens.map(|tokens| tokens + day.input_tokens);
        row.output_tokens = row.output_tokens.map(|tokens| tokens + day.output_tokens);
        row.provider_cost = row.provider_cost.map(|cost| cost.plus(Amount::from_billionths(day.cost)));
    }
    Ok(rows.into_values().collect())
}

fn as_csv(data: &[Usage], is_vendor: bool) -> Response {
    let columns = Vec::from_iter(COLUMNS.into_iter().chain(VENDORS_COLUMNS.into_iter().filter(|_| is_vendor)));
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    let rows =
        data.iter().map(|usage| json!(usage)).map(|usage| columns.iter().map(|name| cell(&usage[name])).collect());
    let header = columns.iter().map(|name| (*name).to_owned()).collect();
    let mut response = download("usage.csv", to_csv([header].into_iter().chain(rows), b','));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/csv; charset=utf-8"));
    response
}
