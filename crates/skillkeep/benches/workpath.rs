//! The exposure meter against an independent clone, and what the auditor costs a running gateway.
//! The first argument is a Python that has scikit-learn.
#![allow(clippy::unwrap_used)]

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillkeep_testkit::{Attack, Client, RuleSkill, TestApp, Traffic};

const CUSTOMERS: u64 = 5;
const EARLIER_CASES: usize = 100_000;
const ROUNDS: usize = 20;
const CALLS_IN_A_ROUND: usize = 10;

async fn decide(client: &Client, skill: RuleSkill, cases: &[Value]) -> Value {
    client.post("tasks", skill.request(cases)).await.completed()["output"]["results"].take()
}

async fn metered(app: &TestApp, skill: RuleSkill, customer: &Client) -> f64 {
    loop {
        let readings = app.vendor.list(&format!("skills/{}/exposure", skill.names().0)).await;
        if let Some(reading) = readings.iter().find(|it| it["tenant_id"] == customer.id.as_str()) {
            return reading["kappa"].as_f64().unwrap();
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn cloned(data: &Value) -> f64 {
    let mut clone = Command::new(std::env::args().nth(1).unwrap())
        .arg("benches/clone.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    clone.stdin.take().unwrap().write_all(data.to_string().as_bytes()).unwrap();
    String::from_utf8(clone.wait_with_output().unwrap().stdout).unwrap().trim().parse().unwrap()
}

async fn meter_against_clone(skill: RuleSkill) {
    let (app, files) = (TestApp::start().await, skill.files());
    let name = app.host(&files, "output").await;
    let reference = files.0.iter().find(|(path, _)| path.starts_with("reference")).unwrap().1;
    let reference = Vec::from_iter(serde_json::Deserializer::from_slice(reference).into_iter().map(Result::unwrap));
    let unseen = json!([reference, decide(&app.vendor, skill, &reference).await]);
    for (kind, count) in [("typical", 32), ("typical", 256), ("typical", 2_000), ("sweeping", 256)] {
        let mut pairs = Vec::new();
        for seed in 1_000..1_000 + CUSTOMERS {
            let customer = app.vendor.enrol(&format!("{kind}-{count}-{seed}"), "customer").await;
            app.vendor.put(&format!("skills/{name}/grants/{}", customer.id), json!({"tier": "output"})).await.ok();
            let mut traffic = Traffic::new(skill, seed);
            let cases =
                if kind == "typical" { traffic.typical(count) } else { traffic.attack(Attack::Sweep, false, count) };
            let known = json!([cases, decide(&customer, skill, &cases).await]);
            pairs.push((metered(&app, skill, &customer).await, cloned(&json!({"known": known, "unseen": unseen}))));
        }
        let mean = |pick: fn(&(f64, f64)) -> f64| pairs.iter().map(pick).sum::<f64>() / pairs.len() as f64;
        let gaps = || pairs.iter().map(|(meter, clone)| (meter - clone).abs());
        println!(
            "{:<13}{count:>5} {kind:<9} meter {:.2}   clone {:.2}   largest gap {:.3}   within 0.1: {} of {CUSTOMERS}",
            skill.names().0,
            mean(|pair| pair.0),
            mean(|pair| pair.1),
            gaps().fold(0.0, f64::max),
            gaps().filter(|gap| *gap <= 0.1).count()
        );
    }
}

async fn auditor_in_a_gateway() {
    let (mut app, skill) = (TestApp::start().await, RuleSkill::Loans);
    let (name, mut traffic) = (app.host(&skill.files(), "output").await, Traffic::new(skill, 1_000));
    let limits = json!({"tasks": null, "decisions": null, "per_minute": null});
    let terms = |what_if: bool| json!({"tier": "output", "policy": "strict", "limits": limits, "what_if": what_if});
    app.grant(&name, terms(false)).await;
    for sent in (5_000..=EARLIER_CASES).step_by(5_000) {
        decide(&app.customer, skill, &traffic.typical(5_000)).await;
        if sent % 25_000 == 0 {
            println!("After {sent} cases the server holds {:.0} MiB", app.gateway.resident_mib());
        }
    }
    for cases_in_a_call in [1, 100] {
        let mut times = [Vec::new(), Vec::new()];
        // In turns, as the meter works in the background all along.
        for is_exempt in [false, true].repeat(ROUNDS) {
            app.grant(&name, terms(is_exempt)).await;
            for _ in 0..CALLS_IN_A_ROUND {
                let (cases, start) = (traffic.typical(cases_in_a_call), Instant::now());
                decide(&app.customer, skill, &cases).await;
                times[usize::from(is_exempt)].push(start.elapsed());
            }
        }
        let [audited, exempt] =
            times.map(|mut it| it.select_nth_unstable(ROUNDS * CALLS_IN_A_ROUND / 2).1.as_secs_f64() * 1e3);
        let added = (audited - exempt) / cases_in_a_call as f64;
        println!("Calls of {cases_in_a_call}: {audited:.1} ms audited, {exempt:.1} ms exempt, {added:.2} ms a case");
    }
    app.grant(&name, terms(false)).await;
    for (answered, case) in traffic.attack(Attack::Sweep, false, 24).into_iter().enumerate() {
        app.restart("KILL").await;
        let start = Instant::now();
        if app.customer.post("tasks", skill.request(&[case])).await.status == 403 {
            let took = start.elapsed().as_millis();
            return println!(
                "With a crash before each call, a sweep is held after {answered}; that call took {took} ms"
            );
        }
    }
    println!("With a crash before each call, a sweep is NOT held");
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for skill in RuleSkill::ALL {
        meter_against_clone(skill).await;
    }
    auditor_in_a_gateway().await;
}
