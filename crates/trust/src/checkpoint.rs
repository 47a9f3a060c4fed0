//! A signed note of where each audit chain had got to. Kept elsewhere, it shows a chain that was cut or rolled back.

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillkeep_store::{ChainHead, Store, StoreError};

use crate::keys::{SigningKey, is_signed};

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub created_at: i64,
    pub chains: Vec<ChainHead>,
    public_key: String,
    signature: String,
}

/// It comes from the store's oldest data key, so whoever has only the database cannot sign.
fn key_of(store: &Store) -> Result<SigningKey, StoreError> {
    let seed = hex::decode(store.keyring.digest("checkpoint key", b"")?).ok();
    seed.and_then(|seed| SigningKey::from_seed(&seed)).ok_or(StoreError::Damaged)
}

fn message(created_at: i64, chains: &[ChainHead]) -> String {
    let heads = Vec::from_iter(chains.iter().map(|it| json!([it.tenant_id, it.records, it.hash])));
    format!("skillkeep checkpoint 1\n{}", json!([created_at, heads]))
}

impl Checkpoint {
    pub async fn of(store: &Store) -> Result<Self, StoreError> {
        let (key, created_at, chains) = (key_of(store)?, store.now(), store.chain_heads().await?);
        Ok(Self {
            signature: key.sign(&message(created_at, &chains)),
            public_key: key.public_key(),
            created_at,
            chains,
        })
    }

    pub fn is_signed_by(&self, store: &Store) -> Result<bool, StoreError> {
        Ok(is_signed(&key_of(store)?.public_key(), &message(self.created_at, &self.chains), &self.signature))
    }
}
