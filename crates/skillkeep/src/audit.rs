//! `skillkeep audit verify`

use anyhow::ensure;
use skillkeep_store::ChainReport;

use crate::serve::open_store;
use crate::settings::StoreArgs;

pub(crate) async fn verify(store: StoreArgs) -> anyhow::Result<bool> {
    let settings = store.settings()?;
    // Opening would make an empty store, which verifies.
    ensure!(
        settings.name_a_store(),
        "there is no store in {}. Name its folder with --data-dir",
        settings.data_dir.display()
    );
    let reports = open_store(settings).await?.verify_audit_chains(None).await?;
    for ChainReport { tenant_name, records, broken_at } in &reports {
        match broken_at {
            None => println!("ok      {tenant_name}: {records} records"),
            Some(number) => println!("BROKEN  {tenant_name}: record {number} of {records} is missing or altered"),
        }
    }
    let broken = reports.iter().filter(|report| report.broken_at.is_some()).count();
    println!("{} chains checked, {broken} broken.", reports.len());
    Ok(broken == 0)
}
