//! The filter's ledger of short pieces, for each skill and customer.

use crate::db::sql;
use crate::error::Result;
use crate::{Ciphertext, Store};

impl Store {
    /// Its revision, which is 0 before the first piece, and its content.
    pub async fn received_pieces(&self, skill_id: &str, tenant_id: &str) -> Result<(i64, Option<Ciphertext>)> {
        let select = "SELECT revision, content FROM received_pieces WHERE skill_id = $1 AND tenant_id = $2";
        let row: Option<(i64, Ciphertext)> = sql!(select, skill_id, tenant_id).optional(self.db.quick()).await?;
        Ok(row.map_or((0, None), |(revision, content)| (revision, Some(content))))
    }

    /// False, with nothing changed, if another task has replaced `revision` meanwhile.
    pub async fn replace_received_pieces(
        &self,
        skill_id: &str,
        tenant_id: &str,
        revision: i64,
        content: &Ciphertext,
    ) -> Result<bool> {
        let replace = "INSERT INTO received_pieces VALUES ($1, $2, $3 + 1, $4) ON CONFLICT (skill_id, tenant_id)
                       DO UPDATE SET revision = $3 + 1, content = $4 WHERE received_pieces.revision = $3";
        let mut tx = self.db.begin().await?;
        let is_replaced = sql!(replace, skill_id, tenant_id, revision, content).execute(&mut tx).await? == 1;
        tx.commit().await.map(|()| is_replaced)
    }
}
