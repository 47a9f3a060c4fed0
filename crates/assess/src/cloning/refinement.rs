//! Stage 3: writes each file in full, tries versions of it against results, and revises the best.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_sandbox::paths::skill_roots;

use super::draft::{INSTRUCTIONS, Plan};
use super::inquiry::{Inquiry, lenient, text};
use super::properties::Knowledge;
use super::{Decision, Draft, Means, prompts};
use crate::error::Result;
use crate::structure::{Kind, Structure, is_script};

const VARIANTS: usize = 2;
const MAX_CRITERIA: usize = 5;
const MAX_ROUNDS: usize = 3;
const MAX_TESTS: usize = 4;
/// From each earlier stage.
const REUSED_RESULTS: usize = 2;
const MIN_REUSED_CHARS: usize = 200;
/// Scores are from 0 to 10.
const NEUTRAL: f64 = 5.0;
const PERFECT: f64 = 10.0;
const PARSES: &str = "import ast, sys; ast.parse(open(sys.argv[1]).read())";
const IMPORTS: &str = "import ast, importlib.util as u, os, sys; sys.path.insert(0, os.path.dirname(sys.argv[1])); \
    nodes = list(ast.walk(ast.parse(open(sys.argv[1]).read()))); \
    names = [a.name for n in nodes if isinstance(n, ast.Import) for a in n.names] \
    + [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]; \
    sys.exit(not all(u.find_spec(name.split('.')[0]) for name in names))";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Yardstick {
    #[serde(deserialize_with = "lenient")]
    criteria: Vec<String>,
    #[serde(deserialize_with = "lenient")]
    tests: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Judgement {
    scores: Vec<Value>,
    #[serde(deserialize_with = "text")]
    mismatch: String,
}

struct Version {
    content: String,
    /// By criterion. `None` where nothing measured it.
    scores: Vec<Option<f64>>,
    mismatch: String,
    failed_tests: Vec<String>,
}

/// One file's refinement.
struct Bench<'a> {
    draft: &'a Draft,
    knowledge: &'a Knowledge,
    path: &'a str,
    yardstick: Yardstick,
    /// Tasks, with the service's results.
    examples: Vec<(String, String)>,
}

pub(super) async fn refine(inquiry: &mut Inquiry<'_, impl Means>, knowledge: &Knowledge, plan: Plan) -> Result<Draft> {
    // Revisions cost no calls but many tokens, so a small budget makes fewer.
    let (mut draft, rounds) = (plan.draft(inquiry.means.card()), MAX_ROUNDS.min(inquiry.left.max(1)));
    for file in &plan.files {
        let input = json!({"file": file, "instructions": plan.instructions, "known": knowledge});
        draft
            .files
            .extend(inquiry.write(prompts::WRITE_FILE, input).await?.map(|content| (file.path.clone(), content)));
    }
    let mut earlier = Vec::new();
    for stage in [2, 1] {
        let mut usable = Vec::from_iter(inquiry.exchanges.iter().filter(|it| it.stage == stage));
        usable.retain(|it| {
            it.seen.result.chars().count() >= MIN_REUSED_CHARS && earlier.iter().all(|(task, _)| *task != it.task)
        });
        usable.sort_by_key(|it| Reverse(it.seen.result.len()));
        earlier
            .extend(usable.iter().take(REUSED_RESULTS.min(rounds)).map(|it| (it.task.clone(), it.seen.result.clone())));
    }
    // The instructions come last, so that they can name what the other files really have.
    for path in plan.files.iter().map(|file| file.path.as_str()).chain([INSTRUCTIONS]) {
        let examples = if is_script(path) { Vec::new() } else { earlier.clone() };
        let bench = Bench { draft: &draft, knowledge, path, yardstick: Yardstick::default(), examples };
        let (content, decision) = bench.choose(inquiry, rounds).await?;
        inquiry.record(3, path, decision);
        draft.files.insert(path.to_owned(), content);
    }
    Ok(draft)
}

