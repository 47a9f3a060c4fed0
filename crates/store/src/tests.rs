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
    let retention = Retention { content: Some(1_000), cases: Some(5_000) };
    StoreSettings { master_key, retention, ..StoreSettings::within(folder.path().into()) }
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
            content_hash: "",
            signed: None,
        };
        let version = store.add_version(version).await.unwrap().unwrap();
        let skill = store.skill(&version.skill_id).await.unwrap().unwrap();
        let terms = GrantTerms {
            tier: Tier::Output,
            policy: "standard".into(),
            limits: "{}".into(),
            versions: "[]".into(),
            what_if: 0,
            price: None,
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
        self.admit(&self.customer, 1, Some(budget), cases, idempotency).await
    }

    async fn admit(
        &self,
        tenant_id: &str,
        attempt: i64,
        budget: Option<Budget>,
        cases: Cases<'_>,
        idempotency: Option<&Idempotency>,
    ) -> (Lease, Admission) {
        let (tenant_id, skill_id) = (tenant_id.to_owned(), self.skill.id.clone());
        let lease = Lease { id: new_id("task"), tenant_id, skill_id, version: 1, tier: Tier::Output, attempt };
        let new = NewTask {
            lease: &lease,
            lane: Lane::Model,
            max_queued: 5,
            contents: &[],
            cases,
            vendor_may_read: false,
            budget,
            idempotency,
            price: None,
            announce_as: None,
            expires_in: None,
        };
        let (admission, staged) = self.store.admit_task(new).await.unwrap();
        staged.commit().await.unwrap();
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
    assert!(it.store.claim_task(Lane::Model, &[]).await.unwrap().is_none());
    it.wait(LEASE_SECONDS + 1);
    let fresh = it.store.claim_task(Lane::Model, &[]).await.unwrap().unwrap();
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
    let key = Idempotency { key_digest: "key".into(), body_digest: "body".into(), sending: Sending::Key };
    let (first, _) = it.submit(0, Some(&key)).await;
    it.wait(24 * 60 * 60 - 1);
    assert_eq!(it.submit(0, Some(&key)).await.1, Admission::Repeated { task_id: first.id, is_same_body: true });
    it.wait(1);
    assert_eq!(it.submit(0, Some(&key)).await.1, Admission::Accepted);
}

#[tokio::test]
async fn a_retry_joins_the_latest_try_and_a_first_try_only_its_own_retry() {
    let it = Fixture::new().await;
    let [first_try, retry] = [Sending::FirstTry, Sending::Retry].map(|sending| Idempotency {
        key_digest: "key".into(),
        body_digest: "body".into(),
        sending,
    });
    let joining = |lease: &Lease| Admission::Repeated { task_id: lease.id.clone(), is_same_body: true };
    assert_eq!(it.submit(0, Some(&first_try)).await.1, Admission::Accepted);
    let (latest, _) = it.submit(0, Some(&first_try)).await;
    assert_eq!(it.submit(0, Some(&retry)).await.1, joining(&latest));

    it.finish(&latest, true, 0).await;
    let overtaken = new_id("task");
    let (again, admission) = it.submit(0, Some(&retry)).await;
    assert_eq!(admission, Admission::Accepted);
    assert_eq!(it.store.repeated_task(&it.customer, &first_try, &overtaken).await.unwrap(), Some(joining(&again)));
    assert_eq!(it.store.repeated_task(&it.customer, &first_try, &new_id("task")).await.unwrap(), None);
    it.wait(RETRY_SECONDS);
    assert_eq!(it.submit(0, Some(&retry)).await.1, Admission::Accepted);
}

