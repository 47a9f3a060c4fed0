//! `skillkeep skill check`

use std::path::Path;

use serde::Serialize;
use skillkeep_package::{Exposure, Package, Shielding, Upload};
use skillkeep_sandbox::Sandbox;

use crate::settings::SandboxArgs;

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    name: Option<String>,
    description: Option<String>,
    exposure: Option<&'static str>,
    files: Vec<String>,
    operations: Vec<OperationReport>,
    actions: Vec<ActionReport>,
    /// Whose valid signature it has. Only a gateway knows whether they are trusted.
    signer: Option<String>,
    /// `None` for a sealed skill, which has no need of it.
    shielded: Option<Shielding>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct OperationReport {
    name: String,
    /// The most that one result can carry. `None` if there is no bound.
    bits: Option<f64>,
}

#[derive(Serialize)]
struct ActionReport {
    name: String,
    capability: &'static str,
    host: String,
}

pub(crate) async fn run(path: &Path, json: bool, sandbox: SandboxArgs) -> bool {
    let mut report = match Upload::from_path(path).and_then(|upload| Package::read(&upload)) {
        Ok(package) => inspect(package, sandbox).await,
        Err(error) => Report { errors: vec![error.to_string()], ..Report::default() },
    };
    report.ok = report.errors.is_empty();
    if json {
        println!("{:#}", serde_json::json!(report));
    } else {
        print(&report);
    }
    report.ok
}

async fn inspect(package: Package, sandbox: SandboxArgs) -> Report {
    let (mut warnings, mut errors) = (package.warnings(), Vec::new());
    match Sandbox::start(sandbox.settings(None)).await {
        Ok(sandbox) => match sandbox.check(&package).await {
            Ok(fitness) => warnings.extend(fitness.warnings),
            Err(error) => errors.push(error.to_string()),
        },
        Err(error) => {
            let reason = error.to_string();
            let reason = reason.lines().next().unwrap_or_default();
            warnings.push(format!("Imports and programs were not checked, but will be at upload. Here, {reason}."));
        }
    }
    let signer =
        skillkeep_trust::verify(&package).map_err(|reason| errors.push(reason)).ok().flatten().map(|it| it.signer);
    let actions = Vec::from_iter(package.actions.iter().map(|it| ActionReport {
        name: it.name.clone(),
        capability: it.capability.as_str(),
        host: it.host.clone(),
    }));
    let shielded = (package.exposure != Exposure::Sealed).then(|| package.shielding());
    let Package { card, exposure, files, operations, .. } = package;
    let operations = operations.into_iter().map(|it| OperationReport { bits: it.bits(), name: it.name }).collect();
    let (name, description, exposure) = (Some(card.name), Some(card.description), Some(exposure.as_str()));
    Report {
        ok: false,
        name,
        description,
        exposure,
        files: files.into_keys().collect(),
        operations,
        actions,
        signer,
        shielded,
        warnings,
        errors,
    }
}

fn print(report: &Report) {
    if let (Some(name), Some(exposure)) = (&report.name, report.exposure) {
        println!("name: {name}\nexposure: {exposure}\nfiles: {}", report.files.len());
    }
    for OperationReport { name, bits } in &report.operations {
        let bound =
            bits.map_or("no bound on what a result carries".into(), |bits| format!("at most {bits} bits a result"));
        println!("operation: {name}, {bound}");
    }
    for ActionReport { name, capability, host } in &report.actions {
        println!("action: {name}, {capability}, on {host}");
    }
    report.signer.iter().for_each(|signer| println!("signed by: {signer}"));
    if let Some(Shielding { works, obstacles, repeated_constants }) = &report.shielded {
        println!("shielded: it would {}", if *works { "work" } else { "not work" });
        let reasons = obstacles.iter().chain(repeated_constants).filter(|reason| !report.warnings.contains(reason));
        reasons.for_each(|reason| println!("  {reason}"));
    }
    report.warnings.iter().for_each(|warning| println!("warning: {warning}"));
    report.errors.iter().for_each(|error| println!("error: {error}"));
    println!("{}", if report.ok { "It can be hosted." } else { "It cannot be hosted." });
}
