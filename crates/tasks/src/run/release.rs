//! The output filter, and the projection of a run to its customer's tier.

use std::sync::Arc;

use skillkeep_guard::{Leak, Release, ReleasedFile, Trace};
use skillkeep_store::{Content, Ending, Store, StoredFile};
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::{Job, Ran};
use crate::layer::Next;
use crate::{Gateway, Result};

pub(super) async fn filter_and_project(
    gateway: Arc<Gateway>,
    job: Arc<Job>,
    next: Next<Arc<Job>, (Ran, Trace)>,
) -> Result<Ending> {
    let (Ran { output, decisions, twin, mut record }, trace) = next.oneshot(job.clone()).await?;
    let error = output.as_ref().err().map(|problem| problem.to_json().to_string());
    let (keyring, stack, owned) =
        (gateway.store.keyring.clone(), skillkeep_agent::stack(gateway.model.as_ref()), job.clone());
    let release = move || -> Result<_> {
        let (Job { filter, lease, .. }, mut leak) = (&*owned, Leak::default());
        let output = output.ok().inspect(|raw| record.set_output(raw)).map(|raw| filter.output(raw, &mut leak));
        let (released, files) = Release { output, trace, twin, stack }.project(lease.tier);
        let released = (Content::Released, released.encrypt(&keyring, &lease.id)?);
        Ok((vec![released, (Content::Raw, record.encrypt(&keyring, &lease.id)?)], files, leak))
    };
    let (contents, files, leak) = spawn_blocking(release).await??;
    if let Some(detail) = leak.finding() {
        job.report(&gateway, "output_redacted", &detail, job.terms.policy.hold_on_redaction()).await?;
    }
    Ok(Ending { error, decisions, contents, files: write_files(&gateway.store, files).await? })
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