#[tokio::test]
async fn content_and_cases_expire_each_in_its_time_and_the_ledger_never() {
    let it = Fixture::new().await;
    let content = it.store.keyring.encrypt("", b"case").unwrap();
    let batch = AuditedBatch { after: 0, weight: 1, window: 9, has_cases: true, content: content.clone() };
    let (lease, _) =
        it.submit_within(BUDGET, Cases { count: 1, audited: Some(&batch), ..Cases::default() }, None).await;
    it.wait(2_000);
    let decision = Decision { operation: "run".into(), digest: "1".into(), millibits: 1, content: Some(content) };
    it.store.add_decisions(&lease, &[decision]).await.unwrap();
    let new = NewFile { name: "a", purpose: "user_data", content: vec![1], expires_in: Some(9_999) };
    it.store.upload_file(&it.customer, None, new).await.unwrap();
    assert!(!it.store.expire().await.unwrap(), "a task is kept while it runs");
    it.finish(&lease, false, 1).await;

    for (pause, expected) in [(999, [1, 2, 1, 1]), (1, [0, 1, 1, 1]), (2_000, [0, 1, 0, 1]), (2_000, [0, 1, 0, 0])] {
        it.wait(pause);
        it.store.expire().await.unwrap();
        let kept = [
            it.store.task(&lease.id).await.unwrap().iter().count(),
            it.folder.path().join("blobs").read_dir().unwrap().count(),
            it.store.batches_after(&it.skill.id, &it.customer, 0, 9).await.unwrap().len(),
            it.store.decisions(&it.skill.id, None, "run", 9).await.unwrap().len(),
        ];
        assert_eq!(kept, expected, "after {pause} more seconds");
    }
    assert_eq!(it.used(i64::MAX).await.billed_decisions, 1);
    assert!(it.store.verify_audit_chains(None).await.unwrap().iter().all(|chain| chain.broken_at.is_none()));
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
        assert_eq!(it.store.verify_audit_chains(None).await.unwrap()[0].broken_at, broken_at, "{tampering}");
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
                it.store.sum_ledger().await.unwrap();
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
    fn summing_by_day_changes_no_total(
        tasks in prop::collection::vec((0_i64..60_000, 1_i64..9, any::<bool>()), 1..20),
        spans in prop::collection::vec((0_i64..700_000, 0_i64..400_000), 8),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (it, mut made) = (Fixture::new().await, Vec::new());
            let budget = Budget { tasks: None, decisions: None, millibits: None, window_seconds: 1 };
            for (pause, count, is_finished) in tasks {
                it.wait(pause);
                let (lease, _) = it.submit_within(budget, Cases { count, ..Cases::default() }, None).await;
                if is_finished {
                    it.finish(&lease, false, count).await;
                }
                made.push((it.store.now(), count, lease, is_finished));
                it.store.sum_ledger().await.unwrap();
            }
            for (_, count, lease, _) in made.iter().filter(|(.., is_finished)| !is_finished) {
                it.finish(lease, false, *count).await;
            }
            let total = |span: std::ops::Range<i64>| made.iter().filter(|it| span.contains(&it.0)).map(|it| it.1).sum::<i64>();
            for (offset, length) in spans {
                let (start, end) = (1_000_000 + offset, 1_000_000 + offset + length);
                let days = it.store.usage(UsageQuery { vendor_id: None, tenant_id: Some(&it.customer), start, end }).await;
                assert_eq!(days.unwrap().iter().map(|day| day.decisions).sum::<i64>(), total(start..end));
                assert_eq!(it.used(length).await.billed_decisions, total(it.store.now() - length + 1..i64::MAX));
                it.wait(61);
                it.store.sum_ledger().await.unwrap();
            }
            assert!(!sql!("SELECT tasks FROM ledger_days").all::<(i64,)>(&it.store.db).await.unwrap().is_empty());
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

#[tokio::test]
async fn a_task_that_is_handed_back_waits_its_time_and_has_not_used_up_an_attempt() {
    let it = Fixture::new().await;
    let (lease, _) = it.submit(0, None).await;
    it.store.requeue_task(&lease, Some(10)).await.unwrap();
    assert!(it.store.claim_task(Lane::Model, &[]).await.unwrap().is_none());
    it.wait(11);
    assert!(it.store.claim_task(Lane::Model, std::slice::from_ref(&it.customer)).await.unwrap().is_none());
    let again = it.store.claim_task(Lane::Model, &[]).await.unwrap().unwrap();
    assert_eq!(again.attempt - it.store.task(&lease.id).await.unwrap().unwrap().pauses, 1);
}

#[tokio::test]
async fn a_newcomer_to_the_queue_takes_turns_with_those_being_served() {
    let it = Fixture::new().await;
    let (regular, newcomer) = (it.customer.as_str(), it.skill.vendor_id.as_str());
    let queue = async |tenant, count| {
        for _ in 0..count {
            assert_eq!(it.admit(tenant, 0, None, Cases::default(), None).await.1, Admission::Accepted);
        }
    };
    let next = async || it.store.claim_task(Lane::Model, &[]).await.unwrap().unwrap().tenant_id;
    queue(regular, 5).await;
    for _ in 0..3 {
        next().await;
    }
    queue(newcomer, 3).await;
    assert_eq!([next().await, next().await, next().await, next().await], [regular, newcomer, regular, newcomer]);
}
