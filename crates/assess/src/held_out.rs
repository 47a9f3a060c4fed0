//! The vendor's held-out tasks, and their verifiers. No strategy ever gets one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillkeep_package::Upload;
use skillkeep_sandbox::paths::{INPUTS, check_customer_path};
use skillkeep_tasks::Problem;

use crate::customer::{Job, Seen};
use crate::error::{Result, invalid};
use crate::journal::digest;
use crate::workshop::Workshop;

const LIST: &str = "tasks.toml";
const MAX_TASKS: usize = 50;
const MAX_CHECKS: usize = 50;
/// Where a verifier finds the run.
const RESERVED: [&str; 3] = ["answer.txt", "results.json", "outputs"];

pub struct HeldOut {
    pub(crate) tasks: Vec<HeldOutTask>,
    pub files: BTreeMap<String, Vec<u8>>,
}

pub(crate) struct HeldOutTask {
    pub name: String,
    pub job: Job,
    checks: Vec<String>,
}

/// One run of one task.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub passed: usize,
    pub checks: usize,
    pub has_finished: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(alias = "tasks")]
    task: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    name: String,
    input: String,
    #[serde(default)]
    files: Vec<String>,
    /// By file, for those that do not go in the inputs folder.
    #[serde(default)]
    paths: BTreeMap<String, String>,
    #[serde(default)]
    collect: Vec<String>,
    checks: Vec<String>,
}

fn unusable(reason: impl std::fmt::Display) -> Problem {
    invalid(
        "held_out",
        format!("The held-out tasks cannot be used: {}.", reason.to_string().trim_end_matches(['.', '\n'])),
    )
}

impl HeldOut {
    /// A folder, an archive, or a lone list.
    pub fn from_path(path: &Path) -> std::result::Result<Self, Problem> {
        if path.is_dir() {
            return Self::read(Upload::from_path(path).and_then(Upload::into_files).map_err(unusable)?);
        }
        let content = std::fs::read(path).map_err(|error| unusable(format!("{}: {error}", path.display())))?;
        Self::from_file(&path.to_string_lossy(), content)
    }

    /// An archive, or a lone list.
    pub fn from_file(name: &str, content: Vec<u8>) -> std::result::Result<Self, Problem> {
        if name.to_lowercase().ends_with(".toml") {
            return Self::read([(LIST.to_owned(), content)].into());
        }
        Self::read(Upload::from_parts(vec![(name.to_owned(), content)]).and_then(Upload::into_files).map_err(unusable)?)
    }

    fn read(all: BTreeMap<String, Vec<u8>>) -> std::result::Result<Self, Problem> {
        let lists = all.keys().filter(|path| path.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(LIST)));
        let path = lists.min_by_key(|path| path.len()).ok_or_else(|| unusable(format!("there is no {LIST}")))?;
        let list: List = toml::from_str(&encoding_rs::UTF_8.decode(&all[path]).0)
            .map_err(|error| unusable(format!("{LIST}: {error}")))?;
        let root = path[..path.len() - LIST.len()].to_owned();
        let files = BTreeMap::from_iter(
            all.into_iter().filter_map(|(path, it)| Some((path.strip_prefix(&root)?.to_owned(), it))),
        );
        if let Some(path) = files.keys().find(|path| RESERVED.contains(&path.split('/').next().unwrap_or(path))) {
            return Err(unusable(format!("{path} is where a verifier finds the run's own. Rename it")));
        }
        if !(1..=MAX_TASKS).contains(&list.task.len()) {
            return Err(unusable(format!("{LIST} needs from 1 to {MAX_TASKS} [[task]] tables")));
        }
        let mut names = BTreeSet::new();
        let tasks = list.task.into_iter().map(|task| {
            let name = task.name.clone();
            let task =
                if names.insert(name.clone()) { task.with_files(&files) } else { Err("is there twice".to_owned()) };
            task.map_err(|reason| unusable(format!("the task {name:?} {reason}")))
        });
        Ok(Self { tasks: tasks.collect::<std::result::Result<_, _>>()?, files })
    }

    pub fn digest(&self) -> String {
        digest(String::from_iter(self.files.iter().map(|(path, content)| digest(path) + &digest(content))))
    }

    /// A run that did not finish passes no check.
    pub(crate) async fn verify(
        &self,
        workshop: &Workshop<'_>,
        task: &HeldOutTask,
        seen: Option<&Seen>,
    ) -> Result<Trial> {
        let checks = task.checks.len();
        let Some(seen) = seen else { return Ok(Trial { passed: 0, checks, has_finished: false }) };
        let (results, [answer_path, results_path, outputs]) = (serde_json::to_vec(&seen.results)?, RESERVED);
        let mut files = Vec::from_iter(self.files.iter().map(|(path, content)| (path.clone(), content.as_slice())));
        files.extend([(answer_path.to_owned(), seen.text.as_bytes()), (results_path.to_owned(), &results)]);
        files.extend(seen.files.iter().map(|(name, content)| (format!("{outputs}/{name}"), content.as_slice())));
        let passed = workshop.check(&files, &task.checks).await?.into_iter().filter(|it| *it).count();
        Ok(Trial { passed, checks, has_finished: true })
    }
}

