//! Lists, paged by `after`, `limit` and `order`, and the reply to a deletion.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use skillkeep_store::Page;
use utoipa::{IntoParams, ToSchema};

use crate::body::Query;
use crate::error::{ApiError, Result, invalid};

const DEFAULT_LIMIT: i64 = 20;
const MAX_LIMIT: i64 = 100;
pub(crate) const EVERYTHING: Page = Page { after: None, limit: i64::MAX, is_ascending: true };

/// Asks the store for one more than was wanted, to learn whether there are more.
pub(crate) struct Paging(pub Page);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct PageQuery {
    /// The last id of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    limit: Option<i64>,
    /// Newest first, unless it is `asc`.
    #[param(inline)]
    order: Option<Order>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Asc,
    Desc,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct List<T> {
    object: &'static str,
    pub data: Vec<T>,
    pub first_id: Option<String>,
    pub last_id: Option<String>,
    pub has_more: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Deleted {
    id: String,
    object: &'static str,
    deleted: bool,
}

pub(crate) fn deleted(id: String, object: &'static str) -> Deleted {
    Deleted { id, object, deleted: true }
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(PageQuery { after, limit, order }) = Query::from_request_parts(parts, state).await?;
        let limit @ 1..=MAX_LIMIT = limit.unwrap_or(DEFAULT_LIMIT) else {
            return Err(invalid("limit", format!("`limit` must be from 1 to {MAX_LIMIT}.")));
        };
        let after = after.filter(|id| !id.is_empty());
        Ok(Self(Page { after, limit: limit + 1, is_ascending: order == Some(Order::Asc) }))
    }
}

impl Paging {
    pub(crate) fn list<T>(&self, items: impl IntoIterator<Item = T>, id: fn(&T) -> &String) -> Json<List<T>> {
        let mut data: Vec<T> = items.into_iter().collect();
        let has_more = data.len() as i64 == self.0.limit;
        data.truncate(data.len() - usize::from(has_more));
        let (first_id, last_id) = (data.first().map(id).cloned(), data.last().map(id).cloned());
        Json(List { object: "list", data, first_id, last_id, has_more })
    }
}
