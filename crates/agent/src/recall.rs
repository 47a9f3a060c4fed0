//! What lets a run retrace an earlier attempt: the model's replies, and what was counted already.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use crate::model::{Conversation, Reply};

#[derive(Default)]
pub struct Recall(Mutex<Memory>);

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// By the digest of all that the model had been told. So if a tool answers otherwise this time, it is asked afresh.
    replies: BTreeMap<String, Reply>,
    rewritten_task: Option<String>,
    /// How often each thing was done, in any attempt.
    done: BTreeMap<String, usize>,
    #[serde(skip)]
    done_this_time: BTreeMap<String, usize>,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Recall {
    pub fn encrypt(&self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&format!("{task_id}/recall"), &*self.memory())
    }

    pub fn decrypt(keyring: &Keyring, task_id: &str, stored: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&format!("{task_id}/recall"), stored).map(|memory| Self(Mutex::new(memory)))
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that this is being done, and says whether an earlier attempt had done it as many times.
    pub fn is_repeat(&self, what: &[u8]) -> bool {
        let Memory { done, done_this_time, .. } = &mut *self.memory();
        let (now, ever) = (done_this_time.entry(digest(what)).or_default(), done.entry(digest(what)).or_default());
        *now += 1;
        std::mem::replace(ever, (*ever).max(*now)) >= *now
    }

    pub fn rewritten_task(&self) -> Option<String> {
        self.memory().rewritten_task.clone()
    }

    pub fn keep_rewritten_task(&self, text: &str) {
        self.memory().rewritten_task = Some(text.to_owned());
    }

    pub(crate) fn reply_to(&self, conversation: &Conversation) -> Option<Reply> {
        self.memory().replies.get(&digest(conversation.transcript().as_bytes())).cloned()
    }

    pub(crate) fn keep(&self, conversation: &Conversation, reply: &Reply) {
        self.memory().replies.insert(digest(conversation.transcript().as_bytes()), reply.clone());
    }
}
