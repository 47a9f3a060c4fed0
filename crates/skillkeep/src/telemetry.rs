//! Logs, traces and metrics. They hold ids, counts and codes, and never a skill's or a customer's text.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use clap::{Args, ValueEnum};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use skillkeep_tasks::{Problem, Tasks};
use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::listen;
use crate::settings::given;

const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 900.0];
/// Samples pile up until they are put in their buckets.
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
const SCRAPER_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Default, Args)]
#[command(next_help_heading = "Monitoring")]
pub(crate) struct TelemetryArgs {
    /// Of the log, on standard error
    #[arg(long, env = "SKILLKEEP_LOG_FORMAT", default_value = "text", ignore_case = true)]
    log_format: LogFormat,
    /// error, warn, info, or debug for a line for each request [default: info]
    #[arg(long, env = "SKILLKEEP_LOG_LEVEL")]
    log_level: Option<Level>,
    /// An address to serve Prometheus metrics on, at /metrics. They need no key
    #[arg(long, env = "SKILLKEEP_METRICS_LISTEN")]
    pub metrics_listen: Option<String>,
    /// Send traces to this OTLP/HTTP collector, such as http://127.0.0.1:4318
    #[arg(long, env = "SKILLKEEP_OTLP_URL", hide_env_values = true)]
    otlp_url: Option<String>,
}

/// Dropping it sends the last spans.
pub(crate) struct Telemetry(Option<SdkTracerProvider>);

impl TelemetryArgs {
    /// Call it outside the async runtime.
    pub(crate) fn start(&self) -> Result<Telemetry> {
        let provider = given(self.otlp_url.clone()).map(|url| tracer_provider(&url)).transpose()?;
        let traces = provider.as_ref().map(|it| tracing_opentelemetry::layer().with_tracer(it.tracer("skillkeep")));
        let level = self.log_level.unwrap_or(Level::INFO);
        let log =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr.with_max_level(level)).with_target(false);
        let log = match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => log.json().flatten_event(true).with_current_span(false).boxed(),
        };
        // One filter for all layers: with one for each, sqlx's checks of whether to log made the next event vanish.
        // Other libraries log what they parse, such as a customer's PDF.
        let ours = Targets::new().with_target("skillkeep", level.max(Level::INFO));
        tracing_subscriber::registry().with(log).with(traces).with(ours).init();
        // So do the messages of their panics.
        std::panic::set_hook(Box::new(
            |panic| tracing::error!(place = ?panic.location().map(ToString::to_string), "panic"),
        ));
        Ok(Telemetry(provider))
    }
}

fn tracer_provider(url: &str) -> Result<SdkTracerProvider> {
    let url = format!("{}/v1/traces", url.trim().trim_end_matches('/').trim_end_matches("/v1/traces"));
    reqwest::Url::parse(&url)
        .ok()
        .filter(|url| url.scheme().starts_with("http"))
        .context("SKILLKEEP_OTLP_URL must be an address such as http://127.0.0.1:4318")?;
    let exporter = SpanExporter::builder().with_http().with_endpoint(url).build()?;
    let resource = Resource::builder().with_service_name("skillkeep").build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.as_ref().map(SdkTracerProvider::shutdown);
    }
}

/// Returns its URL.
pub(crate) fn serve_metrics(listener: TcpListener, tasks: &Tasks) -> Result<String> {
    let (recorder, gateway) =
        (PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?, tasks.gateway.clone());
    let (url, upkept) = (format!("http://{}/metrics", listener.local_addr()?), recorder.clone());
    let scrape = async move || {
        // In an outage the other metrics matter most.
        if let Ok(Ok(backlog)) = tokio::time::timeout(Duration::from_secs(2), gateway.store.backlog(0))
            .await
            .map(|it| it.map_err(Problem::from))
        {
            metrics::gauge!("skillkeep_tasks_queued").set(backlog.queued as f64);
            metrics::gauge!("skillkeep_webhook_deliveries_waiting").set(backlog.deliveries as f64);
        }
        ([("content-type", "text/plain; version=0.0.4")], recorder.render())
    };
    let router = Router::new().route("/metrics", get(scrape));
    tokio::spawn(listen::serve(listener, router, SCRAPER_PATIENCE, tasks.gateway.shutdown.clone()));
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_EVERY).await;
            upkept.run_upkeep();
        }
    });
    Ok(url)
}
