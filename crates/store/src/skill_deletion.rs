//! Deleting a skill or a version. The ledger, the audit chain and what customers were sent all stay.

use serde_json::json;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::{Skill, Store};

impl Store {
    /// Also deletes all else that could quote the skill: raw runs, findings, and what the defences kept.
    pub async fn delete_skill(&self, skill: &Skill) -> Result<()> {
        let mut tx = self.db.begin().await?;
        sql!("UPDATE skills SET deleted_at = $2 WHERE id = $1", &skill.id, self.now()).execute(&mut tx).await?;
        let revoke = "UPDATE grants SET revoked_at = $2 WHERE skill_id = $1 AND revoked_at IS NULL";
        sql!(revoke, &skill.id, self.now()).execute(&mut tx).await?;
        for delete in [
            "DELETE FROM task_contents WHERE kind = 'raw' AND task_id IN (SELECT task_id FROM ledger WHERE skill_id = $1)",
            "DELETE FROM findings WHERE skill_id = $1",
            "DELETE FROM received_pieces WHERE skill_id = $1",
            "DELETE FROM decisions WHERE skill_id = $1",
            "DELETE FROM case_batches WHERE skill_id = $1",
            "DELETE FROM review_queue WHERE skill_id = $1",
            "DELETE FROM exposures WHERE skill_id = $1",
            "DELETE FROM secrets WHERE skill_id = $1",
            "DELETE FROM state_folders WHERE skill_id = $1",
            "DELETE FROM verifications WHERE skill_id = $1",
            // Those of a task that has not ended go as it does, with their records.
            "UPDATE effects SET expires_at = 0 WHERE skill_id = $1
             AND task_id NOT IN (SELECT id FROM tasks WHERE lease_until IS NOT NULL)",
        ] {
            sql!(delete, &skill.id).execute(&mut tx).await?;
        }
        self.delete_versions(tx, skill, None).await
    }

    /// False, with nothing changed, if it is the default one.
    pub async fn delete_version(&self, skill: &Skill, number: i64) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let lock = sql!("UPDATE skills SET name = name WHERE id = $1 AND default_version <> $2", &skill.id, number);
        if lock.execute(&mut tx).await? == 0 {
            return Ok(false);
        }
        let grants = sql!("SELECT tenant_id, versions FROM grants WHERE skill_id = $1 AND versions <> '[]'", &skill.id);
        for (tenant_id, versions) in grants.all::<(String, String)>(&mut tx).await? {
            let mut versions: Vec<i64> = serde_json::from_str(&versions)?;
            versions.retain(|version| *version != number);
            let update = "UPDATE grants SET versions = $3 WHERE skill_id = $1 AND tenant_id = $2";
            sql!(update, &skill.id, &tenant_id, &json!(versions).to_string()).execute(&mut tx).await?;
        }
        self.delete_versions(tx, skill, Some(number)).await.map(|()| true)
    }

    async fn delete_versions(&self, mut tx: Tx, skill: &Skill, number: Option<i64>) -> Result<()> {
        for delete in [
            "DELETE FROM reference_results WHERE skill_id = $1 AND version = COALESCE($2, version)",
            "DELETE FROM assessments WHERE skill_id = $1 AND version = COALESCE($2, version)",
        ] {
            sql!(delete, &skill.id, number).execute(&mut tx).await?;
        }
        let versions = "DELETE FROM skill_versions WHERE skill_id = $1 AND number = COALESCE($2, number)
                        RETURNING package_blob, dependencies_blob";
        for (package, dependencies) in
            sql!(versions, &skill.id, number).all::<(String, Option<String>)>(&mut tx).await?
        {
            for blob in [package].into_iter().chain(dependencies) {
                self.condemn_blob(&mut tx, &blob).await?;
            }
        }
        let action = if number.is_some() { "skill.version_deleted" } else { "skill.deleted" };
        self.audit(&mut tx, &skill.vendor_id, action, json!({"skill_id": skill.id, "version": number})).await?;
        tx.commit().await?;
        self.remove_condemned_blobs().await
    }
}
