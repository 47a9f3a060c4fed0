//! A tenant's webhooks, and the outbox of events for them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::keyring::hmac;
use crate::page::paged;
use crate::text_enum::text_enum;
use crate::{Ciphertext, Page, Store, new_id};

/// Longer than one attempt can take.
const LEASE_SECONDS: i64 = 30;

text_enum!(
    /// What a task is called in the event for its end.
    Announcement { Task = "task", Response = "response" }
);

impl Announcement {
    /// A response is a task under another prefix.
    pub fn id_of(self, task_id: &str) -> String {
        match self {
            Self::Task => task_id.to_owned(),
            Self::Response => task_id.replacen("task_", "resp_", 1),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    key: [u8; 32],
}

pub struct Webhook {
    pub id: String,
    pub endpoint: Endpoint,
    pub pending: i64,
    /// Of the latest attempt.
    pub last_error: Option<String>,
    pub created_at: i64,
}

pub struct Delivery {
    pub id: String,
    /// Counts from 1.
    pub attempt: i64,
    pub endpoint: Endpoint,
    pub body: Vec<u8>,
    pub webhook_id: String,
}

/// Both forms are those of the Standard Webhooks specification.
impl Endpoint {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), key: rand::random() }
    }

    pub fn secret(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(self.key))
    }

    pub fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> Result<String> {
        let signature = hmac(&self.key, &[format!("{id}.{timestamp}.").as_bytes(), body].concat())?;
        Ok(format!("v1,{}", BASE64_STANDARD.encode(signature)))
    }
}

impl Store {
    pub const MAX_WEBHOOKS: i64 = 10;

    /// `None` if the tenant has as many as it may.
    pub async fn add_webhook(&self, tenant_id: &str, url: &str) -> Result<Option<Webhook>> {
        let (id, endpoint, now) = (new_id("webhook"), Endpoint::new(url), self.now());
        let (content, mut tx) = (self.keyring.encrypt_json(&id, &endpoint)?, self.db.begin().await?);
        // First, as it locks the tenant.
        self.audit(&mut tx, tenant_id, "webhook.added", json!({"webhook_id": id})).await?;
        let add = "INSERT INTO webhooks (id, tenant_id, content, created_at) SELECT $1, $2, $3, $4
                   WHERE (SELECT COUNT(*) FROM webhooks WHERE tenant_id = $2) < $5";
        if sql!(add, &id, tenant_id, &content, now, Self::MAX_WEBHOOKS).execute(&mut tx).await? == 0 {
            return Ok(None);
        }
        tx.commit().await.map(|()| Some(Webhook { id, endpoint, pending: 0, last_error: None, created_at: now }))
    }

    pub async fn webhooks(&self, tenant_id: &str, page: &Page) -> Result<Vec<Webhook>> {
        let select = paged!(
            page,
            "SELECT id, content, (SELECT COUNT(*) FROM deliveries WHERE webhook_id = w.id), last_error, created_at
             FROM webhooks w WHERE tenant_id = $3",
            "id",
            tenant_id
        );
        let open = |(id, content, pending, last_error, created_at): (String, Ciphertext, _, _, _)| {
            Ok(Webhook { endpoint: self.keyring.decrypt_json(&id, &content)?, id, pending, last_error, created_at })
        };
        select.all(&self.db).await?.into_iter().map(open).collect()
    }

    /// False if the tenant has no such webhook.
    pub async fn delete_webhook(&self, tenant_id: &str, id: &str) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        if sql!("DELETE FROM webhooks WHERE tenant_id = $1 AND id = $2", tenant_id, id).execute(&mut tx).await? == 0 {
            return Ok(false);
        }
        self.audit(&mut tx, tenant_id, "webhook.deleted", json!({"webhook_id": id})).await?;
        sql!("DELETE FROM deliveries WHERE webhook_id = $1", id).execute(&mut tx).await?;
        tx.commit().await.map(|()| true)
    }

    pub(crate) async fn announce(&self, tx: &mut Tx, tenant_id: &str, event_type: &str, data: Value) -> Result<()> {
        let webhooks =
            sql!("SELECT id FROM webhooks WHERE tenant_id = $1", tenant_id).all::<(String,)>(&mut *tx).await?;
        for (webhook_id,) in webhooks {
            let id = new_id("evt");
            let event =
                json!({"id": id, "object": "event", "type": event_type, "created_at": self.now(), "data": data});
            let content = self.keyring.encrypt_json(&id, &event)?;
            sql!("INSERT INTO deliveries VALUES ($1, $2, $3, 0, $4)", &id, &webhook_id, &content, self.now())
                .execute(tx)
                .await?;
        }
        Ok(())
    }

    /// The oldest event that is due, of a webhook whose id is not within `busy`.
    pub async fn claim_delivery(&self, busy: &[String]) -> Result<Option<Delivery>> {
        let next =
            "SELECT d.id, d.webhook_id, d.content, w.content FROM deliveries d JOIN webhooks w ON w.id = d.webhook_id
                    WHERE d.due_at <= $1 AND $2 NOT LIKE '%' || w.id || '%' ORDER BY d.due_at, d.id LIMIT 1";
        let busy = busy.join(" ");
        let row: Option<(String, String, Ciphertext, Ciphertext)> =
            sql!(next, self.now(), &busy).optional(&self.db).await?;
        let Some((id, webhook_id, event, endpoint)) = row else { return Ok(None) };
        let claim =
            "UPDATE deliveries SET attempt = attempt + 1, due_at = $3 WHERE id = $1 AND due_at <= $2 RETURNING attempt";
        let mut tx = self.db.begin().await?;
        let claimed = sql!(claim, &id, self.now(), self.now() + LEASE_SECONDS).optional(&mut tx).await?;
        tx.commit().await?;
        let body = self.keyring.decrypt(&id, &event)?;
        let endpoint = self.keyring.decrypt_json(&webhook_id, &endpoint)?;
        Ok(claimed.map(|(attempt,)| Delivery { id, attempt, endpoint, body, webhook_id }))
    }

    /// With no wait, the event is done with.
    pub async fn end_attempt(&self, delivery: &Delivery, error: Option<&str>, wait_seconds: Option<i64>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        sql!("UPDATE webhooks SET last_error = $2 WHERE id = $1", &delivery.webhook_id, error).execute(&mut tx).await?;
        let change = match wait_seconds {
            Some(wait) => sql!("UPDATE deliveries SET due_at = $2 WHERE id = $1", &delivery.id, self.now() + wait),
            None => sql!("DELETE FROM deliveries WHERE id = $1", &delivery.id),
        };
        change.execute(&mut tx).await?;
        tx.commit().await
    }
}
