//! Checks a direct call's cases against the card, and places the files that they name.

use std::collections::BTreeSet;
use std::sync::Arc;

use skillkeep_agent::input_path;
use skillkeep_package::InvalidCase;
use skillkeep_store::{Store, StoredFile};
use tokio::task::spawn_blocking;

use super::planning::{MAX_FILES, add_size, invalid, within_limit};
use crate::catalog::Hosted;
use crate::plan::{PlacedFile, Plan, Work};
use crate::{Problem, Result, case_file};

pub(super) async fn fit_to_operation(
    store: &Store,
    tenant_id: &str,
    hosted: &Arc<Hosted>,
    inline: &[StoredFile],
    plan: &mut Plan,
) -> Result<()> {
    let (Work::Operation { name, cases, cases_file }, package) = (&mut plan.work, &hosted.skill.package) else {
        return Ok(());
    };
    let index = package.operations.iter().position(|operation| operation.name == *name).ok_or_else(|| {
        let known: Vec<&str> = package.operations.iter().map(|operation| operation.name.as_str()).collect();
        invalid("operation", &format!("The skill has no operation named {name:?}. It has: {known:?}."))
    })?;
    let (operation, mut file) = (&package.operations[index], None);
    let id_of = |given: &str| inline.iter().find(|file| file.name == given).map_or(given, |file| &file.id).to_owned();
    if let Some(id) = cases_file {
        *id = id_of(id);
        let (content, package) = (case_file::content(store, tenant_id, id).await?, package.clone());
        let read = spawn_blocking(move || case_file::read(&content, &package.operations[index])).await??;
        *cases = std::mem::take(&mut file.insert(read).cases);
    }
    let locate = |invalid: InvalidCase| match &file {
        Some(file) => Problem::from(file.locate(&invalid)),
        None => invalid.into(),
    };
    within_limit("cases", cases.len(), operation.max_cases(), "cases")?;
    operation.check_cases(cases).map_err(locate)?;
    for case in cases.iter_mut().filter(|_| !inline.is_empty()) {
        operation.input.replace_file_fields(case, id_of);
    }
    let (mut seen, mut total_bytes) = (BTreeSet::new(), 0);
    for (index, case) in cases.iter().enumerate() {
        for pointer in operation.input.file_fields(case) {
            let id = case.pointer(&pointer).and_then(|id| id.as_str()).unwrap_or_default();
            if !seen.insert(id) {
                continue;
            }
            within_limit("files", seen.len(), MAX_FILES, "files")?;
            let Some(file) = store.file(tenant_id, id).await? else {
                let field = pointer.trim_start_matches('/').replace('/', ".");
                return Err(locate(InvalidCase {
                    index,
                    field,
                    reason: "it is not the id of one of your files".into(),
                }));
            };
            add_size(&mut total_bytes, file.bytes)?;
            plan.files.push(PlacedFile {
                id: file.id,
                path: input_path(plan.files.len(), &file.name),
                is_answer: false,
            });
        }
    }
    Ok(())
}