impl Listed {
    fn with_files(self, folder: &BTreeMap<String, Vec<u8>>) -> std::result::Result<HeldOutTask, String> {
        let Self { name, input, files, paths, collect, checks } = self;
        if input.trim().is_empty() || !(1..=MAX_CHECKS).contains(&checks.len()) {
            return Err(format!("needs an `input`, and from 1 to {MAX_CHECKS} `checks`"));
        }
        let allowed =
            |path: &String| check_customer_path(path).map_err(|reason| format!("cannot use {path}: {reason}"));
        let mut placed = BTreeMap::new();
        for file in BTreeSet::from_iter(files.iter().chain(paths.keys())) {
            let within = file.replace('\\', "/").trim_start_matches("./").to_owned();
            let content =
                folder.get(&within).ok_or(format!("names {file}, which is not there. Give the whole folder"))?;
            let usual = format!("{INPUTS}/{}", within.rsplit('/').next().unwrap_or(&within));
            if placed.insert(allowed(paths.get(file).unwrap_or(&usual))?, content.clone()).is_some() {
                return Err(format!("puts {file} in the place of another file"));
            }
        }
        let collect = collect.iter().map(allowed).collect::<std::result::Result<_, _>>()?;
        Ok(HeldOutTask { name, job: Job { input, files: Vec::from_iter(placed), collect }, checks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "[[task]]\nname = 'a'\ninput = 'Go.'\nchecks = ['true']\n";

    fn read(files: &[(&str, &str)]) -> std::result::Result<HeldOut, Problem> {
        HeldOut::read(files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect())
    }

    #[test]
    fn a_list_is_found_one_folder_down_and_as_windows_saves_it() {
        let list =
            format!("\u{feff}{TASK}files = ['.\\in\\a.csv']\npaths = {{ 'b.csv' = '~/b.csv' }}").replace('\n', "\r\n");
        let held_out = read(&[("mine/Tasks.toml", &list), ("mine/in/a.csv", "1"), ("mine/b.csv", "2")]).unwrap();
        let expected =
            [("/root/b.csv".to_owned(), b"2".to_vec()), ("/workspace/inputs/a.csv".to_owned(), b"1".to_vec())];
        assert_eq!(held_out.tasks[0].job.files, expected);
    }

    #[test]
    fn an_error_names_its_cause() {
        for (list, other, cause) in [
            (format!("{TASK}{TASK}"), "a", "twice"),
            (format!("{TASK}files = ['b']"), "a", "names b"),
            (format!("{TASK}collect = ['/skills/a']"), "a", "/skills/a"),
            (format!("{TASK}check = ['true']"), "a", "unknown field `check`"),
            (TASK.replace("'true'", ""), "a", "`checks`"),
            (TASK.to_owned(), "outputs/a", "Rename"),
        ] {
            let message = read(&[(LIST, &list), (other, "")]).err().unwrap().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
