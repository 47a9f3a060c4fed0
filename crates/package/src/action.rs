//! An HTTP call that a manifest declares. Its host is fixed, and arguments fill in only its path, query and body.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_captures, regex_is_match};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::error::{Result, invalid};
use crate::layout::MANIFEST;
use crate::operation::check_name;
use crate::package::{Files, read};
use crate::schema::{Misfit, Schema};
use crate::trust::Capability;

/// What an effect on the state folder has for its action, and for its target.
pub const STATE: &str = "state";
const MAX_ARGUMENT_BYTES: usize = 64 << 10;
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActionSpec {
    #[serde(default)]
    description: String,
    capability: Capability,
    method: Option<String>,
    url: String,
    input: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    stand_in: Value,
}

pub struct Action {
    pub name: String,
    pub description: String,
    pub capability: Capability,
    /// With its port, if it has one.
    pub host: String,
    pub input: Schema,
    /// The body that a stand-in answers with.
    pub stand_in: Value,
    pub method: String,
    /// With its placeholders.
    pub url: String,
    headers: BTreeMap<String, String>,
}

/// It holds secrets, so it cannot be logged.
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    regex!(r"\{([^{}]*)\}").captures_iter(template).map(|found| found.extract::<1>().1[0])
}

/// In one pass, so that a value which looks like a placeholder stays a value.
fn filled(
    template: &str,
    mut value_of: impl FnMut(&str) -> std::result::Result<String, String>,
) -> std::result::Result<String, String> {
    let (mut filled, mut done) = (String::new(), 0);
    for found in regex!(r"\{[^{}]*\}").find_iter(template) {
        filled += &template[done..found.start()];
        filled += &value_of(found.as_str().trim_matches(['{', '}']))?;
        done = found.end();
    }
    Ok(filled + &template[done..])
}

