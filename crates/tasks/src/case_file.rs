//! The file that a direct call's cases came in. It is read at admission, and again to put the results in its form.

use skillkeep_package::{CaseFile, Operation};
use skillkeep_store::Store;

use crate::{Code, Problem, Result};

/// As for cases in a request's body.
const MAX_BYTES: i64 = 8_000_000;

pub(crate) async fn content(store: &Store, tenant_id: &str, id: &str) -> Result<Vec<u8>> {
    let file = store.file(tenant_id, id).await?.ok_or_else(|| Problem::not_found("file").at("cases_file"))?;
    if file.bytes > MAX_BYTES {
        let message = format!("`cases_file` is past the limit of {} MB.", MAX_BYTES / 1_000_000);
        return Err(Code::TooLarge.because(message).at("cases_file"));
    }
    Ok(store.file_content(&file).await?)
}

pub(crate) fn read(content: &[u8], operation: &Operation) -> Result<CaseFile> {
    Ok(CaseFile::read(content, Some(&operation.input), operation.max_cases())?)
}
