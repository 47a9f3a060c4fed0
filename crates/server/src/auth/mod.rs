//! Who is calling: by the operator's key, an API key, one of our tokens, or an OIDC provider's.

mod oidc;
pub(crate) mod token;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::Response;
use jsonwebtoken::Algorithm;
pub use oidc::{Oidc, OidcSettings};
use skillkeep_store::{ApiKey, PlainKey, Role, Tenant};
use skillkeep_tasks::Code;

use crate::app::{App, AppState};
use crate::error::Result;

#[derive(Clone)]
pub(crate) enum Caller {
    Operator,
    Tenant(Tenant, Credential),
}

#[derive(Clone)]
pub(crate) enum Credential {
    Key(ApiKey),
    Token,
}

pub(crate) type Authenticated = axum::Extension<Caller>;

impl Caller {
    pub(crate) fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Operator => None,
            Self::Tenant(tenant, _) => Some(tenant),
        }
    }

    pub(crate) fn tenant_id(&self) -> Option<&str> {
        self.tenant().map(|tenant| tenant.id.as_str())
    }

    /// For the audit chain.
    pub(crate) fn name(&self) -> &str {
        self.tenant_id().unwrap_or("operator")
    }

    pub(crate) fn require_tenant(&self) -> Result<&str> {
        Ok(self.tenant_id().ok_or_else(|| Code::Forbidden.because("This needs a tenant's key, not the operator's."))?)
    }

    pub(crate) fn require_operator(&self) -> Result<()> {
        self.tenant_id().map_or(Ok(()), |_| Err(Code::Forbidden.because("Only the operator can do this.").into()))
    }

    pub(crate) fn require_vendor(&self) -> Result<&str> {
        match self {
            Self::Tenant(Tenant { id, role: Role::Vendor, .. }, _) => Ok(id),
            _ => Err(Code::Forbidden.because("Only a vendor can do this.").into()),
        }
    }
}

pub(crate) async fn authenticate(State(app): AppState, mut request: Request, next: Next) -> Result<Response> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
    let bearer =
        header.and_then(|value| value.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (_, secret) =
        bearer.ok_or_else(|| Code::Unauthorized.because("Send the header `Authorization: Bearer KEY`."))?;
    let caller = identify(&app, secret.trim()).await?;
    let caller =
        caller.ok_or_else(|| Code::Unauthorized.because("The key or token is unknown, revoked or expired."))?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub(crate) async fn identify(app: &App, secret: &str) -> Result<Option<Caller>> {
    let store = app.store();
    let digest = store.key_digest(&PlainKey::new(secret))?;
    if digest == app.operator_key_digest {
        return Ok(Some(Caller::Operator));
    }
    let (key, is_token) = match (jsonwebtoken::decode_header(secret), &app.oidc) {
        (Err(_), _) => (store.live_key_by_digest(&digest).await?, false),
        (Ok(header), _) if header.alg == Algorithm::HS256 => (token::key_behind(store, secret).await?, true),
        (Ok(header), Some(oidc)) => {
            return Ok(oidc
                .tenant(store, &header, secret)
                .await?
                .map(|tenant| Caller::Tenant(tenant, Credential::Token)));
        }
        (Ok(_), None) => return Ok(None),
    };
    let Some(key) = key else { return Ok(None) };
    let tenant = store.tenant(&key.tenant_id).await?;
    Ok(tenant.map(|tenant| Caller::Tenant(tenant, if is_token { Credential::Token } else { Credential::Key(key) })))
}