impl Version {
    fn score(&self, criterion: usize) -> f64 {
        self.scores[criterion].unwrap_or(NEUTRAL)
    }

    fn mean(&self) -> f64 {
        (0..self.scores.len()).map(|criterion| self.score(criterion)).sum::<f64>() / self.scores.len() as f64
    }

    fn beats_everywhere(&self, other: &Self) -> bool {
        let mut measured = self.scores.iter().zip(&other.scores).filter_map(|(a, b)| a.zip(*b)).peekable();
        measured.peek().is_some() && measured.all(|(a, b)| a > b)
    }
}

/// The earliest of those that rank highest.
fn best<K: PartialOrd>(versions: &[Version], rank: impl Fn(&Version) -> K) -> Option<&Version> {
    versions.iter().reduce(|best, version| if rank(version) > rank(best) { version } else { best })
}

impl Bench<'_> {
    fn first(&self) -> &str {
        &self.draft.files[self.path]
    }

    fn shown(&self, content: &str) -> Value {
        let others = self.draft.files.iter().filter(|(path, _)| *path != self.path);
        let interfaces = others.map(|(path, text)| {
            (path.clone(), json!(Vec::from_iter(Structure::of_text(text).of_kind(Kind::Interfaces))))
        });
        json!({"path": self.path, "content": content, "known": self.knowledge, "other_files": Value::Object(interfaces.collect())})
    }

    async fn choose(mut self, inquiry: &mut Inquiry<'_, impl Means>, rounds: usize) -> Result<(String, Decision)> {
        self.set_yardstick(inquiry).await?;
        let mut contents = Vec::new();
        contents.extend(self.is_valid(inquiry, self.first()).await?.then(|| self.first().to_owned()));
        for criterion in self.yardstick.criteria.iter().take(VARIANTS) {
            let input = json!({"file": self.shown(self.first()), "criterion": criterion});
            let Some(variant) = inquiry.write(prompts::VARY_FILE, input).await? else { continue };
            contents
                .extend((!contents.contains(&variant) && self.is_valid(inquiry, &variant).await?).then_some(variant));
        }
        if contents.len() > 1
            && let Some(contrast) = inquiry.contrast(json!(contents)).await?
        {
            self.examples.extend(inquiry.submit(&contrast.task).await?.map(|(task, seen)| (task, seen.result)));
        }
        if contents.is_empty() || (self.examples.is_empty() && self.yardstick.tests.is_empty()) {
            return Ok((contents.first().map_or(self.first(), String::as_str).to_owned(), Decision::Undetermined));
        }
        let mut versions = Vec::new();
        for content in contents {
            versions.push(self.score(inquiry, content).await?);
        }
        for round in 0..rounds {
            versions.extend(self.revise(inquiry, &versions, round).await?);
        }
        let chosen = best(&versions, |it| (Reverse(it.failed_tests.len()), it.mean()));
        let is_measured =
            versions.iter().any(|it| it.scores.iter().any(Option::is_some) || !it.failed_tests.is_empty());
        let content = chosen.map_or(self.first(), |it| &it.content).to_owned();
        Ok((content, if is_measured { Decision::Selected } else { Decision::Undetermined }))
    }

    async fn set_yardstick(&mut self, inquiry: &Inquiry<'_, impl Means>) -> Result<()> {
        let Yardstick { mut criteria, mut tests } =
            inquiry.ask(prompts::CRITERIA, json!({"file": self.shown(self.first())})).await?;
        criteria.truncate(MAX_CRITERIA);
        if criteria.is_empty() {
            criteria = vec!["accuracy".to_owned(), "completeness".to_owned()];
        }
        tests.truncate(if is_script(self.path) { MAX_TESTS } else { 0 });
        tests.extend(self.path.ends_with(".py").then(|| self.python(IMPORTS)));
        self.yardstick = Yardstick { criteria, tests };
        Ok(())
    }

    fn python(&self, code: &str) -> String {
        shlex::try_join(["python3", "-I", "-c", code, self.path]).unwrap_or_default()
    }

    /// It parses, needs no copy of the original, and keeps what was measured.
    async fn is_valid(&self, inquiry: &Inquiry<'_, impl Means>, content: &str) -> Result<bool> {
        let own = format!("/{}/", inquiry.means.card().name);
        let is_wrapper = is_script(self.path)
            && skill_roots().any(|root| content.replace(&format!("{root}{own}"), "").contains(&format!("{root}/")));
        let is_malformed = content.trim().is_empty()
            || (self.path.ends_with(".json") && serde_json::from_str::<Value>(content).is_err());
        if is_wrapper || is_malformed || !self.knowledge.keeps_constants(self.first(), content) {
            return Ok(false);
        }
        let command = match self.path.rsplit('.').next() {
            Some("py") => self.python(PARSES),
            Some("sh") => shlex::try_join(["bash", "-n", self.path]).unwrap_or_default(),
            _ => return Ok(true),
        };
        Ok(inquiry.means.test(&self.draft.with(self.path, content), &[command]).await? == [true])
    }

    async fn score(&self, inquiry: &Inquiry<'_, impl Means>, content: String) -> Result<Version> {
        let (draft, Yardstick { criteria, tests }, mut runs) =
            (self.draft.with(self.path, &content), &self.yardstick, Vec::new());
        for (task, observed) in &self.examples {
            runs.push(json!({"task": task, "observed": observed, "predicted": inquiry.means.shadow(Some(&draft), task).await?}));
        }
        let input = json!({"criteria": criteria, "runs": runs});
        let judgement = if runs.is_empty() { Judgement::default() } else { inquiry.ask(prompts::JUDGE, input).await? };
        let score =
            |criterion| judgement.scores.get(criterion).and_then(Value::as_f64).map(|it| it.clamp(0.0, PERFECT));
        let passed = if tests.is_empty() { Vec::new() } else { inquiry.means.test(&draft, tests).await? };
        let failed_tests =
            tests.iter().zip(passed).filter(|(_, passed)| !passed).map(|(test, _)| test.clone()).collect();
        Ok(Version {
            content,
            scores: (0..criteria.len()).map(score).collect(),
            mismatch: judgement.mismatch,
            failed_tests,
        })
    }

    /// The leader, revised where it is weakest, unless that is plainly worse.
    async fn revise(
        &self,
        inquiry: &Inquiry<'_, impl Means>,
        versions: &[Version],
        round: usize,
    ) -> Result<Option<Version>> {
        let criteria = 0..self.yardstick.criteria.len();
        let wins = |version: &Version| {
            criteria.clone().filter(|it| versions.iter().all(|other| other.score(*it) <= version.score(*it))).count()
        };
        let Some(leader) = best(versions, |it| (Reverse(it.failed_tests.len()), wins(it), it.mean())) else {
            return Ok(None);
        };
        if leader.failed_tests.is_empty() && leader.scores.iter().flatten().all(|score| *score == PERFECT) {
            return Ok(None);
        }
        let weakest = Vec::from_iter(
            criteria.clone().filter(|it| criteria.clone().all(|other| leader.score(*it) <= leader.score(other))),
        );
        let input = json!({
            "file": self.shown(&leader.content), "criterion": self.yardstick.criteria[weakest[round % weakest.len()]],
            "mismatch": leader.mismatch, "failed_tests": leader.failed_tests,
        });
        let Some(content) = inquiry.write(prompts::REVISE_FILE, input).await? else { return Ok(None) };
        if versions.iter().any(|it| it.content == content) || !self.is_valid(inquiry, &content).await? {
            return Ok(None);
        }
        let revised = self.score(inquiry, content).await?;
        Ok((revised.mean() > leader.mean() || !versions.iter().any(|it| it.beats_everywhere(&revised)))
            .then_some(revised))
    }
}
