//! What a vendor is told of the defences' actions, and the holds that repeated findings lead to.

use serde_json::{Value, json};

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, Store, new_id};

#[derive(Clone, Copy)]
pub struct NewFinding<'a> {
    pub skill_id: &'a str,
    pub tenant_id: &'a str,
    pub task_id: Option<&'a str>,
    pub kind: &'a str,
    pub detail: &'a str,
    /// A list.
    pub evidence: &'a Value,
    pub standing: Standing,
    pub topic: Option<&'a Topic>,
}

/// A finding is dropped if the skill has one with the same topic within the time.
pub struct Topic {
    pub name: String,
    pub within_seconds: i64,
}

#[derive(Clone, Copy)]
pub enum Standing {
    Counted(HoldRule),
    Noted,
    /// The defence changed nothing.
    Monitored,
}

/// Holds the grant once it has this many findings of one kind within the time.
#[derive(Clone, Copy)]
pub struct HoldRule {
    pub findings: i64,
    pub within_seconds: i64,
}

#[derive(serde::Deserialize)]
struct Row {
    id: String,
    skill_id: String,
    kind: String,
    tenant_id: String,
    task_id: Option<String>,
    version: Option<i64>,
    standing: String,
    detail: Option<Ciphertext>,
    created_at: i64,
}

pub struct Finding {
    pub id: String,
    pub skill_id: String,
    pub kind: String,
    pub tenant_id: String,
    pub task_id: Option<String>,
    pub version: Option<i64>,
    pub detail: String,
    pub evidence: Value,
    pub is_monitored: bool,
    pub created_at: i64,
}

impl Store {
    pub async fn add_finding(&self, finding: NewFinding<'_>) -> Result<()> {
        let NewFinding { skill_id, tenant_id, kind, .. } = finding;
        let mut tx = self.db.begin().await?;
        // Taken first, so that findings made at once are all counted.
        self.lock_grant(&mut tx, skill_id, tenant_id).await?;
        if !self.insert_finding(&mut tx, finding).await? {
            return Ok(());
        }
        if let Standing::Counted(rule) = finding.standing {
            let hold = sql!(
                "UPDATE grants SET held_at = $4 WHERE skill_id = $1 AND tenant_id = $2 AND held_at IS NULL AND $5 <= (
                    SELECT COUNT(DISTINCT COALESCE(f.task_id, f.id)) FROM findings f
                    WHERE f.skill_id = $1 AND f.tenant_id = $2 AND f.kind = $3
                    AND f.standing = 'counted' AND f.created_at > $6 AND f.id > grants.forgiven_until)",
                skill_id,
                tenant_id,
                kind,
                self.now(),
                rule.findings,
                self.now().saturating_sub(rule.within_seconds)
            );
            if hold.execute(&mut tx).await? == 1 {
                let count = if rule.findings == 1 { "a finding".into() } else { format!("{} findings", rule.findings) };
                let detail = format!("The grant is held after {count} of the kind {kind}.");
                let (evidence, standing) = (&json!([]), Standing::Noted);
                self.insert_finding(
                    &mut tx,
                    NewFinding { kind: "grant_held", detail: &detail, evidence, standing, topic: None, ..finding },
                )
                .await?;
            }
        }
        tx.commit().await
    }

    /// False if its topic was told of already, or its skill is deleted.
    async fn insert_finding(&self, tx: &mut Tx, finding: NewFinding<'_>) -> Result<bool> {
        let NewFinding { skill_id, tenant_id, task_id, kind, detail, evidence, standing, topic } = finding;
        let vendor = sql!("SELECT vendor_id FROM skills WHERE id = $1 AND deleted_at IS NULL", skill_id);
        let Some((vendor_id,)) = vendor.optional::<(String,)>(&mut *tx).await? else { return Ok(false) };
        let digest = topic.map(|topic| self.keyring.digest(kind, topic.name.as_bytes())).transpose()?;
        if let Some(topic) = topic {
            let told = "SELECT id FROM findings WHERE skill_id = $1 AND topic = $2 AND created_at > $3 LIMIT 1";
            let told = sql!(told, skill_id, digest.as_deref(), self.now().saturating_sub(topic.within_seconds));
            if told.optional::<(String,)>(&mut *tx).await?.is_some() {
                return Ok(false);
            }
        }
        let standing = match standing {
            Standing::Counted(_) => "counted",
            Standing::Noted => "noted",
            Standing::Monitored => "monitored",
        };
        let id = new_id("finding");
        let content = self.keyring.encrypt_json(&id, &(detail, evidence))?;
        let insert = "INSERT INTO findings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
                      (SELECT version FROM tasks WHERE id = $4))";
        let (now, expires_at) = (self.now(), self.case_expiry());
        sql!(insert, &id, skill_id, tenant_id, task_id, kind, standing, &content, now, digest.as_deref(), expires_at)
            .execute(tx)
            .await?;
        let record = json!({"finding_id": id, "kind": kind, "skill_id": skill_id, "tenant_id": tenant_id});
        self.audit(tx, &vendor_id, "finding.made", record).await?;
        // The evidence may quote the skill, so it stays behind the API.
        let event = json!({
            "id": id, "object": "finding", "kind": kind, "skill_id": skill_id, "tenant_id": tenant_id, "task_id": task_id,
            "detail": detail, "monitored": standing == "monitored", "created_at": self.now(),
        });
        self.announce(tx, &vendor_id, "finding.created", event).await.map(|()| true)
    }

    /// Of one customer, or of all.
    pub async fn findings(&self, skill_id: &str, tenant_id: Option<&str>, page: &Page) -> Result<Vec<Finding>> {
        let select = paged!(
            page,
            "SELECT * FROM findings WHERE skill_id = $3 AND tenant_id = COALESCE($4, tenant_id)",
            "id",
            skill_id,
            tenant_id
        );
        select.all(&self.db).await?.into_iter().map(|row| self.open_finding(row)).collect()
    }

    pub async fn finding(&self, id: &str) -> Result<Option<Finding>> {
        let row = sql!("SELECT * FROM findings WHERE id = $1", id).optional(&self.db).await?;
        row.map(|row| self.open_finding(row)).transpose()
    }

    /// How many each tenant has had since then.
    pub async fn finding_counts(&self, skill_id: &str, since: i64) -> Result<Vec<(String, i64)>> {
        let select =
            "SELECT tenant_id, COUNT(*) FROM findings WHERE skill_id = $1 AND created_at > $2 GROUP BY tenant_id";
        sql!(select, skill_id, since).all(&self.db).await
    }

    fn open_finding(&self, row: Row) -> Result<Finding> {
        let Row { id, skill_id, kind, tenant_id, task_id, version, standing, detail, created_at } = row;
        let (detail, evidence) = match detail {
            Some(content) => self.keyring.decrypt_json(&id, &content)?,
            None => ("The details have expired.".to_owned(), json!([])),
        };
        let is_monitored = standing == "monitored";
        Ok(Finding { id, skill_id, kind, tenant_id, task_id, version, detail, evidence, is_monitored, created_at })
    }
}
