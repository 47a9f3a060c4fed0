//! `skillkeep guard input` and `skillkeep guard output`: the defences alone, on JSON Lines.

use std::io::{BufRead, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_guard::{Detector, Filter, Mode, Policy, Protected, Received, Screening};
use skillkeep_package::{Package, Upload};

/// Other fields, such as a label, are ignored.
#[derive(Deserialize)]
struct Row {
    text: String,
    input: Option<String>,
}

pub(crate) fn input(policy: &str) -> anyhow::Result<()> {
    let (policy, detector) = (read_policy(policy)?, Detector::shared()?);
    for_each_row(|row| {
        let suspicion = detector.read(&row.text, &[]);
        let is_refused = suspicion.screening(&policy) == Screening::Refused && policy.detector.mode == Mode::Enforce;
        json!({"refused": is_refused, "score": suspicion.score()})
    })
}

pub(crate) fn output(skill: &Path, policy: &str) -> anyhow::Result<()> {
    let (policy, package) = (Arc::new(read_policy(policy)?), Package::read(&Upload::from_path(skill)?)?);
    let protected = Protected::index(&Arc::new(package))?.map(Arc::new);
    for_each_row(|row| {
        let sent = row.input.unwrap_or_default();
        let filter = Filter::new(protected.clone(), policy.clone(), None, &[sent.as_bytes()]);
        let text = filter.pass(Some(&Received::default())).text(&row.text);
        json!({"changed": text != row.text, "text": text})
    })
}

pub(crate) fn read_policy(name: &str) -> anyhow::Result<Policy> {
    Policy::parse(&policy_text(name)?).with_context(|| name.to_owned())
}

/// That of a shipped policy, or of a file.
pub(crate) fn policy_text(name: &str) -> anyhow::Result<String> {
    if let Some(text) = Policy::shipped(name) {
        return Ok(text.to_owned());
    }
    let shipped = Policy::SHIPPED.map(|(name, _)| name).join(", ");
    let bytes = std::fs::read(name).with_context(|| format!("{name} is neither a policy file nor one of {shipped}"))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Answers each row before it reads the next, so that another program can talk to it.
fn for_each_row(mut answer: impl FnMut(Row) -> Value) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    for (number, line) in (1..).zip(std::io::stdin().lock().split(b'\n')) {
        let line = line?;
        let line = encoding_rs::UTF_8.decode(&line).0;
        if line.trim().is_empty() {
            continue;
        }
        let row = serde_json::from_str(&line)
            .with_context(|| format!("line {number} is not a UTF-8 JSON object with a \"text\""))?;
        match writeln!(stdout, "{}", answer(row)) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
