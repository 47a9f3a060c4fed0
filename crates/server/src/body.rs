//! Reads requests within their limits, and refuses them in the API's own shape.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Multipart, Request};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use skillkeep_tasks::{Code, Problem};

use crate::error::{ApiError, Result};

pub(crate) const MAX_JSON_BYTES: u64 = 8 << 20;
/// Parsing more would hold up an async thread.
const SMALL_JSON_BYTES: usize = 64 << 10;
/// Room for the headers of a form's parts, on top of their content.
const FORM_OVERHEAD_BYTES: u64 = 4 << 20;
const LINGER: Duration = Duration::from_secs(5);

pub(crate) fn too_large(limit: u64) -> ApiError {
    Code::TooLarge.because(format!("The request is past the limit of {} MB.", limit >> 20)).into()
}

fn malformed(message: impl Into<String>) -> ApiError {
    Code::InvalidRequest.because(message).into()
}

/// `None` if the body is past the limit.
async fn read(body: Body, limit: u64) -> Result<Option<Vec<u8>>> {
    let (announced, mut chunks, mut bytes) = (body.size_hint().lower(), body.into_data_stream(), Vec::new());
    while announced.max(bytes.len() as u64) <= limit {
        match chunks.next().await {
            Some(chunk) => bytes.extend_from_slice(
                &chunk.map_err(|_| malformed("The request's body was cut short, or came too slowly."))?,
            ),
            None => return Ok(Some(bytes)),
        }
    }
    // A client that is still sending would get a reset in place of our answer.
    tokio::spawn(tokio::time::timeout(LINGER, chunks.all(async |chunk| chunk.is_ok())));
    Ok(None)
}

pub(crate) async fn read_text(body: Body, limit: u64) -> Result<String> {
    let bytes = read(body, limit).await?.ok_or_else(|| too_large(limit))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(malformed("The body is not UTF-8.")) } else { Ok(text.into_owned()) }
}

/// Any content type will do, since `curl -d` names the wrong one. An empty body is `{}`.
pub(crate) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send + 'static, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let text = read_text(request.into_body(), MAX_JSON_BYTES).await?;
        if text.len() <= SMALL_JSON_BYTES {
            Self::parse(text)
        } else {
            tokio::task::spawn_blocking(|| Self::parse(text)).await?
        }
    }
}

impl<T: DeserializeOwned> JsonBody<T> {
    fn parse(text: String) -> Result<Self> {
        let mut json = serde_json::Deserializer::from_str(if text.is_empty() { "{}" } else { &text });
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let problem = Code::InvalidRequest.because(format!("The body is not valid: {:.500}.", error.to_string()));
            if error.path().iter().next().is_some() { problem.at(error.path().to_string()) } else { problem }
        })?;
        json.end().map_err(|error| malformed(format!("The body is not valid: {error}.")))?;
        Ok(Self(value))
    }
}

pub(crate) struct Part {
    pub field: String,
    pub file_name: Option<String>,
    pub content: Bytes,
}

/// `limit` is on the parts' content.
pub(crate) async fn read_form(request: Request, limit: u64) -> Result<Vec<Part>> {
    let (head, body) = request.into_parts();
    let bytes = read(body, limit + FORM_OVERHEAD_BYTES).await?.ok_or_else(|| too_large(limit))?;
    let mut request = Request::from_parts(head, bytes.into());
    DefaultBodyLimit::disable().apply(&mut request);
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|_| malformed("Send the body as multipart/form-data, as `curl -F` does."))?;
    let broken = |error: MultipartError| malformed(format!("The form is not valid: {}.", error.body_text()));
    let mut parts = Vec::new();
    while let Some(part) = form.next_field().await.map_err(broken)? {
        let (field, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
        parts.push(Part { field, file_name, content: part.bytes().await.map_err(broken)? });
    }
    Ok(parts)
}

pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| Problem::not_found("object"))?.0))
    }
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri).map_err(|error| malformed(error.body_text()))?.0))
    }
}

/// A browser saves this, and never shows it as a page of the gateway.
pub(crate) fn download(name: &str, content: Vec<u8>) -> Response {
    let name =
        utf8_percent_encode(name, &const { NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_') }).to_string();
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_DISPOSITION, &disposition),
    ];
    (headers, content).into_response()
}
