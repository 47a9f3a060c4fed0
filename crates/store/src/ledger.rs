//! Budgets and usage. The ledger is kept by skill and tenant, so it outlives any one grant.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::db::{Query, Tx, sql};
use crate::error::Result;
use crate::ledger_days::{ledger_within, within};
use crate::{AuditedBatch, Lease, Store, new_id};

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub tasks: Option<i64>,
    pub decisions: Option<i64>,
    pub millibits: Option<i64>,
    pub window_seconds: i64,
}

/// Cases on their way to a skill. The audit chain gets a keyed digest of `json`.
#[derive(Clone, Copy, Default)]
pub struct Cases<'a> {
    pub count: i64,
    /// The most that their results can carry, or 0 if that has no bound.
    pub millibits: i64,
    pub json: &'a [u8],
    pub audited: Option<&'a AuditedBatch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NoGrant,
    Held,
    TasksSpent,
    DecisionsSpent,
    BitsSpent,
    /// Another process has added cases since these were audited.
    AuditOutdated,
    /// The tenant has as many tasks queued as it may.
    QueueFull,
}

#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
    /// What the provider charges for them, in billionths of its currency.
    pub cost: i64,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        *self = Self { input: self.input + more.input, output: self.output + more.output, cost: self.cost + more.cost };
    }
}

/// A grant's totals over a window.
#[derive(Debug, Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Used {
    pub tasks: i64,
    pub decisions: i64,
    #[serde(rename = "bits", alias = "millibits", serialize_with = "as_bits")]
    #[schema(value_type = f64)]
    pub millibits: i64,
    pub billed_tasks: i64,
    pub billed_decisions: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub twin_input_tokens: i64,
    pub twin_output_tokens: i64,
}

fn as_bits<S: Serializer>(millibits: &i64, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_f64(*millibits as f64 / 1e3)
}

impl Store {
    /// Queues this transaction behind all others on the grant.
    pub(crate) async fn lock_grant(&self, tx: &mut Tx, skill_id: &str, tenant_id: &str) -> Result<()> {
        let lock = "UPDATE grants SET held_at = held_at WHERE skill_id = $1 AND tenant_id = $2";
        sql!(lock, skill_id, tenant_id).execute(tx).await.map(drop)
    }

    /// Checks the grant and its budget, and adds the cases to the auditor's window. A skill's owner has none of these.
    pub(crate) async fn claim(
        &self,
        tx: &mut Tx,
        lease: &Lease,
        budget: Option<Budget>,
        tasks: i64,
        cases: Cases<'_>,
    ) -> Result<Option<Refusal>> {
        let Some(budget) = budget else { return Ok(None) };
        let claim = "UPDATE grants SET claimed_tasks = claimed_tasks + $3, claimed_decisions = claimed_decisions + $4
                     WHERE skill_id = $1 AND tenant_id = $2 AND revoked_at IS NULL
                     RETURNING held_at, claimed_window, claimed_tasks, claimed_decisions";
        let claim = sql!(claim, &lease.skill_id, &lease.tenant_id, tasks, cases.count);
        let (window, claimed_tasks, claimed_decisions) =
            match claim.optional::<(Option<i64>, Option<i64>, i64, i64)>(&mut *tx).await? {
                Some((None, window, tasks, decisions)) => (window, tasks, decisions),
                Some(_) => return Ok(Some(Refusal::Held)),
                None => return Ok(Some(Refusal::NoGrant)),
            };
        if let Some(batch) = cases.audited
            && !self.append_batch(tx, lease, batch).await?
        {
            return Ok(Some(Refusal::AuditOutdated));
        }
        let fits = |limit: Option<i64>, claimed| {
            limit.is_none_or(|limit| window == Some(budget.window_seconds) && claimed <= limit)
        };
        if fits(budget.tasks, claimed_tasks)
            && fits(budget.decisions, claimed_decisions)
            && (budget.millibits.is_none() || cases.count == 0)
        {
            return Ok(None);
        }
        let select = concat!(
            "SELECT CAST(COALESCE(SUM(tasks), 0) AS BIGINT), CAST(COALESCE(SUM(decisions), 0) AS BIGINT),
                    CAST(COALESCE(SUM(millibits), 0) AS BIGINT) FROM ",
            ledger_within!("tasks, decisions", "skill_id || '' = $5 AND tenant_id = $6")
        );
        let select = sql!(select, &lease.skill_id, &lease.tenant_id);
        let used: (i64, i64, i64) = self.in_window(budget.window_seconds, select).one(&mut *tx).await?;
        let recount = "UPDATE grants SET claimed_tasks = $3, claimed_decisions = $4, claimed_window = $5
                       WHERE skill_id = $1 AND tenant_id = $2";
        sql!(recount, &lease.skill_id, &lease.tenant_id, used.0 + tasks, used.1 + cases.count, budget.window_seconds)
            .execute(tx)
            .await?;
        // Results with no bound reserve nothing, but need some of the budget to be left.
        let millibits = cases.millibits.max(cases.count.min(1));
        let claims = [
            (Refusal::TasksSpent, budget.tasks, used.0, tasks),
            (Refusal::DecisionsSpent, budget.decisions, used.1, cases.count),
            (Refusal::BitsSpent, budget.millibits, used.2, millibits),
        ];
        let mut spent =
            claims.into_iter().filter(|(_, limit, used, more)| *more > 0 && limit.is_some_and(|it| *more > it - used));
        Ok(spent.next().map(|(refusal, ..)| refusal))
    }