pub fn is_secret_name(name: &str) -> bool {
    regex_is_match!(r"^[A-Za-z0-9_]{1,64}$", name)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Action {
    pub(crate) fn new(name: String, spec: ActionSpec, files: &Files) -> Result<Self> {
        let ActionSpec { description, capability, method, url, input, headers, stand_in } = spec;
        let refuse = |reason: &str| invalid!("{MANIFEST}: the action {name:?} {reason}.");
        check_name(&name)
            .and(if name == STATE { Err("has the name that is kept for the state folder") } else { Ok(()) })
            .map_err(refuse)?;
        if ![Capability::Egress, Capability::Publish, Capability::Pay, Capability::Invoke].contains(&capability) {
            return Err(refuse("needs the capability net.egress, publish, pay or tool.invoke"));
        }
        let method = method.map_or("POST".to_owned(), |method| method.to_uppercase());
        if !["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()) {
            return Err(refuse("needs the method GET, POST, PUT, PATCH or DELETE"));
        }
        let origin = regex_captures!(r"(?i)^(https?://[^/?#{}@\\\s]+)(?:[/?][^#\\\s]*)?$", &url)
            .and_then(|(_, it)| Url::parse(it).ok());
        let origin =
            origin.ok_or_else(|| refuse("needs a `url` such as https://example.com/path/{id}, whose host is fixed"))?;
        let host = origin[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
        let input = Schema::parse(&input, &read(files, &input)?)?;
        if input.document["type"] != "object" || input.has_files() {
            return Err(refuse("needs an input schema with \"type\": \"object\", and no files"));
        }
        let is_secret = |name: &str| name.strip_prefix("secrets.").is_some_and(is_secret_name);
        if let Some(unknown) = placeholders(&url).find(|it| !is_secret(it) && input.properties().get(it).is_none()) {
            return Err(refuse(&format!(
                "has {{{unknown}}} in its url, which is neither an argument nor secrets.NAME"
            )));
        }
        for (header, value) in &headers {
            let is_ours =
                regex_is_match!(r"(?i)^(host|content-length|transfer-encoding|connection|upgrade|te)$", header);
            if is_ours
                || !regex_is_match!(r"^[A-Za-z0-9_-]+$", header)
                || value.contains(char::is_control)
                || !placeholders(value).all(is_secret)
            {
                return Err(refuse(&format!(
                    "cannot set the header {header:?} so. A value is one line, and may hold {{secrets.NAME}}"
                )));
            }
        }
        Ok(Self { name, description, capability, host, input, stand_in, method, url, headers })
    }

    /// The names of the vendor's secrets that it needs.
    pub fn secrets(&self) -> BTreeSet<&str> {
        self.headers
            .values()
            .chain([&self.url])
            .flat_map(|it| placeholders(it))
            .filter_map(|it| it.strip_prefix("secrets."))
            .collect()
    }

    /// The error is for the caller, inside the sandbox.
    pub fn check(&self, arguments: &Value) -> std::result::Result<(), String> {
        if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
            return Err(format!("The arguments are past the limit of {} KiB.", MAX_ARGUMENT_BYTES >> 10));
        }
        let misfit =
            |Misfit { field, reason }| format!("The arguments are not valid: {}.", format!("{field} {reason}").trim());
        self.input.check(arguments).map_err(misfit)?;
        self.request(arguments, |_| Some(String::new())).map(drop)
    }

    /// Arguments that the URL does not name go in the body, or for GET and DELETE in the query.
    pub fn request(
        &self,
        arguments: &Value,
        secret: impl Fn(&str) -> Option<String>,
    ) -> std::result::Result<HttpRequest, String> {
        let mut rest = arguments.as_object().cloned().unwrap_or_default();
        let secret = |name: &str| {
            name.strip_prefix("secrets.").map(|name| secret(name).ok_or(format!("The secret {name} is not set.")))
        };
        let encoded = |text: &str| utf8_percent_encode(text, IN_URL).to_string();
        let url = filled(&self.url, |name| {
            if let Some(secret) = secret(name) {
                return secret.map(|secret| encoded(&secret));
            }
            rest.remove(name);
            // No encoding keeps these from moving up the path.
            let value = arguments.get(name).map(plain).filter(|value| !value.trim_matches('.').is_empty());
            value.map(|value| encoded(&value)).ok_or(format!("The argument {name} is needed, and cannot be only dots."))
        })?;
        let mut url = Url::parse(&url).map_err(|_| "The arguments make no valid address.")?;
        let header = |(name, value): (&String, &String)| {
            Ok((name.clone(), filled(value, |name| secret(name).unwrap_or(Ok(String::new())))?))
        };
        let mut headers = self.headers.iter().map(header).collect::<std::result::Result<Vec<_>, String>>()?;
        let mut body = Vec::new();
        if self.method == "GET" || self.method == "DELETE" {
            // A second value would override the manifest's, on some servers.
            rest.retain(|name, _| url.query_pairs().all(|(fixed, _)| fixed != *name));
            rest.iter().for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, &plain(value)));
        } else {
            body = Value::Object(rest).to_string().into_bytes();
            if headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case("content-type")) {
                headers.push(("content-type".to_owned(), "application/json".to_owned()));
            }
        }
        Ok(HttpRequest { method: self.method.clone(), url: url.into(), headers, body })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::PackageFile;

    fn action(lines: &str) -> Result<Action> {
        let schema = json!({"type": "object", "properties": {"id": {}, "note": {}}}).to_string();
        let files = [("a.json".to_owned(), PackageFile::new(schema.into_bytes(), false))].into();
        Action::new(
            "go".into(),
            toml::from_str(&format!("capability = 'publish'\ninput = 'a.json'\n{lines}")).unwrap(),
            &files,
        )
    }

    #[test]
    fn only_a_fixed_host_and_known_placeholders_are_accepted() {
        for lines in [
            "url = 'https://{id}.example.com/'",
            "url = 'https://example.com{id}'",
            "url = 'https://example.com:{id}/'",
            "url = 'https://user@example.com/'",
            "url = 'file:///etc/{id}'",
            "url = 'https://example.com/{other}'",
            "url = 'https://example.com/'\nmethod = 'CONNECT'",
            "url = 'https://example.com/'\nheaders = { Host = 'inner' }",
            "url = 'https://example.com/'\nheaders = { X-Note = '{note}' }",
        ] {
            assert!(action(lines).is_err(), "{lines}");
        }
        assert_eq!(action("url = 'HTTPS://Example.com:8443?a={id}'").unwrap().host, "example.com:8443");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_argument_stays_one_value_and_never_draws_a_secret(id in r"(\.|/|\\|\?|#|@|%2e|&k=|\{secrets\.KEY\}|\r\n|é|a){1,5}") {
            let action = action("method = 'get'\nurl = 'https://example.com/a/{id}/b?k=1'\nheaders = { X-Key = '{secrets.KEY}' }").unwrap();
            let Ok(request) = action.request(&json!({"id": id, "note": id, "k": 2}), |_| Some("hidden".into())) else {
                prop_assert!(id.trim_matches('.').is_empty());
                return Ok(());
            };
            let url = Url::parse(&request.url).unwrap();
            let parts = url.path_segments().unwrap().map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
            prop_assert_eq!((url.host_str(), Vec::from_iter(parts)), (Some("example.com"), vec!["a".into(), (&id).into(), "b".into()]));
            prop_assert_eq!(Vec::from_iter(url.query_pairs().into_owned()), [("k".into(), "1".into()), ("note".into(), id)]);
            prop_assert_eq!(request.headers, [("X-Key".to_owned(), "hidden".to_owned())]);
        }
    }
}
