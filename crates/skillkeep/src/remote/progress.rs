//! Follows a task to its end, through lost connections, and shows its progress on standard error.

use std::time::Duration;

use anyhow::{Result, anyhow};
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde_json::Value;

use crate::client::Client;
use crate::exit::Exit;
use crate::output::{cell, remark, text};

/// A second apart: long enough for a gateway to restart.
const MAX_RECONNECTIONS: usize = 30;
const SHOWN_CHARS: usize = 100;

pub(crate) async fn follow(client: &Client, id: &str, is_shown: bool) -> Result<Value> {
    let spinner = if is_shown { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    let spinner = spinner.with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?);
    let spinner = spinner.with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let (mut after, mut failures, mut written) = ("0".to_owned(), 0, String::new());
    loop {
        let error = match client.send(client.request(Method::GET, &["tasks", id, "events"], &[("after", &after)])).await
        {
            Err(error) if Exit::of_error(&error) != Exit::Unavailable => return Err(error),
            Err(error) => error,
            Ok(response) => {
                let mut events = response.bytes_stream().eventsource();
                while let Some(Ok(event)) =
                    events.next().await.filter(|it| it.as_ref().is_ok_and(|it| it.event != "error"))
                {
                    let mut data: Value = serde_json::from_str(&event.data)?;
                    (after, failures) = (event.id, 0);
                    if data["task"].is_object() {
                        return Ok(data["task"].take());
                    } else if data["text"].is_object() {
                        written += text(&data["text"]["delta"]);
                        written.drain(..written.floor_char_boundary(written.len().saturating_sub(SHOWN_CHARS / 2)));
                        spinner.set_message(cell(&written.as_str().into()));
                    } else if !data["step"].is_object() {
                        if is_shown && event.event == "task.awaiting_approval" {
                            spinner.suspend(|| remark("The task waits for an approver."));
                        }
                        spinner.set_message(cell(&event.event.trim_start_matches("task.").into()));
                    } else if is_shown {
                        let (tool, arguments) = (cell(&data["step"]["tool"]), cell(&data["step"]["arguments"]));
                        spinner.suspend(|| remark(&format!("step: {tool} {arguments:.SHOWN_CHARS$}")));
                    }
                }
                anyhow!("its events broke off")
            }
        };
        failures += 1;
        if failures > MAX_RECONNECTIONS {
            return Err(error.context(format!("lost sight of {id}, which goes on. Try `skillkeep task wait {id}`")));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
