//! `skillkeep audit`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use skillkeep_store::{ChainHead, ChainReport, Store};
use skillkeep_trust::Checkpoint;

use crate::backup::plain;
use crate::output::print;
use crate::serve::open_store;
use crate::settings::StoreArgs;

async fn existing(store: StoreArgs) -> Result<Store> {
    let settings = store.settings()?;
    settings.require_a_store().await.map_err(plain)?;
    open_store(settings).await
}

pub(crate) async fn checkpoint(store: StoreArgs) -> Result<()> {
    let store = existing(store).await?;
    // Or its signature would vouch for what was altered before it.
    let checkpoint = Checkpoint::of(&store).await?;
    let is_whole = store.verify_audit_chains(None).await?.iter().all(|report| report.broken_at.is_none());
    ensure!(is_whole, "a chain is broken already. `skillkeep audit verify` shows which");
    print(&serde_json::to_string_pretty(&checkpoint)?)
}

fn read_checkpoint(path: &Path, store: &Store) -> Result<Vec<ChainHead>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let checkpoint: Checkpoint = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .with_context(|| format!("{} is not what `skillkeep audit checkpoint` prints", path.display()))?;
    ensure!(checkpoint.is_signed_by(store)?, "{} was altered, or is another store's checkpoint", path.display());
    Ok(checkpoint.chains)
}

pub(crate) async fn verify(store: StoreArgs, checkpoint: Option<&Path>) -> Result<bool> {
    let store = existing(store).await?;
    let heads = checkpoint.map(|path| read_checkpoint(path, &store)).transpose()?.unwrap_or_default();
    let reports = store.verify_audit_chains(None).await?;
    for ChainReport { tenant_name, records, broken_at } in &reports {
        print(&match broken_at {
            None => format!("ok      {tenant_name}: {records} records"),
            Some(number) => format!("BROKEN  {tenant_name}: record {number} of {records} is missing or altered"),
        })?;
    }
    let (broken, mut cut) = (reports.iter().filter(|report| report.broken_at.is_some()).count(), 0);
    for head in &heads {
        if !store.has_reached(head).await? {
            let name = store.tenant(&head.tenant_id).await?.map_or(head.tenant_id.clone(), |tenant| tenant.name);
            print(&format!("CUT     {name}: record {} is not the one at the checkpoint, or is gone", head.records))?;
            cut += 1;
        }
    }
    let against = checkpoint.map(|_| format!(" {cut} cut since the checkpoint.")).unwrap_or_default();
    print(&format!("{} chains checked, {broken} broken.{against}", reports.len()))?;
    Ok(broken + cut == 0)
}
