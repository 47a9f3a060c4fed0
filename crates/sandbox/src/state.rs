//! Copies a state folder into a sandbox and out again. Nothing that the sandbox does to its copy lasts by itself.

use std::collections::BTreeMap;

use serde_json::json;

use crate::Session;
use crate::error::SandboxError;
use crate::paths::{STATE_FOLDER, absolute};
use crate::session::Attempt;

pub const MAX_STATE_BYTES: usize = 8 << 20;
pub const MAX_STATE_FILES: usize = 1_000;
const MAX_PATH_BYTES: usize = 512;

/// By path within the folder.
pub type StateFiles = BTreeMap<String, Vec<u8>>;

impl Session {
    pub async fn put_state(&mut self, files: &StateFiles) -> Attempt<()> {
        let sizes = Vec::from_iter(files.iter().map(|(path, content)| (path, content.len())));
        let (request, content) =
            (json!({"action": "put_folder", "path": STATE_FOLDER, "files": sizes}), files.values().flatten());
        Ok(self.ask::<()>(request, &Vec::from_iter(content.copied()), 0).await?.map(drop))
    }

    /// Its regular files alone. It complains if they are past the limits.
    pub async fn take_state(&mut self) -> Attempt<StateFiles> {
        let request =
            json!({"action": "take_folder", "path": STATE_FOLDER, "files": MAX_STATE_FILES, "bytes": MAX_STATE_BYTES});
        let (sizes, content) = match self.ask::<Vec<(String, usize)>>(request, b"", MAX_STATE_BYTES as u64).await? {
            Ok(taken) => taken,
            Err(complaint) => return Ok(Err(complaint)),
        };
        let (mut files, mut rest) = (StateFiles::new(), content.as_slice());
        for (path, size) in sizes {
            let (whole, file) = (format!("{STATE_FOLDER}/{path}"), rest.split_off(..size).ok_or(SandboxError::Broken)?);
            // A shell can take over the helper, so the helper's own care is not enough.
            if absolute(&whole) != whole || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
                return Ok(Err("A file's name is too long, or has a control character".to_owned()));
            }
            files.insert(path, file.to_vec());
        }
        Ok(Ok(files))
    }
}
