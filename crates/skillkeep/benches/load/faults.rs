//! Faults under load. Callers retry with an idempotency key until a task is acknowledged, and then the books are checked.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Json, Router};
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Files, Replica, TestApp, run as finish, serve, text};
use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::rig::{QUESTION, completion, free_port, host_skill};

const KILLS: usize = 50;
const CALLERS: usize = 8;
const OUTAGE: Duration = Duration::from_secs(15);
const SETTLING_LIMIT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy)]
enum Provider {
    Working,
    Failing,
    Hanging,
}

struct Site {
    app: TestApp,
    /// Each replica's address, which a restart keeps.
    addresses: Vec<String>,
    replicas: RefCell<Vec<Replica>>,
    provider: watch::Sender<Provider>,
    acknowledged: RefCell<Vec<String>>,
    /// By status, where 0 is no answer.
    refusals: RefCell<BTreeMap<u16, usize>>,
    is_ending: Cell<bool>,
}

impl Site {
    async fn start(replicas: usize, settings: &[(&str, &str)]) -> Self {
        let provider = watch::Sender::new(Provider::Working);
        let state = provider.subscribe();
        let answer = async move || {
            sleep(Duration::from_millis(100)).await;
            let state = *state.borrow();
            match state {
                Provider::Working => Json(completion()).into_response(),
                Provider::Failing => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
                Provider::Hanging => std::future::pending().await,
            }
        };
        let model = serve(|_| Router::new().fallback(answer)).await + "/v1";
        let mut app =
            TestApp::with(&[settings, &[("SKILLKEEP_MODEL_URL", &model), ("SKILLKEEP_MAX_TIME", "20s")]].concat())
                .await;
        host_skill(&app).await;
        let reports = app.host(&Files::example("csv-report"), "output").await;
        app.grant(&reports, json!({"tier": "output", "what_if": true, "limits": {"per_minute": null, "tasks": null}}))
            .await;
        app.gateway.stop("TERM").await;
        let (addresses, mut started) =
            (Vec::from_iter((0..replicas).map(|_| format!("127.0.0.1:{}", free_port()))), Vec::new());
        for address in &addresses {
            started.push(app.replica(&[("SKILLKEEP_LISTEN", address)]).await);
        }
        (app.vendor, app.customer) = (started[0].called_by(&app.vendor), started[0].called_by(&app.customer));
        let (acknowledged, refusals, is_ending) = Default::default();
        Self { app, addresses, replicas: started.into(), provider, acknowledged, refusals, is_ending }
    }

