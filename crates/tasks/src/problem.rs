//! What a caller is told when something goes wrong, whether in a refusal or in a failed task.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillkeep_guard::PolicyError;
use skillkeep_package::{BadCaseFile, InvalidCase, PackageError};
use skillkeep_sandbox::SandboxError;
use skillkeep_store::{Refusal, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    UnsupportedParameter,
    InvalidCase,
    InvalidPath,
    InvalidPackage,
    InvalidPolicy,
    TooLarge,
    NameTaken,
    IdempotencyKeyReused,
    ModelNotConfigured,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    ExtractionRefused,
    GrantHeld,
    EffectDenied,
    AlreadyDecided,
    BudgetExhausted,
    RateLimited,
    RunLimitReached,
    SkillFailed,
    ModelFailed,
    SandboxFailed,
    InternalError,
    Unavailable,
    Cancelled,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub param: Option<String>,
    pub retry_after_seconds: Option<u64>,
}

pub type Result<T> = std::result::Result<T, Problem>;

impl Code {
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { code: self, message: message.into(), param: None, retry_after_seconds: None }
    }

    /// Whose fault it is.
    fn error_type(self) -> &'static str {
        match self {
            Self::Unauthorized => "authentication_error",
            Self::Forbidden | Self::ExtractionRefused | Self::GrantHeld | Self::EffectDenied => "permission_error",
            Self::BudgetExhausted => "insufficient_quota",
            Self::RateLimited => "rate_limit_error",
            Self::SkillFailed => "skill_error",
            Self::ModelFailed | Self::SandboxFailed | Self::InternalError | Self::Unavailable => "server_error",
            _ => "invalid_request_error",
        }
    }
}

impl Problem {
    pub fn at(self, param: impl Into<String>) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    pub(crate) fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    /// The same for what does not exist and for what is another tenant's.
    pub fn not_found(what: &str) -> Self {
        Code::NotFound.because(format!("There is no such {what}."))
    }

    pub(crate) fn model_failed() -> Self {
        Code::ModelFailed.because("The model provider failed. Nothing was billed. Try again later.")
    }

    pub fn interrupted() -> Self {
        Code::Unavailable.because("The gateway is restarting. The task goes on: ask for it again.")
    }

    /// The cause goes to the log, so it must hold no hidden content.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        Code::InternalError.because("The gateway failed. Nothing was billed. Try again, or tell its operator.")
    }

    pub fn to_json(&self) -> Value {
        json!(ErrorView {
            message: &self.message,
            kind: self.code.error_type(),
            param: self.param.as_deref(),
            code: self.code
        })
    }
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Error)]
pub struct ErrorView<'a> {
    message: &'a str,
    #[serde(rename = "type")]
    kind: &'static str,
    param: Option<&'a str>,
    #[schema(value_type = String, examples("budget_exhausted"))]
    code: Code,
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        metrics::counter!("skillkeep_store_errors_total").increment(1);
        if !error.is_passing() {
            return Self::internal(error);
        }
        tracing::error!(cause = %error, "the store is unavailable");
        let advice = "Try again soon. With an Idempotency-Key, that cannot make a second task.";
        Code::Unavailable
            .because(format!("The gateway cannot reach its store, or that is full. {advice}"))
            .retry_after(1)
    }
}

/// For a problem that was logged already, and must pass through a run. It keeps only whether it is an outage.
pub(crate) fn as_store_error(problem: &Problem) -> StoreError {
    if problem.code == Code::Unavailable { StoreError::NotCommitted } else { StoreError::Damaged }
}

/// From JSON that the gateway wrote itself.
impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        StoreError::from(error).into()
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::internal("a job stopped before its end")
    }
}

impl From<PackageError> for Problem {
    fn from(error: PackageError) -> Self {
        match error {
            PackageError::TooLarge(message) => Code::TooLarge.because(message).at("files"),
            PackageError::Invalid(message) => Code::InvalidPackage.because(message).at("files"),
        }
    }
}

impl From<InvalidCase> for Problem {
    fn from(invalid: InvalidCase) -> Self {
        Code::InvalidCase.because(invalid.to_string()).at(invalid.param())
    }
}

impl From<BadCaseFile> for Problem {
    fn from(error: BadCaseFile) -> Self {
        let code = if matches!(error, BadCaseFile::TooLarge(_)) { Code::TooLarge } else { Code::InvalidCase };
        code.because(format!("The file of cases cannot be used. {error}")).at("cases_file")
    }
}

impl From<PolicyError> for Problem {
    fn from(error: PolicyError) -> Self {
        Code::InvalidPolicy.because(error.to_string())
    }
}

impl From<SandboxError> for Problem {
    fn from(error: SandboxError) -> Self {
        tracing::error!(%error, "a sandbox failed");
        Code::SandboxFailed
            .because("The sandbox failed. Nothing was billed. Try again, or tell the gateway's operator.")
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoGrant => Self::not_found("skill").at("skill"),
            Refusal::Held => Code::GrantHeld.because("Your access to this skill is held for its vendor's review."),
            Refusal::TasksSpent => Code::BudgetExhausted.because("Your budget of tasks for this skill is spent."),
            Refusal::DecisionsSpent => {
                Code::BudgetExhausted.because("Your budget of decisions for this skill does not cover these cases.")
            }
            Refusal::BitsSpent => {
                Code::BudgetExhausted.because("Your budget of bits for this skill does not cover these cases' results.")
            }
            Refusal::QueueFull => Code::RateLimited
                .because("You have as many tasks queued as you may. Wait for some to end.")
                .retry_after(5),
            Refusal::AuditOutdated => Self::internal("cases were not audited again"),
        }
    }
}
