//! Files that a tenant uploaded, or that a task returned to it.

use serde_json::json;

use crate::db::{Query, Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, Store, new_id};

#[derive(Clone)]
pub struct StoredFile {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    pub purpose: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
}

pub struct NewFile<'a> {
    pub name: &'a str,
    pub purpose: &'a str,
    pub content: Vec<u8>,
    /// In seconds, if that is sooner than the store's retention.
    pub expires_in: Option<i64>,
}

impl Store {
    /// A file that came within a task's request is deleted with that task.
    pub async fn upload_file(&self, tenant_id: &str, task_id: Option<&str>, new: NewFile<'_>) -> Result<StoredFile> {
        let file = self.write_file(new_id("file"), new).await?;
        let recorded = async {
            let mut tx = self.db.begin().await?;
            self.record_file(&mut tx, tenant_id, task_id, &file).await.map(|()| tx)
        }
        .await;
        // A commit that fails may have been made all the same, so only an earlier failure frees the blob.
        if recorded.is_err() {
            self.discard_blob(&file.id).await;
        }
        recorded?.commit().await.map(|()| file)
    }

    /// Writes the content. No tenant can reach it until the file is recorded.
    pub async fn write_file(&self, id: String, new: NewFile<'_>) -> Result<StoredFile> {
        let (NewFile { name, purpose, content, expires_in }, created_at) = (new, self.now());
        let (bytes, expires_at) = (content.len() as i64, self.kept_for(expires_in).map(|seconds| created_at + seconds));
        self.put_blob(&id, content).await?;
        Ok(StoredFile { id, name: name.to_owned(), bytes, purpose: purpose.to_owned(), created_at, expires_at })
    }

    pub(crate) async fn record_file(
        &self,
        tx: &mut Tx,
        tenant_id: &str,
        task_id: Option<&str>,
        file: &StoredFile,
    ) -> Result<()> {
        let StoredFile { id, name, bytes, purpose, created_at, expires_at } = file;
        let name = self.keyring.encrypt_json(&name_context(id), name)?;
        let insert = "INSERT INTO files VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        sql!(insert, id, tenant_id, &name, *bytes, purpose, *created_at, *expires_at, task_id)
            .execute(tx)
            .await
            .map(drop)
    }

    pub async fn file(&self, tenant_id: &str, id: &str) -> Result<Option<StoredFile>> {
        let select =
            "SELECT id, name, bytes, purpose, created_at, expires_at FROM files WHERE tenant_id = $1 AND id = $2";
        Ok(self.read_files(sql!(select, tenant_id, id)).await?.pop())
    }

    pub async fn files(&self, tenant_id: &str, purpose: Option<&str>, page: &Page) -> Result<Vec<StoredFile>> {
        let select = paged!(
            page,
            "SELECT id, name, bytes, purpose, created_at, expires_at FROM files
             WHERE tenant_id = $3 AND purpose = COALESCE($4, purpose)",
            "id",
            tenant_id,
            purpose
        );
        self.read_files(select).await
    }

    async fn read_files(&self, query: Query) -> Result<Vec<StoredFile>> {
        let open = |(id, name, bytes, purpose, created_at, expires_at): (String, Ciphertext, _, _, _, _)| {
            let name = self.keyring.decrypt_json(&name_context(&id), &name)?;
            Ok(StoredFile { id, name, bytes, purpose, created_at, expires_at })
        };
        query.all(&self.db).await?.into_iter().map(open).collect()
    }

    pub async fn file_content(&self, file: &StoredFile) -> Result<Vec<u8>> {
        self.blob(&file.id).await
    }

    /// False if the tenant has no such file.
    pub async fn delete_file(&self, tenant_id: &str, id: &str) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let delete = sql!("DELETE FROM files WHERE tenant_id = $1 AND id = $2 RETURNING id", tenant_id, id);
        if self.delete_files(&mut tx, delete).await? == 0 {
            return Ok(false);
        }
        self.audit(&mut tx, tenant_id, "file.deleted", json!({"file_id": id})).await?;
        tx.commit().await?;
        self.remove_condemned_blobs().await.map(|()| true)
    }

    /// `delete` returns the files' ids. This returns how many there were.
    pub(crate) async fn delete_files(&self, tx: &mut Tx, delete: Query) -> Result<usize> {
        let ids: Vec<(String,)> = delete.all(&mut *tx).await?;
        for (id,) in &ids {
            self.condemn_blob(tx, id).await?;
        }
        Ok(ids.len())
    }
}

fn name_context(id: &str) -> String {
    format!("{id}/name")
}
