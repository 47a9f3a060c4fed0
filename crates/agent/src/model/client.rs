//! One model call, with bounded retries. Nothing that a provider says is logged or passed on.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eventsource_stream::Eventsource;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use skillkeep_guard::Writing;
use skillkeep_store::{Currency, Tokens};

use super::speech::{Listener, Speech};
use super::{Allowance, Assembler, Conversation, Reply, anthropic, openai};

const RETRY_WAITS: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];
/// A provider that asks for a longer wait is as good as down.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
/// A small model on a CPU can take minutes over a long prompt.
const SILENCE_LIMIT: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: usize = 64 << 20;
/// For providers that report no usage.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Clone, Copy)]
pub enum Api {
    OpenAi,
    Anthropic,
}

pub struct ModelSettings {
    /// Ends in `/v1`.
    pub url: Url,
    pub name: String,
    pub key: Option<SecretString>,
    pub api: Api,
    pub prices: Option<TokenPrices>,
}

/// What the provider charges for a million tokens.
pub struct TokenPrices {
    pub input: f64,
    pub output: f64,
    pub currency: Currency,
}

#[derive(Clone)]
pub struct Model {
    settings: Arc<ModelSettings>,
    client: Client,
    allowance: Option<Arc<Allowance>>,
}

enum Failure {
    /// Worth another try, after the wait that the provider asked for, if it did.
    Passing(Option<Duration>),
    Lasting,
}

impl Model {
    pub fn new(settings: ModelSettings) -> reqwest::Result<Self> {
        let client = Client::builder()
            // A redirect would send the skill to a host that the card does not name.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(SILENCE_LIMIT)
            .build()?;
        Ok(Self { settings: Arc::new(settings), client, allowance: None })
    }

    /// The same model, whose calls fail once the allowance is spent.
    pub fn within(&self, allowance: Arc<Allowance>) -> Self {
        Self { allowance: Some(allowance), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn provider(&self) -> &str {
        self.settings.url.host_str().unwrap_or_default()
    }

    pub fn currency(&self) -> Option<&Currency> {
        self.settings.prices.as_ref().map(|prices| &prices.currency)
    }

    /// Adds the tokens of every try to `spent`, whether or not a reply comes of them.
    pub(crate) async fn complete(
        &self,
        conversation: &mut Conversation,
        spent: &mut Tokens,
        listener: Listener<'_>,
    ) -> Option<Reply> {
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            let wait = match self.try_once(conversation, spent, listener).await {
                Ok(reply) => return Some(reply),
                Err(Failure::Passing(asked)) => waits.next().map(|wait| asked.unwrap_or(wait)),
                Err(Failure::Lasting) => None,
            };
            match wait {
                Some(wait) if wait <= MAX_RETRY_AFTER => tokio::time::sleep(wait).await,
                // No API tells whether a model takes images, other than by refusing one.
                None if conversation.drop_images() => {}
                _ => return None,
            }
        }
    }

    #[tracing::instrument(name = "model call", skip_all)]
    async fn try_once(
        &self,
        conversation: &Conversation,
        spent: &mut Tokens,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        if self.allowance.as_ref().is_some_and(|allowance| !allowance.admits()) {
            return Err(Failure::Lasting);
        }
        let ModelSettings { url, name, key, api, prices } = &*self.settings;
        let (path, mut body, mut assembler): (_, _, Box<dyn Assembler>) = match api {
            Api::OpenAi => {
                ("chat/completions", openai::request(name, conversation), Box::<openai::Assembly>::default())
            }
            Api::Anthropic => {
                ("messages", anthropic::request(name, conversation), Box::<anthropic::Assembly>::default())
            }
        };
        let mut url = url.clone();
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        if conversation.tools.is_empty() {
            // Some providers refuse an empty list.
            body.as_object_mut().map(|fields| fields.remove("tools"));
        }
        // Taken, or its tree would be kept for as long as the call lasts.
        let body = body.take().to_string();
        let sent_bytes = body.len();
        let mut request = self.client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if let Api::Anthropic = api {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        request = match (api, key) {
            (_, None) => request,
            (Api::OpenAi, Some(key)) => request.bearer_auth(key.expose_secret()),
            (Api::Anthropic, Some(key)) => request.header("x-api-key", key.expose_secret()),
        };
        let response = request.send().await.map_err(|error| {
            tracing::warn!(is_timeout = error.is_timeout(), "the model provider cannot be reached");
            Failure::Passing(None)
        })?;
        let mut speech = Speech::new(listener);
        let is_whole = read(check_status(response)?, &mut *assembler, &mut speech).await.is_some();
        let mut tokens = assembler.tokens();
        let reply = assembler.finish().filter(|_| is_whole);
        speech.end(match &reply {
            Some(reply) if !reply.calls.is_empty() => Writing::Remarked,
            Some(reply) if !reply.is_cut_off => Writing::Answered,
            _ => Writing::BrokeOff,
        });
        if let Some(reply) = reply.as_ref().filter(|_| tokens.input == 0 && tokens.output == 0) {
            let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as i64;
            (tokens.input, tokens.output) = (estimate(sent_bytes), estimate(reply.message.to_string().len()));
        }
        let millionths =
            prices.as_ref().map_or(0.0, |it| tokens.input as f64 * it.input + tokens.output as f64 * it.output);
        tokens.cost = (millionths * 1e3).round() as i64;
        *spent += tokens;
        self.allowance.iter().for_each(|allowance| allowance.spend(tokens));
        reply.ok_or_else(|| {
            tracing::warn!("the model provider's reply was empty or cut short");
            Failure::Passing(None)
        })
    }
}

fn check_status(response: Response) -> Result<Response, Failure> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    tracing::warn!(%status, "the model provider refused a request");
    let passing = [StatusCode::REQUEST_TIMEOUT, StatusCode::CONFLICT, StatusCode::TOO_MANY_REQUESTS];
    if !status.is_server_error() && !passing.contains(&status) {
        return Err(Failure::Lasting);
    }
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    Err(Failure::Passing(asked.and_then(|text| match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    })))
}

/// Goes by the reply's content type, since some providers answer a request for a stream with plain JSON.
async fn read(response: Response, assembler: &mut dyn Assembler, speech: &mut Speech<'_>) -> Option<()> {
    let is_stream =
        response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let mut received = 0;
    let chunks = response.bytes_stream().map(move |chunk| {
        received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        chunk.ok().filter(|_| received <= MAX_REPLY_BYTES).ok_or(())
    });
    if !is_stream {
        let body: Vec<_> = chunks.try_collect().await.ok()?;
        assembler.add_body(serde_json::from_slice(&body.concat()).ok().filter(Value::is_object)?);
        return Some(());
    }
    let mut events = chunks.eventsource();
    while let Some(event) = events.try_next().await.ok()? {
        match serde_json::from_str::<Value>(&event.data) {
            Ok(data) if !data["error"].is_null() => return None,
            Ok(data) if data.is_object() => {
                speech.add(&assembler.text_in(&data));
                assembler.add_event(data);
            }
            _ if event.data == "[DONE]" => {
                assembler.add_event(Value::Null);
                break;
            }
            _ => {}
        }
    }
    Some(())
}
