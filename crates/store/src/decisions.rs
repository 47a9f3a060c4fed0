//! The distinct answers that each customer has received. Only a new one adds bits to the ledger.

use std::sync::LazyLock;

use crate::db::{Query, Tx, Value, sql};
use crate::error::Result;
use crate::{Ciphertext, Lease, Store};

/// A statement for each of 10,000 rows would keep SQLite's one writer for too long.
const ROWS_AT_ONCE: usize = 50;
static INSERT_ONE: LazyLock<String> = LazyLock::new(|| insert(1));
static INSERT_MANY: LazyLock<String> = LazyLock::new(|| insert(ROWS_AT_ONCE));

pub struct Decision {
    pub operation: String,
    pub digest: String,
    pub millibits: i64,
    pub content: Option<Ciphertext>,
}

fn insert(rows: usize) -> String {
    let row = |first: usize| format!("($1, $2, ${first}, ${}, $3, ${}, ${}, $4)", first + 1, first + 2, first + 3);
    let rows: Vec<String> = (0..rows).map(|index| row(5 + 4 * index)).collect();
    format!("INSERT INTO decisions VALUES {} ON CONFLICT DO NOTHING RETURNING millibits", rows.join(", "))
}

impl Store {
    /// For decisions that a customer sees while the task runs.
    pub async fn add_decisions(&self, lease: &Lease, decisions: &[Decision]) -> Result<()> {
        let mut tx = self.db.begin().await?;
        self.record_decisions(&mut tx, lease, decisions).await?;
        tx.commit().await
    }

    pub(crate) async fn record_decisions(&self, tx: &mut Tx, lease: &Lease, decisions: &[Decision]) -> Result<()> {
        if decisions.is_empty() {
            return Ok(());
        }
        // Or two tasks with the same answers in another order could wait for each other.
        self.lock_grant(tx, &lease.skill_id, &lease.tenant_id).await?;
        let (many, rest) = decisions.as_chunks::<ROWS_AT_ONCE>();
        let mut new = Vec::new();
        for rows in Vec::from_iter(many.iter().map(|rows| &rows[..]).chain(rest.chunks(1))) {
            let mut args: Vec<Value> = vec![
                (&lease.skill_id).into(),
                (&lease.tenant_id).into(),
                (&lease.id).into(),
                self.case_expiry().into(),
            ];
            for Decision { operation, digest, millibits, content } in rows {
                args.extend([digest.into(), operation.into(), (*millibits).into(), content.as_ref().into()]);
            }
            let sql = LazyLock::force(if rows.len() == 1 { &INSERT_ONE } else { &INSERT_MANY });
            new.extend(Query { sql: sql.into(), args }.all::<(i64,)>(&mut *tx).await?);
        }
        let settle = "UPDATE ledger SET millibits = millibits + $2,
                      reserved_millibits = CASE WHEN reserved_millibits > $3 THEN reserved_millibits - $3 ELSE 0 END
                      WHERE task_id = $1";
        let (learned, all) = (new.iter().map(|(millibits,)| millibits), decisions.iter().map(|it| it.millibits));
        sql!(settle, &lease.id, learned.sum::<i64>(), all.sum::<i64>()).execute(tx).await?;
        if !new.is_empty() && decisions.iter().any(|decision| decision.content.is_some()) {
            self.ask_for_review(tx, &lease.skill_id, &lease.tenant_id).await?;
        }
        Ok(())
    }

    /// The latest cases and results of one customer, or of all.
    pub async fn decisions(
        &self,
        skill_id: &str,
        tenant_id: Option<&str>,
        operation: &str,
        limit: i64,
    ) -> Result<Vec<Ciphertext>> {
        let select = "SELECT content FROM decisions WHERE skill_id = $1 AND operation = $2 AND content IS NOT NULL
                      AND (tenant_id = $3 OR $3 IS NULL) ORDER BY task_id DESC LIMIT $4";
        let rows: Vec<(Ciphertext,)> = sql!(select, skill_id, operation, tenant_id, limit).all(&self.db).await?;
        Ok(rows.into_iter().map(|(content,)| content).collect())
    }
}
