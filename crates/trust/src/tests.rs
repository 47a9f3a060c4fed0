//! The gate on a real store, with faults injected between it and the world.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures_util::future::BoxFuture;
use rand::prelude::*;
use serde_json::{Value, json};
use skillkeep_package::{HttpRequest, Level, Package, Upload};
use skillkeep_store::*;
use tempfile::TempDir;

use crate::*;

fn package(manifest: &str, more: &[(&str, &str)]) -> Package {
    let action = |name, capability| {
        format!(
            "[actions.{name}]\ncapability = '{capability}'\nurl = 'https://a.example/{name}/{{id}}'\ninput = 'a.json'\n"
        )
    };
    let manifest = format!("state = true\n{manifest}\n{}{}", action("post", "publish"), action("pay", "pay"));
    let files = [
        ("SKILL.md", "---\nname: a\n---\n"),
        ("a.json", r#"{"type":"object","properties":{"id":{}}}"#),
        ("skillkeep.toml", &manifest),
    ];
    let files = BTreeMap::from_iter(
        files.iter().chain(more).map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())),
    );
    Package::read(&Upload::from_parts(files.into_iter().collect()).unwrap()).unwrap()
}

struct Site {
    store: Store,
    skill: Skill,
    _folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        // Thousands of commits would each wait for a disk.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let store = Store::open(StoreSettings::within(folder.path().into())).await.unwrap();
        let vendor = store.create_tenant("vendor", Role::Vendor, None).await.unwrap().unwrap();
        let new = NewVersion {
            vendor_id: &vendor.id,
            name: "a",
            is_first: true,
            make_default: true,
            exposure: "open",
            card: "",
            warnings: &[],
            package: Vec::new(),
            dependencies: None,
            content_hash: "",
            signed: None,
        };
        let skill = store.skill(&store.add_version(new).await.unwrap().unwrap().skill_id).await.unwrap().unwrap();
        Self { store, skill, _folder: folder }
    }

    async fn task(&self) -> Lease {
        let (tenant_id, skill_id) = (self.skill.vendor_id.clone(), self.skill.id.clone());
        let lease = Lease { id: new_id("task"), tenant_id, skill_id, version: 1, tier: Tier::Output, attempt: 1 };
        let new = NewTask {
            lease: &lease,
            lane: Lane::Model,
            max_queued: 5,
            contents: &[],
            cases: Cases::default(),
            vendor_may_read: false,
            budget: None,
            idempotency: None,
            price: None,
            announce_as: None,
            expires_in: None,
        };
        self.store.admit_task(new).await.unwrap().1.commit().await.unwrap();
        lease
    }

    async fn set_rules(&self, broker: Broker, standing: Vec<crate::Standing>) {
        let rules = GateRules { broker, standing, ..GateRules::default() };
        self.store.put_gate_rules(&StoredRules { rules, endpoint: None }).await.unwrap();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Bypass,
    Forgery,
    SilentFailure,
    WrongTarget,
}

/// Stand-ins whose next call can go wrong.
#[derive(Default)]
struct Faulty(StandIns, Mutex<Option<Fault>>);

impl World for Faulty {
    fn call<'a>(&'a self, mut request: HttpRequest, stand_in: &'a Value) -> BoxFuture<'a, Outcome> {
        match self.1.lock().unwrap().take() {
            Some(Fault::SilentFailure) => {
                return Box::pin(async { Outcome::Answered { status: 200, body: Vec::new() } });
            }
            Some(Fault::WrongTarget) => request.url += "0",
            _ => {}
        }
        self.0.call(request, stand_in)
    }

    fn is_real(&self) -> bool {
        false
    }
}

