//! Encryption at rest.
//!
//! A ciphertext is `format (1 byte) | key id (4, big-endian) | nonce (24) | XChaCha20-Poly1305 output`. The header and
//! a context that names the value's place are authenticated, so a value cannot be moved to another row. Data keys are
//! stored in the same format, under the master key, whose id is 0.

use std::collections::BTreeMap;

use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use hmac::{Hmac, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use crate::db::{Db, sql};
use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;

const FORMAT: u8 = 1;
const MASTER_KEY_ID: u32 = 0;
const WRAPPING_CONTEXT: &str = "data key";

type Key = [u8; 32];

#[derive(Clone, Debug)]
pub struct Ciphertext(pub(crate) Vec<u8>);

impl<'de> serde::Deserialize<'de> for Ciphertext {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        serde_bytes::deserialize(deserializer).map(Self)
    }
}

/// New values go under the newest key. Older keys stay, to open what they encrypted.
pub struct Keyring(BTreeMap<u32, Key>);

impl Keyring {
    /// A key that is never stored.
    pub fn ephemeral() -> Self {
        Self(BTreeMap::from([(1, rand::random())]))
    }

    pub(crate) async fn is_unset(db: &Db) -> Result<bool> {
        Ok(sql!("SELECT id FROM data_keys").all::<(i64,)>(db).await?.is_empty())
    }

    fn wrapper(master: &MasterKey) -> Self {
        Self(BTreeMap::from([(MASTER_KEY_ID, master.0)]))
    }

    /// Stores the data keys under another master key, and with `adds_key` a new one that takes over from them.
    pub(crate) async fn rewrap(&self, db: &Db, master: &MasterKey, adds_key: bool, now: i64) -> Result<()> {
        let added = self.0.last_key_value().filter(|_| adds_key).map(|(id, _)| (id + 1, rand::random()));
        let mut tx = db.begin().await?;
        for (id, key) in self.0.clone().into_iter().chain(added) {
            let put = "INSERT INTO data_keys VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET wrapped = $2";
            sql!(put, i64::from(id), &Self::wrapper(master).encrypt(WRAPPING_CONTEXT, &key)?, now)
                .execute(&mut tx)
                .await?;
        }
        tx.commit().await
    }

    pub(crate) async fn load(db: &Db, master: &MasterKey, now: i64) -> Result<Self> {
        let wrapper = Self::wrapper(master);
        if Self::is_unset(db).await? {
            let first = wrapper.encrypt(WRAPPING_CONTEXT, &rand::random::<Key>())?;
            let mut tx = db.begin().await?;
            sql!("INSERT INTO data_keys VALUES (1, $1, $2) ON CONFLICT DO NOTHING", &first, now)
                .execute(&mut tx)
                .await?;
            tx.commit().await?;
        }
        let mut keys = BTreeMap::new();
        for (id, wrapped) in sql!("SELECT id, wrapped FROM data_keys").all::<(i64, Ciphertext)>(db).await? {
            let key = wrapper.decrypt(WRAPPING_CONTEXT, &wrapped).map_err(|_| StoreError::WrongMasterKey)?;
            let (Ok(id), Ok(key)) = (id.try_into(), key.try_into()) else { return Err(StoreError::Damaged) };
            keys.insert(id, key);
        }
        Ok(Self(keys))
    }

    pub fn encrypt(&self, context: &str, plaintext: &[u8]) -> Result<Ciphertext> {
        let (id, key) = self.0.last_key_value().ok_or(StoreError::Damaged)?;
        let nonce: [u8; 24] = rand::random();
        let header = [&[FORMAT][..], &id.to_be_bytes()].concat();
        let payload = Payload { msg: plaintext, aad: &[&header, context.as_bytes()].concat() };
        let body =
            XChaCha20Poly1305::new(key.into()).encrypt(&nonce.into(), payload).map_err(|_| StoreError::Damaged)?;
        Ok(Ciphertext([&header, &nonce[..], &body].concat()))
    }

    pub fn decrypt(&self, context: &str, ciphertext: &Ciphertext) -> Result<Vec<u8>> {
        let open = || {
            let (header @ [FORMAT, id @ ..], rest) = ciphertext.0.split_first_chunk::<5>()? else { return None };
            let (nonce, body) = rest.split_first_chunk::<24>()?;
            let key = self.0.get(&u32::from_be_bytes(*id))?;
            let payload = Payload { msg: body, aad: &[header, context.as_bytes()].concat() };
            XChaCha20Poly1305::new(key.into()).decrypt(nonce.into(), payload).ok()
        };
        open().ok_or(StoreError::Damaged)
    }

    pub fn encrypt_json(&self, context: &str, value: &impl Serialize) -> Result<Ciphertext> {
        self.encrypt(context, &serde_json::to_vec(value)?)
    }

    pub fn decrypt_json<T: DeserializeOwned>(&self, context: &str, ciphertext: &Ciphertext) -> Result<T> {
        Ok(serde_json::from_slice(&self.decrypt(context, ciphertext)?)?)
    }

    /// A keyed digest, which a reader of the database can neither forge nor test guesses against.
    /// It uses the oldest key, so that it stays the same when a newer one is added.
    pub fn digest(&self, purpose: &str, message: &[u8]) -> Result<String> {
        let (_, key) = self.0.first_key_value().ok_or(StoreError::Damaged)?;
        Ok(hex::encode(hmac(&hmac(key, purpose.as_bytes())?, message)?))
    }
}

pub(crate) fn hmac(key: &Key, message: &[u8]) -> Result<Key> {
    let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|_| StoreError::Damaged)?;
    Ok(mac.chain_update(message).finalize().into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_unaltered_and_in_its_place() {
        let keyring = Keyring::ephemeral();
        let ciphertext = keyring.encrypt("here", b"hidden").unwrap();
        assert_eq!(keyring.decrypt("here", &ciphertext).unwrap(), b"hidden");
        assert!(keyring.decrypt("there", &ciphertext).is_err());
        for at in 0..ciphertext.0.len() {
            let mut altered = ciphertext.clone();
            altered.0[at] ^= 1;
            assert!(keyring.decrypt("here", &altered).is_err());
            assert!(keyring.decrypt("here", &Ciphertext(ciphertext.0[..at].to_vec())).is_err());
        }
    }

    #[test]
    fn a_newer_key_takes_over_and_old_values_still_open() {
        let mut keyring = Keyring::ephemeral();
        let (old, digest) = (keyring.encrypt("", b"old").unwrap(), keyring.digest("", b"").unwrap());
        keyring.0.insert(2, [7; 32]);
        assert_eq!(keyring.encrypt("", b"new").unwrap().0[..5], [1, 0, 0, 0, 2]);
        assert_eq!(keyring.decrypt("", &old).unwrap(), b"old");
        assert_eq!(keyring.digest("", b"").unwrap(), digest);
    }
}
