//! Files on their way in: their names, and those that come within a request.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use skillkeep_store::{NewFile, Store, StoredFile};

use crate::{Code, Result};

const MAX_NAME_BYTES: usize = 255;

#[derive(Serialize)]
pub struct InlineFile {
    pub name: String,
    pub content: InlineContent,
}

#[derive(Serialize)]
pub enum InlineContent {
    Bytes(Vec<u8>),
    Base64(String),
}

/// The last part of the name, which becomes the last part of a path in the sandbox.
pub fn file_name(given: &str) -> Result<&str> {
    let name = given.rsplit(['/', '\\']).next().unwrap_or(given);
    if name.trim_matches('.').is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(
            Code::InvalidRequest.because(format!("A file's name has 1 to {MAX_NAME_BYTES} bytes, on one line."))
        );
    }
    Ok(name)
}

impl InlineFile {
    /// What it returns has the name as it was given, since a case may use that.
    pub(crate) async fn upload(self, store: &Store, tenant_id: &str, task_id: &str) -> Result<StoredFile> {
        let name = file_name(&self.name)?;
        let content = match self.content {
            InlineContent::Bytes(bytes) => bytes,
            InlineContent::Base64(text) => BASE64_STANDARD
                .decode(String::from_iter(text.split_whitespace()))
                .map_err(|error| Code::InvalidRequest.because(format!("The file {name:?} is not base64: {error}")))?,
        };
        let new = NewFile { name, purpose: "user_data", content, expires_in: None };
        let file = store.upload_file(tenant_id, Some(task_id), new).await?;
        Ok(StoredFile { name: self.name, ..file })
    }
}
