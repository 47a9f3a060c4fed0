//! Files that a tenant uploaded, or that a task returned to it.

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::{Store, new_id};

#[derive(Clone)]
pub struct StoredFile {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    pub purpose: String,
    pub created_at: i64,
}

impl Store {
    pub async fn upload_file(
        &self,
        tenant_id: &str,
        name: &str,
        purpose: &str,
        content: Vec<u8>,
    ) -> Result<StoredFile> {
        let file = self.write_file(new_id("file"), name, purpose, content).await?;
        let recorded = async {
            let mut tx = self.db.begin().await?;
            self.record_file(&mut tx, tenant_id, &file).await?;
            tx.commit().await
        }
        .await;
        if recorded.is_err() {
            self.discard_blob(&file.id).await;
        }
        recorded.map(|()| file)
    }

    /// Writes the content. No tenant can reach it until the file is recorded.
    pub async fn write_file(&self, id: String, name: &str, purpose: &str, content: Vec<u8>) -> Result<StoredFile> {
        let bytes = content.len() as i64;
        self.put_blob(&id, content).await?;
        Ok(StoredFile { id, name: name.to_owned(), bytes, purpose: purpose.to_owned(), created_at: self.now() })
    }

    pub(crate) async fn record_file(&self, tx: &mut Tx, tenant_id: &str, file: &StoredFile) -> Result<()> {
        let name = self.keyring.encrypt_json(&name_context(&file.id), &file.name)?;
        let insert = "INSERT INTO files VALUES ($1, $2, $3, $4, $5, $6)";
        sql!(insert, &file.id, tenant_id, &name, file.bytes, &file.purpose, file.created_at).execute(tx).await?;
        Ok(())
    }

    pub async fn file(&self, tenant_id: &str, id: &str) -> Result<Option<StoredFile>> {
        let select = "SELECT name, bytes, purpose, created_at FROM files WHERE tenant_id = $1 AND id = $2";
        let row: Option<(Vec<u8>, i64, String, i64)> = sql!(select, tenant_id, id).optional(&self.db).await?;
        let Some((name, bytes, purpose, created_at)) = row else { return Ok(None) };
        let name = self.keyring.decrypt_json(&name_context(id), &name.into())?;
        Ok(Some(StoredFile { id: id.to_owned(), name, bytes, purpose, created_at }))
    }

    pub async fn file_content(&self, file: &StoredFile) -> Result<Vec<u8>> {
        self.blob(&file.id).await
    }
}

fn name_context(id: &str) -> String {
    format!("{id}/name")
}