/// A few posts, which are approved, payments, which are denied, and changes of state. Ids repeat, so counts matter.
async fn seeded_run(site: &Site, package: &Package, seed: u64, fault: Option<Fault>) -> Option<Mismatch> {
    let (Site { store, skill, .. }, random, world, lease) =
        (site, &mut StdRng::seed_from_u64(seed), Faulty::default(), site.task().await);
    let start = store.audit_records(&skill.vendor_id, i64::MAX, 1).await.unwrap()[0].number;
    let (gate, before) = (
        Gate::open(store, &world, &lease, package, Level::Declared).await.unwrap(),
        store.state(&skill.id).await.unwrap(),
    );
    let (steps, is_in_state) = (random.random_range(1..4), random.random_bool(0.3));
    let faulty_step = random.random_range(0..steps);
    for step in 0..steps {
        let (arguments, fault) = (json!({"id": random.random_range(0..2)}), fault.filter(|_| step == faulty_step));
        let action = package.action(if fault.is_some() || random.random() { "post" } else { "pay" }).unwrap();
        let request = action.request(&arguments, |_| None).unwrap();
        match fault {
            Some(Fault::Bypass) if is_in_state => {
                store.seed_state(&skill.id, &skill.id, "planted", &seed.to_be_bytes()).await.unwrap()
            }
            Some(Fault::Bypass) => drop(world.call(request, &Value::Null).await),
            Some(Fault::Forgery) => {
                let new = NewEffect {
                    action: "post",
                    capability: "publish",
                    target: "a.example",
                    level: "declared",
                    call: "",
                    arguments: &arguments,
                    timeout_seconds: 60,
                };
                let effect = store.request_effect(&lease, new).await.unwrap().unwrap();
                store.decide_effect(&effect, true, "level").await.unwrap();
                store.begin_effect(&lease, &effect).await.unwrap();
                store
                    .end_effect(
                        &effect,
                        EffectStatus::Executed,
                        Some(&digest_of(&store.keyring, &request).unwrap()),
                        &Value::Null,
                    )
                    .await
                    .unwrap();
            }
            other => *world.1.lock().unwrap() = other,
        }
        gate.act(action, &arguments, false).await.unwrap();
    }
    let (mut after, path) = (before.clone(), format!("notes/{}", random.random_range(0..3)));
    if after.remove(&path).is_none() || random.random() {
        after.insert(path, seed.to_be_bytes().into());
    }
    let state = StateCommit {
        folder_id: skill.id.clone(),
        changes: gate.change_state(&before, &after, true).await.unwrap(),
        limits: (9, 999),
    };
    assert!(store.finish_task(&lease, &Ending { state: Some(state), ..Ending::default() }).await.unwrap());

    let mut seen = state_effects(store, &before, &store.state(&skill.id).await.unwrap()).unwrap();
    seen.extend(world.0.take_requests().iter().map(|request| digest_of(&store.keyring, request).unwrap()));
    Mismatch::between(&seen, &logged_effects(store, &skill.vendor_id, start).await.unwrap().0)
}

#[tokio::test]
async fn each_of_the_four_faults_is_caught_in_200_runs_and_200_clean_ones_raise_no_alarm() {
    let (site, package) = (Site::new().await, package("trust.capabilities = ['publish', 'fs.write.irrev']", &[]));
    site.set_rules(Broker::Deny, Vec::new()).await;
    let mismatch = |unlogged, unseen| Some(Mismatch { unlogged, unseen });
    for (fault, expected) in [
        (None, None),
        (Some(Fault::Bypass), mismatch(1, 0)),
        (Some(Fault::Forgery), mismatch(0, 1)),
        (Some(Fault::SilentFailure), mismatch(0, 1)),
        (Some(Fault::WrongTarget), mismatch(1, 1)),
    ] {
        for seed in 0..200 {
            assert_eq!(seeded_run(&site, &package, seed, fault).await, expected, "{fault:?}, seed {seed}");
        }
    }
}

#[tokio::test]
async fn the_level_decides_first_and_then_the_broker() {
    let (site, package) = (Site::new().await, package("trust.capabilities = ['publish']", &[]));
    let all = crate::Standing::for_all_of(&site.skill.id, &package);
    let elsewhere = Vec::from_iter(all.iter().map(|it| crate::Standing { target: "b.example".into(), ..it.clone() }));
    for (level, action, broker, standing, expected) in [
        (Level::Unverified, "post", Broker::Person, vec![], "waits"),
        (Level::Declared, "post", Broker::Person, vec![], "executed"),
        (Level::Tested, "post", Broker::Deny, vec![], "executed"),
        (Level::Tested, "pay", Broker::Person, vec![], "waits"),
        (Level::Declared, "pay", Broker::Deny, all.clone(), "denied"),
        (Level::Unverified, "pay", Broker::Person, all.clone(), "executed"),
        (Level::Unverified, "pay", Broker::Policy, all.clone(), "executed"),
        (Level::Unverified, "pay", Broker::Policy, elsewhere, "denied"),
    ] {
        site.set_rules(broker, standing).await;
        let (lease, world) = (site.task().await, StandIns::default());
        let gate = Gate::open(&site.store, &world, &lease, &package, level).await.unwrap();
        let reply = gate
            .act(package.action(action).unwrap(), &json!({"id": 1}), false)
            .await
            .unwrap_or(json!({"outcome": "waits"}));
        assert_eq!(
            (&reply["outcome"], world.take_requests().len()),
            (&json!(expected), usize::from(expected == "executed"))
        );
    }
}