    /// The task's id, or `None` if the budget is spent.
    async fn submit(&self, client: &Client, key: &str, body: &Value) -> Option<String> {
        loop {
            let mut client = client.clone();
            client.url = format!("http://{}", self.addresses[rand::random_range(0..self.addresses.len())]);
            let reply = client.request(Method::POST, "tasks").header("idempotency-key", key).json(body).send().await;
            let status = reply.as_ref().map_or(0, |reply| reply.status().as_u16());
            match reply {
                Ok(reply) if status == 200 => match reply.json::<Value>().await {
                    Ok(task) => return Some(text(&task["id"]).to_owned()),
                    Err(_) => continue,
                },
                _ if status == 402 => return None,
                _ => *self.refusals.borrow_mut().entry(status).or_default() += 1,
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// The first caller's tasks use a sandbox, and read and write files.
    async fn keep_busy(&self) {
        let table = self.app.customer.upload("sales.csv", "region,amount\nNorth,1\n").await;
        let report =
            json!({"skill": "csv-report", "operation": "report", "cases": [{"table": table}], "background": true});
        let question = json!({"skill": "advisor", "input": QUESTION, "background": true});
        let call = async |caller: usize| {
            for number in (0..).take_while(|_| !self.is_ending.get()) {
                let (body, pause) = if caller == 0 { (&report, 500) } else { (&question, 100) };
                let id = self.submit(&self.app.customer, &format!("{caller}-{number}"), body).await.unwrap();
                self.acknowledged.borrow_mut().push(id);
                sleep(Duration::from_millis(pause)).await;
            }
        };
        join_all((0..CALLERS).map(call)).await;
    }

    async fn kill_at_random(&self, times: usize, random: &mut StdRng) {
        for _ in 0..times {
            sleep(Duration::from_millis(random.random_range(100..1_500))).await;
            let index = random.random_range(0..self.addresses.len());
            let mut replica = self.replicas.borrow_mut().remove(index);
            replica.stop("KILL").await;
            let replica = self.app.replica(&[("SKILLKEEP_LISTEN", &self.addresses[index])]).await;
            self.replicas.borrow_mut().insert(index, replica);
        }
    }

    async fn report(&self, phase: &str) {
        sleep(Duration::from_secs(3)).await;
        println!(
            "{phase:<32} acknowledged so far: {:>6}   retried after: {:?}",
            self.acknowledged.borrow().len(),
            self.refusals.take()
        );
    }

    async fn fill(&self, disk: &Path) {
        let filler = disk.join("filler");
        let mut dd = Command::new("dd");
        assert!(
            !dd.args(["if=/dev/zero", "bs=64k", &format!("of={}", filler.display())])
                .output()
                .await
                .unwrap()
                .status
                .success()
        );
        sleep(OUTAGE).await;
        std::fs::remove_file(filler).unwrap();
    }

    /// `others` is how many tasks there should be besides the callers'.
    async fn check_the_books(&self, others: usize) {
        let (app, start, acknowledged) = (&self.app, Instant::now(), self.acknowledged.take());
        while app.count("tasks WHERE finished_at IS NULL").await > 0 {
            assert!(start.elapsed() < SETTLING_LIMIT, "a task never ended");
            sleep(Duration::from_secs(1)).await;
        }
        let mut endings = BTreeMap::<String, i64>::new();
        for id in &acknowledged {
            let task = app.customer.get(&format!("tasks/{id}")).await.ok();
            assert_eq!(task["usage"]["tasks"], i64::from(task["status"] == "completed"), "{task}");
            for file in task["output"]["files"].as_array().into_iter().flatten() {
                assert!(app.customer.download(&file["id"]).await.contains("Total amount: 1"));
            }
            *endings.entry(task["error"]["code"].as_str().unwrap_or("completed").to_owned()).or_default() += 1;
        }
        let billed: i64 = app.customer.list("usage").await.iter().filter_map(|row| row["tasks"].as_i64()).sum();
        assert_eq!(billed, endings["completed"]);
        for rows in [
            "tasks",
            "ledger",
            "audit_records WHERE action = 'task.accepted'",
            "audit_records WHERE action = 'task.ended'",
        ] {
            assert_eq!(app.count(rows).await as usize, acknowledged.len() + others, "{rows}");
        }
        assert_eq!(finish(&mut app.command(&["audit", "verify"])).await.code, Some(0));
        let again = app.count("tasks WHERE attempt > 1").await;
        println!(
            "All {} ended, once each: {endings:?}. {again} ran more than once. {billed} are billed. The chains verify.\n",
            acknowledged.len()
        );
    }
}

async fn pg_ctl(arguments: &str) {
    let command = format!("{} {arguments}", std::env::var("SKILLKEEP_TEST_PG_CTL").unwrap());
    assert!(Command::new("sh").args(["-c", &command]).status().await.unwrap().success());
}

async fn two_replicas(disk: &Path, random: &mut StdRng) {
    let site = Site::start(2, &[]).await;
    let limited = site.app.vendor.enrol("limited", "customer").await;
    let terms = json!({"tier": "output", "limits": {"tasks": 100, "per_minute": null}});
    site.app.vendor.put(&format!("skills/advisor/grants/{}", limited.id), terms).await.ok();
    let faults = async {
        site.report("no fault").await;
        let question = json!({"skill": "advisor", "input": QUESTION, "background": true});
        let burst =
            join_all((0..1_000).map(async |number| site.submit(&limited, &number.to_string(), &question).await));
        let admitted = tokio::join!(burst, site.kill_at_random(KILLS, random)).0.iter().flatten().count();
        site.report(&format!("{KILLS} kills")).await;
        println!("Meanwhile a budget of 100 admitted {admitted} of 1,000 tasks sent at once.");
        assert_eq!(admitted, 100);
        for mode in ["fast", "immediate"] {
            pg_ctl(&format!("stop --mode {mode}")).await;
            sleep(OUTAGE).await;
            pg_ctl("start").await;
            site.report(&format!("PostgreSQL stopped, {mode}")).await;
        }
        for (name, state) in [("the provider fails", Provider::Failing), ("the provider hangs", Provider::Hanging)] {
            site.provider.send_replace(state);
            sleep(OUTAGE).await;
            site.provider.send_replace(Provider::Working);
            site.report(name).await;
        }
        site.fill(disk).await;
        // It may have stopped itself.
        pg_ctl("restart --mode immediate").await;
        site.report("the disk is full").await;
        site.is_ending.set(true);
    };
    tokio::join!(site.keep_busy(), faults);
    site.check_the_books(100).await;
}

async fn one_node(disk: &Path, random: &mut StdRng) {
    let folder = disk.join("data");
    let site = Site::start(
        1,
        &[("SKILLKEEP_DATA_DIR", folder.to_str().unwrap()), ("SKILLKEEP_DATABASE_URL", ""), ("SKILLKEEP_BLOB_URL", "")],
    )
    .await;
    let faults = async {
        site.kill_at_random(10, random).await;
        site.report("10 kills").await;
        site.fill(disk).await;
        site.report("the disk is full").await;
        site.is_ending.set(true);
    };
    tokio::join!(site.keep_busy(), faults);
    site.check_the_books(0).await;
}

/// `disk` is on a small file system that also has PostgreSQL's and the bucket's data. It gets filled.
pub(crate) async fn run(disk: &Path) {
    let mut random = StdRng::seed_from_u64(9);
    println!("Two replicas, on PostgreSQL and a bucket");
    two_replicas(disk, &mut random).await;
    println!("One node, on SQLite");
    one_node(disk, &mut random).await;
}
