//! The output filter, and the projection of a run to its customer's tier.

use std::sync::Arc;

use skillkeep_guard::{Output, RawOutput, Release, ReleasedFile, Trace};
use skillkeep_store::{Content, Ending, NewFile, Store, StoreError, StoredFile};
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::filtering::{Matter, filtered};
use super::{Job, Ran};
use crate::compute::compute;
use crate::layer::Next;
use crate::plan::Work;
use crate::{Code, Gateway, Result, case_file};

pub(super) async fn filter_and_project(
    gateway: Arc<Gateway>,
    job: Arc<Job>,
    next: Next<Arc<Job>, (Ran, Trace)>,
) -> Result<Ending> {
    let (Ran { output, decisions, mut received, state, twin, mut record, mut told, mut spoken }, trace) =
        next.oneshot(job.clone()).await?;
    let error = output.as_ref().err().map(|problem| problem.to_json().to_string());
    let has_skill_failed = output.as_ref().is_err_and(|problem| problem.code == Code::SkillFailed);
    let matter =
        if output.as_ref().is_ok_and(RawOutput::is_quick_to_read) { Matter::QuickOutput } else { Matter::Output };
    let output = match output {
        Ok(raw) => {
            record.set_output(&raw);
            let output = Box::pin(filtered(matter, &gateway, &job, &mut told, move |pass| pass.output(&raw))).await?;
            Some(Box::pin(in_form_of_cases(&gateway, &job, output)).await?)
        }
        Err(_) => {
            received.clear();
            None
        }
    };
    let text = output.as_ref().map(Output::text).filter(|text| !text.is_empty());
    let answer_digests = text.map(|text| {
        spoken.end(text);
        let digest = |text| gateway.store.answer_digest(&job.lease, text);
        Ok::<_, StoreError>((digest(text)?, digest(spoken.text())?))
    });
    let answer_digests = answer_digests.transpose()?;
    let (keyring, stack) = (gateway.store.keyring.clone(), skillkeep_agent::stack(gateway.model.as_ref()));
    let is_quick = matter == Matter::QuickOutput && !record.has_steps() && twin.is_none();
    let encode = move || {
        let (released, files) = Release { output, trace, twin, stack }.project(job.lease.tier);
        let released = (Content::Released, released.encrypt(&keyring, &job.lease.id)?);
        Ok::<_, StoreError>((vec![released, (Content::Raw, record.encrypt(&keyring, &job.lease.id)?)], files))
    };
    let (contents, files) = Box::pin(compute(is_quick, encode)).await??;
    let files = Box::pin(write_files(&gateway.store, files)).await?;
    Ok(Ending { error, decisions, answer_digests, received, has_skill_failed, contents, files, state })
}

/// Adds the filtered results as a file, if the cases came in one.
async fn in_form_of_cases(gateway: &Gateway, job: &Arc<Job>, output: Output) -> Result<Output> {
    let Work::Operation { name, cases_file: Some(id), .. } = &job.plan.work else { return Ok(output) };
    let content = case_file::content(&gateway.store, &job.lease.tenant_id, id).await?;
    let (package, name) = (job.hosted.skill.package.clone(), name.clone());
    let add = move || {
        let operation = package.operation(&name).ok_or(StoreError::Damaged)?;
        Ok(output.with_results_file(&case_file::read(&content, operation)?))
    };
    spawn_blocking(add).await?
}

async fn write_files(store: &Store, files: Vec<ReleasedFile>) -> Result<Vec<StoredFile>> {
    let mut stored = Vec::new();
    for ReleasedFile { id, name, content } in files {
        // The same file may go back in with a later task, where its name becomes one part of a path.
        let name = name.rsplit('/').next().unwrap_or_default();
        stored.push(
            store.write_file(id, NewFile { name, purpose: "assistants_output", content, expires_in: None }).await?,
        );
    }
    Ok(stored)
}
