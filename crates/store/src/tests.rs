//! The queue, the ledger and the audit chain, on a clock that the test moves.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::db::sql;
use crate::*;

const BUDGET: Budget = Budget { tasks: Some(4), decisions: Some(10), millibits: None, window_seconds: 100 };

struct Fixture {
    store: Store,
    clock: Arc<AtomicI64>,
    skill: Skill,
    customer: String,
    folder: TempDir,
}

fn settings(folder: &TempDir, master_key: Option<MasterKey>) -> StoreSettings {
    StoreSettings { data_dir: folder.path().into(), database_url: None, blob_url: None, master_key }
}

impl Fixture {
    async fn new() -> Self {
        let (folder, clock) = (TempDir::new().unwrap(), Arc::new(AtomicI64::new(1_000_000)));
        let mut store = Store::open(settings(&folder, None)).await.unwrap();
        let time = clock.clone();
        store.clock = Box::new(move || time.load(Ordering::SeqCst));
        let vendor = store.create_tenant("vendor", Role::Vendor, None).await.unwrap().unwrap();
        let customer = store.create_tenant("customer", Role::Customer, None).await.unwrap().unwrap().id;
        let version = NewVersion {
            vendor_id: &vendor.id,
            name: "demo",
            is_first: true,
            make_default: true,
            exposure: "open",
            card: "{}",
            warnings: &[],
            package: Vec::new(),
            dependencies: None,
        };
        let version = store.add_version(version).await.unwrap().unwrap();
        let skill = store.skill(&version.skill_id).await.unwrap().unwrap();
        let terms = GrantTerms {
            tier: Tier::Output,
            policy: "standard".into(),
            limits: "{}".into(),
            versions: "[]".into(),
            what_if: 0,
        };
        store.put_grant(&skill, &customer, &terms).await.unwrap();
        Self { store, clock, skill, customer, folder }
    }

    fn wait(&self, seconds: i64) {
        self.clock.fetch_add(seconds, Ordering::SeqCst);
    }

    async fn submit(&self, count: i64, idempotency: Option<&Idempotency>) -> (Lease, Admission) {
        self.submit_within(BUDGET, Cases { count, ..Cases::default() }, idempotency).await
    }

    async fn submit_within(
        &self,
        budget: Budget,
        cases: Cases<'_>,
        idempotency: Option<&Idempotency>,
    ) -> (Lease, Admission) {
        let (tenant_id, skill_id) = (self.customer.clone(), self.skill.id.clone());
        let lease = Lease { id: new_id("task"), tenant_id, skill_id, version: 1, tier: Tier::Output, attempt: 1 };
        let new =
            NewTask { lease: &lease, contents: &[], cases, vendor_may_read: false, budget: Some(budget), idempotency };
        let admission = self.store.admit_task(new).await.unwrap();
        (lease, admission)
    }

    async fn finish(&self, lease: &Lease, fails: bool, decisions: i64) -> bool {
        let ending = Ending { error: fails.then(|| "{}".into()), decisions, ..Ending::default() };
        self.store.finish_task(lease, &ending).await.unwrap()
    }

