use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;

/// A folder's content, by relative path.
#[derive(Clone, Default)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    /// An open skill with nothing but its instructions.
    pub fn skill(name: &str, instructions: &str) -> Self {
        Self::default().with("SKILL.md", format!("---\nname: {name}\ndescription: Does a job.\n---\n{instructions}\n"))
    }

    pub fn example(name: &str) -> Self {
        Self::read(&crate::repository().join("examples").join(name))
    }

    pub fn read(folder: &Path) -> Self {
        let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).fold(Self::default(), |files, entry| {
            files.with(
                entry.path().strip_prefix(folder).unwrap().to_str().unwrap(),
                std::fs::read(entry.path()).unwrap(),
            )
        })
    }

    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.to_owned(), content.as_ref().to_vec());
        self
    }

    /// The paths of the files that hold `text`.
    pub fn holding(&self, text: &str) -> Vec<&str> {
        let holders = self.0.iter().filter(|(_, content)| String::from_utf8_lossy(content).contains(text));
        holders.map(|(path, _)| path.as_str()).collect()
    }

    pub fn write(&self, folder: &Path) {
        for (path, content) in &self.0 {
            std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.join(path), content).unwrap();
        }
    }

    pub fn zip(&self) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, content) in &self.0 {
            zip.start_file(path, SimpleFileOptions::default()).unwrap();
            zip.write_all(content).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }
}
