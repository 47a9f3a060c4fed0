//! The one place where a problem becomes a response.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use skillkeep_tasks::{Code, Problem};

pub(crate) struct ApiError(pub Problem);

pub(crate) type Result<T> = std::result::Result<T, ApiError>;
pub(crate) type Reply<T> = Result<Json<T>>;

impl<T: Into<Problem>> From<T> for ApiError {
    fn from(problem: T) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            Code::InvalidRequest
            | Code::UnsupportedParameter
            | Code::InvalidCase
            | Code::InvalidPath
            | Code::InvalidPackage
            | Code::InvalidPolicy
            | Code::IdempotencyKeyReused
            | Code::ModelNotConfigured
            | Code::RunLimitReached => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::BudgetExhausted => StatusCode::PAYMENT_REQUIRED,
            Code::Forbidden | Code::ExtractionRefused | Code::GrantHeld | Code::EffectDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::NameTaken | Code::Cancelled | Code::AlreadyDecided => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Code::SkillFailed | Code::ModelFailed | Code::SandboxFailed | Code::InternalError => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        let mut response = (status, Json(json!({"error": self.0.to_json()}))).into_response();
        let headers = response.headers_mut();
        headers.extend(self.0.retry_after_seconds.map(|seconds| (RETRY_AFTER, HeaderValue::from(seconds))));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // OpenAI's SDKs would send these twice more, though the gateway has retried the model already.
        if status == StatusCode::CONFLICT || matches!(self.0.code, Code::SkillFailed | Code::ModelFailed) {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        // For the console, which shows it as a page.
        response.extensions_mut().insert(self.0);
        response
    }
}

pub(crate) fn invalid(param: &str, message: impl Into<String>) -> ApiError {
    Code::InvalidRequest.because(message).at(param).into()
}