    async fn used(&self, window: i64) -> Used {
        self.store.used(&self.skill.id, &self.customer, window).await.unwrap()
    }
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_changes_nothing() {
    let it = Fixture::new().await;
    let (stale, _) = it.submit(2, None).await;
    assert!(it.store.claim_task().await.unwrap().is_none());
    it.wait(LEASE_SECONDS + 1);
    let fresh = it.store.claim_task().await.unwrap().unwrap();
    assert!(!it.store.renew_lease(&stale).await.unwrap());
    assert!(!it.finish(&stale, false, 2).await);
    assert!(it.finish(&fresh, false, 2).await);
    assert!(!it.finish(&fresh, false, 2).await);
    let used = it.used(100).await;
    assert_eq!((used.billed_tasks, used.billed_decisions), (1, 2));
    let events = it.store.events_after(&fresh.id, 0).await.unwrap();
    assert_eq!(
        events.iter().map(|event| &event.kind).collect::<Vec<_>>(),
        ["queued", "running", "running", "completed"]
    );
}

#[tokio::test]
async fn an_idempotency_key_lasts_a_day() {
    let it = Fixture::new().await;
    let key = Idempotency { key_digest: "key".into(), body_digest: "body".into() };
    let (first, _) = it.submit(0, Some(&key)).await;
    it.wait(24 * 60 * 60 - 1);
    assert_eq!(it.submit(0, Some(&key)).await.1, Admission::Repeated { task_id: first.id, is_same_body: true });
    it.wait(1);
    assert_eq!(it.submit(0, Some(&key)).await.1, Admission::Accepted);
}

#[tokio::test]
async fn only_recent_findings_since_the_last_release_hold_a_grant() {
    let it = Fixture::new().await;
    let is_held_after_finding = async || {
        let (skill_id, tenant_id, evidence) = (&it.skill.id, &it.customer, &serde_json::json!([]));
        for standing in
            [Standing::Monitored, Standing::Noted, Standing::Counted(HoldRule { findings: 2, within_seconds: 60 })]
        {
            let finding = NewFinding {
                skill_id,
                tenant_id,
                task_id: None,
                kind: "k",
                detail: "",
                evidence,
                standing,
                topic: None,
            };
            it.store.add_finding(finding).await.unwrap();
        }
        it.submit(0, None).await.1 == Admission::Refused(Refusal::Held)
    };
    assert!(!is_held_after_finding().await);
    it.wait(60);
    assert!(!is_held_after_finding().await);
    assert!(is_held_after_finding().await);
    it.store.release_hold(&it.skill, &it.customer).await.unwrap();
    assert!(!is_held_after_finding().await);
}

#[tokio::test]
async fn an_edited_missing_or_cut_record_breaks_its_chain() {
    let rewind = "UPDATE tenants SET audit_length = 2, audit_head = (SELECT hash FROM audit_records WHERE number = 2)
                  WHERE name = 'vendor'";
    for (tampering, broken_at) in [
        ("UPDATE audit_records SET action = action", None),
        ("UPDATE audit_records SET detail = '{}' WHERE number = 2", Some(2)),
        ("DELETE FROM audit_records WHERE number = 2", Some(2)),
        ("DELETE FROM audit_records WHERE number = 3", Some(3)),
        (rewind, Some(3)),
        ("UPDATE tenants SET audit_length = 0, audit_head = ''", Some(1)),
    ] {
        let it = Fixture::new().await;
        let mut tx = it.store.db.begin().await.unwrap();
        sql!(tampering).execute(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(it.store.verify_audit_chains().await.unwrap()[0].broken_at, broken_at, "{tampering}");
    }
}

#[tokio::test]
async fn a_wrong_or_lost_master_key_stops_the_store_from_opening() {
    let it = Fixture::new().await;
    let wrong = Store::open(settings(&it.folder, Some(MasterKey([1; 32])))).await;
    assert!(matches!(wrong, Err(StoreError::WrongMasterKey)));
    std::fs::remove_file(it.folder.path().join("master.key")).unwrap();
    assert!(matches!(Store::open(settings(&it.folder, None)).await, Err(StoreError::Settings(_))));
    assert!(!it.folder.path().join("master.key").exists());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_ledger_agrees_with_a_plain_list(steps in prop::collection::vec((0_i64..6, any::<bool>(), 0_i64..40), 1..25)) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let it = Fixture::new().await;
            let mut accepted: Vec<(i64, i64, bool)> = Vec::new();
            for (cases, fails, pause) in steps {
                it.wait(pause);
                let recent = || accepted.iter().filter(|(at, ..)| *at > it.store.now() - BUDGET.window_seconds);
                let has_room = recent().filter(|(.., failed)| !failed).count() < 4
                    && recent().map(|(_, cases, _)| cases).sum::<i64>() + cases <= 10;
                let (lease, admission) = it.submit(cases, None).await;
                assert_eq!(admission == Admission::Accepted, has_room);
                if has_room {
                    it.finish(&lease, fails, cases).await;
                    accepted.push((it.store.now(), cases, fails));
                }
            }
            let billed: i64 = accepted.iter().filter(|(.., failed)| !failed).map(|(_, cases, _)| cases).sum();
            assert_eq!(it.used(i64::MAX).await.billed_decisions, billed);
        });
    }

    #[test]
    fn bits_are_reserved_for_every_case_and_settled_for_new_answers(
        calls in prop::collection::vec(prop::collection::vec(0..80_u8, 1..70), 1..8),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (it, mut known) = (Fixture::new().await, BTreeSet::<u8>::new());
            let budget = Budget { tasks: None, decisions: None, millibits: Some(100 * 1_585), window_seconds: 100 };
            let bits = |answers: usize| answers as i64 * 1_585;
            for answers in calls {
                let cases = Cases { count: answers.len() as i64, millibits: bits(answers.len()), ..Cases::default() };
                let (lease, admission) = it.submit_within(budget, cases, None).await;
                assert_eq!(admission == Admission::Accepted, known.len() + answers.len() <= 100);
                if admission == Admission::Accepted {
                    assert_eq!(it.used(100).await.millibits, bits(known.len() + answers.len()));
                    let decision = |answer: &u8| {
                        Decision { operation: "run".into(), digest: answer.to_string(), millibits: bits(1), content: None }
                    };
                    it.store.add_decisions(&lease, &Vec::from_iter(answers.iter().map(decision))).await.unwrap();
                    it.finish(&lease, false, cases.count).await;
                    known.extend(answers);
                }
                assert_eq!(it.used(100).await.millibits, bits(known.len()));
            }
        });
    }
}
