//! Looks for a probe that is split among accounts. It makes a finding and never a hold, or one customer could frame another.

use std::collections::BTreeMap;

use skillkeep_guard::Window;
use skillkeep_store::{StoreError, StoredBatch};
use tokio::task::spawn_blocking;

use crate::audit::{WINDOW, open};
use crate::findings::Report;
use crate::{Gateway, Result};

/// False if more batches may be waiting.
pub(super) async fn audit(gateway: &Gateway, skill_id: &str) -> Result<bool> {
    let new = gateway.store.unpooled_batches(skill_id, WINDOW).await?;
    if new.is_empty() {
        return Ok(true);
    }
    let latest = BTreeMap::from_iter(new.iter().map(|batch| (batch.tenant_id.clone(), batch.position)));
    let known = gateway.store.pooled_batches(skill_id, WINDOW).await?;
    let (keyring, id) = (gateway.store.keyring.clone(), skill_id.to_owned());
    let examine = move || {
        let mut tenants: Vec<&str> = known.iter().chain(&new).map(|batch| batch.tenant_id.as_str()).collect();
        tenants.sort_unstable();
        tenants.dedup();
        let (mut window, mut found) = (Window::default(), Vec::new());
        for (place, stored) in known.iter().chain(&new).enumerate().filter(|_| tenants.len() > 1) {
            let StoredBatch { tenant_id, task_id, .. } = stored;
            let (batch, sender) =
                (open(&keyring, &id, stored)?, tenants.partition_point(|it| *it < tenant_id.as_str()));
            if let Some(probe) = (place >= known.len()).then(|| window.examine_pooled(&batch, sender)).flatten() {
                let senders = Vec::from_iter(probe.senders.iter().map(|sender| tenants[*sender]));
                found.push((tenant_id.clone(), task_id.clone(), Report::pooled_probe(&probe, &senders)));
            }
            window.add(&batch, sender);
        }
        Ok::<_, StoreError>(found)
    };
    for (tenant_id, task_id, report) in spawn_blocking(examine).await?? {
        gateway.report_on(skill_id, &tenant_id, Some(&task_id), report).await?;
    }
    gateway.store.mark_pooled(skill_id, &Vec::from_iter(latest), WINDOW).await?;
    Ok(gateway.store.unpooled_batches(skill_id, 1).await?.is_empty())
}
