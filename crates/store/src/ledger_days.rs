//! The ledger's sums by day. A span of time is its whole days, and only the rows that those leave out.

use crate::Store;
use crate::db::{Query, Value, sql};
use crate::error::Result;

const DAY_SECONDS: i64 = 24 * 60 * 60;
/// A worker may still meter a task for a moment after it is cancelled.
const SETTLING_SECONDS: i64 = 60;
const ROWS_AT_ONCE: i64 = 2_000;

/// A subquery of the rows that `whose` picks within a span, which takes `$1` to `$4`. `millibits` has what is reserved.
macro_rules! ledger_within {
    ($columns:literal, $whose:literal) => {
        concat!(
            "(SELECT millibits, ", $columns, " FROM ledger_days WHERE ", $whose, " AND created_at >= $2 AND created_at < $3",
            ledger_within!(@rows $columns, $whose, "is_summed = 0 AND created_at >= $1 AND created_at < $4"),
            ledger_within!(@rows $columns, $whose, "is_summed = 1 AND created_at >= $1 AND created_at < $2"),
            ledger_within!(@rows $columns, $whose, "is_summed = 1 AND created_at >= $3 AND created_at < $4"),
            ") span"
        )
    };
    (@rows $columns:literal, $whose:literal, $when:literal) => {
        concat!(" UNION ALL SELECT millibits + reserved_millibits, ", $columns, " FROM ledger WHERE ", $whose, " AND ", $when)
    };
}
pub(crate) use ledger_within;

/// Puts a span's bounds before the query's own arguments: its start, those of its whole days, and its end.
pub(crate) fn within(start: i64, end: i64, mut query: Query) -> Query {
    let start = start.max(0);
    let first_day = (start.saturating_add(DAY_SECONDS - 1) / DAY_SECONDS * DAY_SECONDS).min(end);
    let after_days = (end / DAY_SECONDS * DAY_SECONDS).max(first_day);
    query.args.splice(..0, [start, first_day, after_days, end].map(Value::from));
    query
}

impl Store {
    /// Sums some of the rows whose tasks have ended. False if there were none.
    pub async fn sum_ledger(&self) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        // A deleted task's end is not known, so its row waits a day.
        // No other transaction sees the 2, or can take these rows meanwhile.
        let take = "UPDATE ledger SET is_summed = 2 WHERE is_summed + 0 = 0 AND task_id IN (
                        SELECT task_id FROM ledger l WHERE is_summed = 0 AND created_at <= $1 AND COALESCE(
                            (SELECT COALESCE(finished_at, $1 + 1) FROM tasks WHERE id = l.task_id), created_at + 86400
                        ) <= $1 LIMIT $2)
                    RETURNING tenant_id";
        let taken: Vec<(String,)> = sql!(take, self.now() - SETTLING_SECONDS, ROWS_AT_ONCE).all(&mut tx).await?;
        macro_rules! add {
            ($($column:literal),*) => {
                concat!(
                    "INSERT INTO ledger_days SELECT tenant_id, skill_id, created_at / 86400 * 86400, price, SUM(tasks)",
                    $(", SUM(", $column, ")",)*
                    " FROM ledger WHERE tenant_id = $1 AND is_summed = 2 GROUP BY 1, 2, 3, 4
                     ON CONFLICT (tenant_id, skill_id, created_at, price) DO UPDATE SET tasks = ledger_days.tasks + excluded.tasks",
                    $(", ", $column, " = ledger_days.", $column, " + excluded.", $column,)*
                )
            };
        }
        let add = add!(
            "decisions",
            "millibits",
            "billed_tasks",
            "billed_decisions",
            "input_tokens",
            "output_tokens",
            "twin_input_tokens",
            "twin_output_tokens",
            "cost"
        );
        for (tenant_id,) in std::collections::BTreeSet::from_iter(&taken) {
            sql!(add, tenant_id).execute(&mut tx).await?;
            sql!("UPDATE ledger SET is_summed = 1 WHERE tenant_id = $1 AND is_summed = 2", tenant_id)
                .execute(&mut tx)
                .await?;
        }
        tx.commit().await.map(|()| !taken.is_empty())
    }
}
