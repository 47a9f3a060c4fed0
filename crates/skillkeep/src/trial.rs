//! `skillkeep skill try`: one run on a private gateway, as it was and as each tier would get it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use comfy_table::{ContentArrangement, Table, presets};
use serde_json::{Value, json};
use skillkeep_guard::Policy;
use skillkeep_package::Package;
use skillkeep_trust::Standing;

use crate::client::Client;
use crate::exit::Exit;
use crate::guard::read_policy;
use crate::output::{Output, cell, inert, items, remark, text};
use crate::private::{ANY_PORT, with_gateway};
use crate::remote::submission::TaskArgs;
use crate::remote::{policies, progress, results, skills};
use crate::serve::Purpose;
use crate::settings::GatewayArgs;

const SAMPLE_CASES: usize = 3;
const SHOWN_CHARS: usize = 600;
const DEFAULT_WIDTH: u16 = 120;

#[derive(Args)]
pub(crate) struct TryArgs {
    /// The skill's folder or archive. With no task, a few of its reference cases are run
    path: PathBuf,
    #[command(flatten)]
    task: TaskArgs,
    /// A shipped policy's name, or a TOML file
    #[arg(long, default_value = Policy::DEFAULT)]
    policy: String,
    /// Print the run, each tier's task and the findings in full, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: GatewayArgs,
}

pub(crate) async fn run(TryArgs { path, mut task, mut policy, json, mut gateway }: TryArgs) -> Result<Exit> {
    gateway.listen = ANY_PORT.to_owned();
    let work = async |operator: Client| {
        let (_, vendor) = operator.enrol("vendor", "vendor").await?;
        let (customer_id, customer) = vendor.enrol("customer", "customer").await?;
        if Policy::shipped(&policy).is_none() {
            read_policy(&policy)?;
            policy = text(&policies::put(&vendor, "trial", policy.as_ref()).await?["name"]).to_owned();
        }
        let (package, version) = skills::push(&vendor, &path, true).await?;
        let skill = text(&version["skill_id"]);
        operator.put(&["gate"], json!({"standing": Standing::for_all_of(skill, &package)})).await?;
        // Each tier is a projection of the next, so one run shows all three.
        vendor
            .put(&["skills", skill, "grants", &customer_id], json!({"tier": "differential", "policy": policy}))
            .await?;
        fill_in(&mut task, &package)?;
        let accepted = task.submit(&customer, skill, json!({})).await?;
        let ended = progress::follow(&customer, text(&accepted["id"]), !json).await?;
        // A task that the gateway itself failed has no record.
        let run = vendor.get(&["skills", skill, "tasks", text(&ended["id"])]).await.unwrap_or_default();
        let findings = vendor.list(&["skills", skill, "findings"]).await?;
        let mut effects = vendor.list(&["skills", skill, "effects"]).await?;
        effects.reverse();
        let report = json!({
            "request": run["request"], "raw": run["raw"], "output": at_tier(&ended, "output"), "trace": at_tier(&ended, "trace"),
            "differential": ended, "findings": findings, "effects": effects,
        });
        Output { is_json: json }.either(&report, &side_by_side(&report))?;
        Ok(Exit::of_task(&ended))
    };
    Ok(with_gateway(gateway, Purpose::Trial, work).await?.unwrap_or(Exit::Failed))
}

fn fill_in(task: &mut TaskArgs, package: &Package) -> Result<()> {
    if let Some(name) = &task.operation {
        package.operation(name).with_context(|| format!("the skill has no operation named {name:?}"))?;
    }
    if task.input.is_none() && task.case.is_empty() && task.cases.is_none() {
        let mut operations =
            package.operations.iter().filter(|it| task.operation.as_ref().is_none_or(|name| *name == it.name));
        let operation = operations.find(|it| !it.reference_cases.is_empty());
        let operation =
            operation.context("there are no reference cases to run. Give the task in words, or --case, or --cases")?;
        task.case = operation.reference_cases.iter().take(SAMPLE_CASES).cloned().collect();
        task.case.iter().for_each(|case| remark(&format!("case: {case}")));
        task.operation = Some(operation.name.clone());
    }
    Ok(())
}

fn at_tier(differential: &Value, tier: &str) -> Value {
    let mut task = differential.as_object().cloned().unwrap_or_default();
    task.retain(|field, _| field != "twin" && field != "stack" && (tier == "trace" || field != "trace"));
    let notices = items(&differential["notices"]).iter().filter(|it| tier == "trace" || it["code"] != "trace_redacted");
    task.extend([("notices".to_owned(), notices.cloned().collect()), ("tier".to_owned(), tier.into())]);
    task.into()
}

fn side_by_side(report: &Value) -> String {
    let (raw, task) = (&report["raw"], &report["differential"]);
    let files =
        items(&task["output"]["files"]).iter().map(|it| format!("{} ({})", text(&it["name"]), text(&it["state"])));
    let lines = |list: &Value, field: &str| Vec::from_iter(items(list).iter().map(|it| text(&it[field]))).join("\n");
    let twin = format!(
        "{}\n{}{}",
        steps(&task["twin"]["trace"]),
        results::answer(&task["twin"]["output"]),
        text(&task["twin"]["error"]["message"])
    );
    let effect = |it: &Value| format!("{}: {} {}", text(&it["status"]), text(&it["call"]), it["arguments"]);
    let rows = [
        ["every tier: answer", &results::answer(&raw["output"]), &results::answer(&task["output"])].map(str::to_owned),
        [
            "every tier: files".into(),
            Vec::from_iter(items(&raw["output"]["files"]).iter().map(text)).join("\n"),
            Vec::from_iter(files).join("\n"),
        ],
        ["every tier: error", text(&raw["script_errors"]), text(&task["error"]["message"])].map(str::to_owned),
        ["findings, notices".into(), lines(&report["findings"], "detail"), lines(&task["notices"], "message")],
        [
            "effects, on stand-ins".into(),
            Vec::from_iter(items(&report["effects"]).iter().map(effect)).join("\n"),
            String::new(),
        ],
        ["trace tier: steps".into(), steps(&raw["trace"]), steps(&task["trace"])],
        ["differential tier: twin".into(), String::new(), twin],
    ];
    let width = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).unwrap_or(DEFAULT_WIDTH);
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL).set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    table.set_header(["", "The raw run", "What a customer gets"]);
    for row in rows.into_iter().filter(|[_, raw, given]| !(raw.trim().is_empty() && given.trim().is_empty())) {
        table.add_row(row.map(|part| inert(part.trim()).replace('\t', " ")));
    }
    table.to_string()
}

fn steps(trace: &Value) -> String {
    let brief = |value: &Value| match cell(value) {
        whole if whole.chars().count() > SHOWN_CHARS => format!("{whole:.SHOWN_CHARS$}…"),
        whole => whole,
    };
    let step = |it: &Value| format!("{}: {}\n→ {}", text(&it["tool"]), brief(&it["arguments"]), brief(&it["result"]));
    Vec::from_iter(items(trace).iter().map(step)).join("\n\n")
}