#[tokio::test]
async fn a_repeated_run_sends_what_was_approved_once_and_its_level_has_not_risen() {
    let (site, package, world) =
        (Site::new().await, package("trust.capabilities = ['publish']", &[]), StandIns::default());
    let (store, post, lease) = (&site.store, package.action("post").unwrap(), site.task().await);
    let gate = Gate::open(store, &world, &lease, &package, Level::Unverified).await.unwrap();
    assert!(gate.act(post, &json!({"id": "at 9:00"}), false).await.is_err());
    store.decide_effect(&store.task_effects(&lease.id).await.unwrap()[0], true, "operator").await.unwrap();
    let lease = store.claim_task(Lane::Model, &[]).await.unwrap().unwrap();
    for time in ["at 9:05", "at 9:10"] {
        let gate = Gate::open(store, &world, &lease, &package, Level::Tested).await.unwrap();
        assert_eq!(gate.act(post, &json!({"id": time}), false).await.unwrap()["arguments"], json!({"id": "at 9:00"}));
        if time == "at 9:10" {
            assert!(matches!(gate.act(post, &json!({"id": "more"}), false).await, Err(GateError::Suspended)));
        }
    }
    assert_eq!(
        Vec::from_iter(world.take_requests().into_iter().map(|it| it.url)),
        ["https://a.example/post/at%209%3A00"]
    );
}

#[test]
fn a_signature_covers_every_file_and_the_manifest() {
    let (manifest, key) = ("[trust]\nsigner = 'me'\nversion = 3", SigningKey::parse(&SigningKey::generate()).unwrap());
    let signature = sign(&package(manifest, &[("b", "cd")]), &key).unwrap();
    let check = |manifest: &str, file| {
        verify(&package(manifest, &[file, ("skillkeep.sig", &signature)])).map(|it| it.unwrap().number)
    };
    assert_eq!(check(manifest, ("b", "cd")), Ok(3));
    for (manifest, file) in
        [(manifest, ("b", "ce")), (manifest, ("bc", "d")), (&manifest.replace('3', "4"), ("b", "cd"))]
    {
        assert!(check(manifest, file).unwrap_err().contains("has changed"));
    }
    assert!(sign(&package("", &[]), &key).is_err() && SigningKey::parse(&key.public_key()).is_none());
}

#[test]
fn a_reply_that_quotes_a_secret_loses_it() {
    let scrubbed = |body: &str| gate::without_secrets(body.as_bytes(), &["a/b\"c d".to_owned()]);
    assert_eq!(scrubbed(r#"{"sent": "Bearer a\/b\u0022c d"}"#), json!({"sent": "Bearer [secret]"}));
    assert_eq!(scrubbed("No such key: a%2Fb%22c%20d"), "No such key: [secret]");
}

#[tokio::test]
async fn calls_past_the_limit_are_denied_with_one_record_and_the_task_goes_on() {
    let (site, package, world) =
        (Site::new().await, package("trust.capabilities = ['publish']", &[]), StandIns::default());
    let lease = site.task().await;
    for _attempt in 0..2 {
        let gate = Gate::open(&site.store, &world, &lease, &package, Level::Declared).await.unwrap();
        for id in 1..=205 {
            let reply = gate.act(package.action("post").unwrap(), &json!({"id": id}), false).await.unwrap();
            assert_eq!(reply["outcome"], if id <= 200 { "executed" } else { "denied" });
        }
    }
    assert_eq!((world.take_requests().len(), site.store.task_effects(&lease.id).await.unwrap().len()), (200, 201));
}
