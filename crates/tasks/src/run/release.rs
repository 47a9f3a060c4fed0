//! The output filter, and the projection of a run to its customer's tier.

use std::sync::Arc;

use skillkeep_guard::{Output, RawOutput, Received, Release, ReleasedFile, Trace};
use skillkeep_store::{Content, Ending, Lease, Store, StoredFile};
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::{Job, Ran};
use crate::findings::Report;
use crate::layer::Next;
use crate::{Gateway, Result};

pub(super) async fn filter_and_project(
    gateway: Arc<Gateway>,
    job: Arc<Job>,
    next: Next<Arc<Job>, (Ran, Trace)>,
) -> Result<Ending> {
    let (Ran { output, decisions, twin, mut record }, trace) = next.oneshot(job.clone()).await?;
    let error = output.as_ref().err().map(|problem| problem.to_json().to_string());
    let output = match output {
        Ok(raw) => {
            record.set_output(&raw);
            Some(filter(&gateway, &job, raw).await?)
        }
        Err(_) => None,
    };
    let (keyring, stack) = (&gateway.store.keyring, skillkeep_agent::stack(gateway.model.as_ref()));
    let (released, files) = Release { output, trace, twin, stack }.project(job.lease.tier);
    let released = (Content::Released, released.encrypt(keyring, &job.lease.id)?);
    let contents = vec![released, (Content::Raw, record.encrypt(keyring, &job.lease.id)?)];
    Ok(Ending { error, decisions, contents, files: write_files(&gateway.store, files).await? })
}

/// Tasks that end at once must not each get the whole allowance, so a pass on an outdated ledger is made again.
async fn filter(gateway: &Gateway, job: &Arc<Job>, raw: RawOutput) -> Result<Output> {
    if !job.filter.is_watching() {
        return Ok(job.filter.pass(None).output(&raw));
    }
    let (store, Lease { skill_id, tenant_id, .. }, raw) = (&gateway.store, &job.lease, Arc::new(raw));
    loop {
        let (revision, stored) = store.received_pieces(skill_id, tenant_id).await?;
        let received =
            stored.map(|stored| Received::decrypt(&store.keyring, skill_id, tenant_id, &stored)).transpose()?;
        let (owned, raw, received) = (job.clone(), raw.clone(), received.unwrap_or_default());
        let (output, (leak, grown)) = spawn_blocking(move || {
            // The owner has the skill already.
            let mut pass = owned.filter.pass(owned.terms.limits.as_ref().map(|_| &received));
            (pass.output(&raw), pass.finish())
        })
        .await?;
        if let Some(grown) = grown.map(|grown| grown.encrypt(&store.keyring, skill_id, tenant_id)).transpose()?
            && !store.replace_received_pieces(skill_id, tenant_id, revision, &grown).await?
        {
            continue;
        }
        if let Some(report) = Report::output(&job.terms, &leak) {
            gateway.report(&job.lease, true, report).await?;
        }
        return Ok(output);
    }
}

async fn write_files(store: &Store, files: Vec<ReleasedFile>) -> Result<Vec<StoredFile>> {
    let mut stored = Vec::new();
    for ReleasedFile { id, name, content } in files {
        // The same file may go back in with a later task, where its name becomes one part of a path.
        let name = name.rsplit('/').next().unwrap_or_default();
        stored.push(store.write_file(id, name, "task_output", content).await?);
    }
    Ok(stored)
}
