//! Lists, newest first, paged by `after` and `limit`.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_store::Page;

use crate::body::Query;
use crate::error::{ApiError, Result, invalid};

const DEFAULT_LIMIT: i64 = 20;
const MAX_LIMIT: i64 = 100;

/// Asks the store for one more than was wanted, to learn whether there are more.
pub(crate) struct Paging(pub Page);

#[derive(Deserialize)]
struct PageQuery {
    after: Option<String>,
    limit: Option<i64>,
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(PageQuery { after, limit }) = Query::from_request_parts(parts, state).await?;
        match limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(Self(Page { after: after.filter(|id| !id.is_empty()), limit: limit + 1 })),
            _ => Err(invalid("limit", format!("`limit` must be from 1 to {MAX_LIMIT}."))),
        }
    }
}

impl Paging {
    pub(crate) fn list(&self, items: impl IntoIterator<Item = Value>) -> Json<Value> {
        let mut data: Vec<Value> = items.into_iter().collect();
        let has_more = data.len() as i64 == self.0.limit;
        data.truncate(data.len() - usize::from(has_more));
        let (first_id, last_id) = (data.first().map(|item| &item["id"]), data.last().map(|item| &item["id"]));
        Json(json!({"object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": has_more}))
    }
}