    /// Counts and audits cases that an agent is about to send to the skill. They stay counted, whatever follows.
    pub async fn count_cases(
        &self,
        lease: &Lease,
        budget: Option<Budget>,
        cases: Cases<'_>,
    ) -> Result<Option<Refusal>> {
        let mut tx = self.db.begin().await?;
        if let Some(refusal) = self.claim(&mut tx, lease, budget, 0, cases).await? {
            return tx.undo().commit().await.map(|()| Some(refusal));
        }
        let recount = "UPDATE grants SET claimed_window = NULL WHERE skill_id = $2 AND tenant_id = $3
                       AND claimed_window <= (SELECT $4 - created_at FROM ledger WHERE task_id = $1)";
        sql!(recount, &lease.id, &lease.skill_id, &lease.tenant_id, self.now()).execute(&mut tx).await?;
        // The row moves to now, or a task that waited longer than the window would get its cases for nothing.
        let count = "UPDATE ledger SET decisions = decisions + $2, reserved_millibits = reserved_millibits + $3,
                     created_at = $4 WHERE task_id = $1";
        sql!(count, &lease.id, cases.count, cases.millibits, self.now()).execute(&mut tx).await?;
        let detail = json!({"task_id": lease.id, "cases": cases.count, "digest": self.cases_digest(&cases)?});
        self.audit(&mut tx, &lease.tenant_id, "cases.counted", detail).await?;
        tx.commit().await.map(|()| None)
    }

    pub(crate) fn cases_digest(&self, cases: &Cases<'_>) -> Result<String> {
        self.keyring.digest("cases", cases.json)
    }

    /// Records one model call as soon as it ends, so that a cancelled or crashed run is metered too.
    pub async fn meter(&self, task_id: &str, tokens: Tokens, is_twin: bool) -> Result<()> {
        let add = if is_twin {
            "UPDATE ledger SET twin_input_tokens = twin_input_tokens + $2, twin_output_tokens = twin_output_tokens + $3,
             cost = cost + $4 WHERE task_id = $1"
        } else {
            "UPDATE ledger SET input_tokens = input_tokens + $2, output_tokens = output_tokens + $3, cost = cost + $4
             WHERE task_id = $1"
        };
        let mut tx = self.db.begin_quick().await?;
        sql!(add, task_id, tokens.input, tokens.output, tokens.cost).execute(&mut tx).await?;
        tx.commit_soon().await
    }

    /// Records a model call that belongs to no task, such as the review of a request.
    pub async fn meter_apart(&self, skill_id: &str, tenant_id: &str, tokens: Tokens) -> Result<()> {
        let add = "INSERT INTO ledger (task_id, skill_id, tenant_id, created_at, tasks, decisions, input_tokens, output_tokens, cost)
                   VALUES ($1, $2, $3, $4, 0, 0, $5, $6, $7)";
        let mut tx = self.db.begin().await?;
        sql!(add, &new_id("call"), skill_id, tenant_id, self.now(), tokens.input, tokens.output, tokens.cost)
            .execute(&mut tx)
            .await?;
        tx.commit().await
    }

    pub async fn used(&self, skill_id: &str, tenant_id: &str, window_seconds: i64) -> Result<Used> {
        macro_rules! select_sums {
            ($($column:ident),*) => {
                concat!(
                    "SELECT CAST(COALESCE(SUM(millibits), 0) AS BIGINT) AS millibits",
                    $(", ", select_sums!(@sum $column),)*
                    " FROM ",
                    ledger_within!(
                        "tasks, decisions, billed_tasks, billed_decisions, input_tokens, output_tokens, twin_input_tokens,
                         twin_output_tokens",
                        "skill_id || '' = $5 AND tenant_id = $6"
                    )
                )
            };
            (@sum $column:ident) => {
                concat!("CAST(COALESCE(SUM(", stringify!($column), "), 0) AS BIGINT) AS ", stringify!($column))
            };
        }
        let select = select_sums!(
            tasks,
            decisions,
            billed_tasks,
            billed_decisions,
            input_tokens,
            output_tokens,
            twin_input_tokens,
            twin_output_tokens
        );
        self.in_window(window_seconds, sql!(select, skill_id, tenant_id)).one(&self.db).await
    }

    /// Both queries write `skill_id || ''`, so that SQLite takes the tenant's index, which has all that a claim reads.
    fn in_window(&self, seconds: i64, query: Query) -> Query {
        within(self.now().saturating_sub(seconds) + 1, i64::MAX, query)
    }
}
