//! Forms: reading one that was sent, and writing their parts.

use axum::extract::{FromRequest, Request};
use axum::response::Redirect;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde_json::Value;
use skillkeep_tasks::{Code, Problem};

use super::layout::Done;
use super::session::Visit;
use crate::body::{JsonBody, Part, read_form};
use crate::error::{ApiError, Result};

/// What one task's files may hold.
const MAX_BYTES: u64 = 200 << 20;

pub(super) struct Fields(Vec<Part>);

/// A form that carries its session's token.
pub(super) struct Posted(pub Fields);

impl Fields {
    pub(super) async fn read(request: Request, limit: u64) -> Result<Self> {
        read_form(request, limit).await.map(Self)
    }

    /// Empty if it is absent.
    pub(super) fn text(&self, name: &str) -> String {
        self.as_typed(name).trim().to_owned()
    }

    /// Browsers send every line's end as CRLF.
    pub(super) fn as_typed(&self, name: &str) -> String {
        let part = self.0.iter().find(|part| part.field == name && part.file_name.is_none());
        part.map(|part| String::from_utf8_lossy(&part.content).replace("\r\n", "\n")).unwrap_or_default()
    }

    pub(super) fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// A browser sends a part with no name for a field where no file was chosen.
    pub(super) fn files(&self, name: &str) -> Vec<(String, Vec<u8>)> {
        let named =
            |part: &Part| Some((part.file_name.clone().filter(|name| !name.is_empty())?, part.content.to_vec()));
        self.0.iter().filter(|part| part.field == name).filter_map(named).collect()
    }
}

impl<S: Sync> FromRequest<S> for Posted {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let visit =
            request.extensions().get::<Visit>().cloned().ok_or_else(|| Problem::internal("a form has no session"))?;
        let (fields, digest) = (Fields::read(request, MAX_BYTES).await?, |text: &str| {
            visit.store().keyring.digest("token", text.as_bytes())
        });
        // Comparing digests tells nothing of the token, however long it takes.
        if digest(&fields.text("token"))? != digest(&visit.token)? {
            return Err(Code::Forbidden.because("This form is from another sign-in. Load the page again.").into());
        }
        Ok(Self(fields))
    }
}

/// The body of one of the API's requests.
pub(super) fn body<T: DeserializeOwned>(value: Value) -> Result<JsonBody<T>> {
    let invalid = |error: serde_path_to_error::Error<serde_json::Error>| {
        let field = error.path().iter().map(ToString::to_string).rfind(|it| !it.starts_with('[')).unwrap_or_default();
        Code::InvalidRequest.because(format!("Check {field}: {:.300}.", error.inner().to_string())).at(field)
    };
    Ok(JsonBody(serde_path_to_error::deserialize(value).map_err(invalid)?))
}

pub(super) fn back_to(path: &str, done: Done) -> Redirect {
    Redirect::to(&format!("{path}?done={}", done.0))
}

impl Visit {
    /// The script sends it, so that an error leaves it as it was typed, with its files.
    pub(super) fn form(&self, action: &str, content: Markup) -> Markup {
        html! { form method="post" action=(action) enctype="multipart/form-data" data-send {
            input type="hidden" name="token" value=(self.token);
            (content)
            p.problem role="alert" hidden {}
        }}
    }

    /// A form that is one button. With a question, the script asks it first.
    pub(super) fn button(&self, action: &str, fields: &[(&str, &str)], label: &str, question: Option<&str>) -> Markup {
        let content = html! {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button.danger[question.is_some()] data-confirm=[question] { (label) }
        };
        html! { div.action { (self.form(action, content)) } }
    }
}

pub(super) fn field(label: &str, hint: &str, control: Markup) -> Markup {
    html! { label.field { span { (label) } (control) @if !hint.is_empty() { small { (hint) } } } }
}

pub(super) fn text_field(label: &str, name: &str, value: &str, placeholder: &str) -> Markup {
    field(label, "", html! { input name=(name) value=(value) placeholder=(placeholder) autocomplete="off"; })
}

/// Each option is a value and its label. A browser that restored it on going back could take another form's choice.
pub(super) fn select<'a>(name: &str, chosen: &str, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! {
        select name=(name) autocomplete="off" {
            @for (value, label) in options { option value=(value) selected[value == chosen] { (label) } }
        }
    }
}
