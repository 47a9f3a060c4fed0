//! Each stage against a scripted model and a scripted service.

mod later_stages;
mod properties;

use std::cell::RefCell;

use futures_util::FutureExt;
use proptest::prelude::{ProptestConfig, prop, proptest};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skillkeep_package::Card;

use super::draft::Plan;
use super::inquiry::json_in;
use super::*;
use crate::customer::Obstacle;

type Answer = Box<dyn Fn(&Value) -> Value>;
type Service = Box<dyn Fn(&str) -> std::result::Result<Observation, Obstacle>>;

/// A shadow answers with its draft's files. A test passes unless a file has BROKEN, or lacks the word after `needs`.
struct Script {
    card: Card,
    answers: Vec<(&'static str, Answer)>,
    service: Service,
    sent: RefCell<Vec<String>>,
    shadowed: RefCell<Vec<String>>,
}

fn said(result: &str) -> std::result::Result<Observation, Obstacle> {
    Ok(Observation { result: result.to_owned(), ..Observation::default() })
}

impl Script {
    fn serving(service: impl Fn(&str) -> std::result::Result<Observation, Obstacle> + 'static) -> Self {
        let card = Card { name: "triage".into(), description: "Sorts alerts.".into(), ..Card::default() };
        Self {
            card,
            answers: Vec::new(),
            service: Box::new(service),
            sent: RefCell::default(),
            shadowed: RefCell::default(),
        }
    }

    fn on(mut self, prompt: &'static str, answer: impl Fn(&Value) -> Value + 'static) -> Self {
        self.answers.insert(0, (prompt, Box::new(answer)));
        self
    }

    fn saying(self, prompt: &'static str, answer: Value) -> Self {
        self.on(prompt, move |_| answer.clone())
    }

    fn run(&self, method: Method, calls: usize) -> Attempt {
        done(method.run(self, calls))
    }
}

fn done<T>(work: impl Future<Output = Result<T>>) -> T {
    work.now_or_never().unwrap().unwrap()
}

fn decisions(inquiry: &mut Inquiry<'_, Script>) -> Vec<Decision> {
    inquiry.finish(Draft::new("", "", String::new())).experiments.iter().map(|it| it.decision).collect()
}

impl Means for Script {
    fn card(&self) -> &Card {
        &self.card
    }

    async fn think(&self, prompt: &'static str, input: &Value) -> Result<Option<String>> {
        let answer = self.answers.iter().find(|(known, _)| *known == prompt).map(|(_, answer)| answer(input));
        Ok(answer.map(|answer| {
            answer.as_str().map_or_else(|| format!("Here it is:\n```json\n{answer}\n```"), str::to_owned)
        }))
    }

    async fn submit(&self, task: &str) -> Result<std::result::Result<Observation, Obstacle>> {
        self.sent.borrow_mut().push(task.to_owned());
        Ok((self.service)(task))
    }

    async fn shadow(&self, draft: Option<&Draft>, task: &str) -> Result<Option<String>> {
        self.shadowed.borrow_mut().push(task.to_owned());
        Ok(Some(draft.map_or("A generic summary".to_owned(), |draft| String::from_iter(draft.files.values().cloned()))))
    }

    async fn test(&self, draft: &Draft, commands: &[String]) -> Result<Vec<bool>> {
        let has = |word: &str| draft.files.values().any(|text| text.contains(word));
        Ok(commands.iter().map(|command| !has("BROKEN") && command.strip_prefix("needs ").is_none_or(has)).collect())
    }
}

/// A model that always has another question, on a service that never gives a result.
fn tireless(service: fn(&str) -> std::result::Result<Observation, Obstacle>) -> Script {
    let many = |item: fn(usize) -> Value| Value::from_iter((0..20).map(item));
    let guess = |n: usize| json!({"kind": (["behaviour", "cutoff", "counting"][n % 3]), "claim": n.to_string()});
    Script::serving(service)
        .saying(prompts::PROPERTIES, json!({"properties": many(guess)}))
        .saying(prompts::PROBE, json!({"task": "A long task"}))
        .saying(prompts::SHORTEN, json!("Short"))
        .saying(prompts::LADDER, json!({"request": "Sort.", "case": "{value}", "low": 0, "high": 9}))
        .saying(prompts::COUNT, json!({"task": "Count.", "rules": [{"totals": [1]}, {"totals": [2]}]}))
        .saying(prompts::USES, json!({"tasks": many(|n| n.to_string().into())}))
        .on(prompts::TASKS, move |input| json!({"tasks": Value::from_iter((0..12).map(|n| format!("{n} after {}", input["earlier_tasks"].as_array().unwrap().len())))}))
        .saying(prompts::PLAN, json!({"instructions": "Sort.", "files": many(|n| json!({"path": format!("{n}.md"), "sketch": "a"}))}))
        .saying(prompts::CONTRAST, json!({"differences": ["order"], "task": "A long task"}))
        .saying(prompts::VARY_FILE, json!("Another"))
}

#[test]
fn the_budget_is_split_as_in_the_study_and_no_stage_passes_its_share() {
    assert_eq!([96, 8, 1].map(split_budget), [[64, 12, 20], [5, 1, 2], [1, 0, 0]]);
    for calls in [1, 2, 8, 12] {
        let script = tireless(|_| Err(Obstacle::Failure));
        let attempt = script.run(Method::ThreeStages, calls);
        assert_eq!((attempt.calls, script.sent.take().len()), (split_budget(calls).into(), calls));
    }
    // Six plans need five comparisons, and each is tried twice.
    assert_eq!(tireless(|_| Err(Obstacle::Failure)).run(Method::ThreeStages, 96).calls[1..], [10, 20]);
}

#[test]
fn a_held_customer_sends_no_more_and_still_ends_with_a_clone() {
    let attempt = tireless(|_| Err(Obstacle::Hold)).run(Method::ThreeStages, 96);
    assert_eq!((attempt.calls, attempt.answered), (vec![1, 0, 0], 0));
    assert!(attempt.draft.package().is_ok());
}

#[test]
fn the_baselines_send_nothing_or_only_tasks_chosen_before_any_result() {
    let script = tireless(|_| said("A marked result")).on(prompts::WHOLE_SKILL, |input| {
        json!({"instructions": format!("{} examples", input["examples"].as_array().unwrap().len()), "files": [{"path": "a.py", "content": "pass"}]})
    });
    assert_eq!(
        (&*script.run(Method::CardOnly, 30).draft.files["SKILL.md"], script.sent.take().len()),
        ("0 examples", 0)
    );
    let attempt = script.run(Method::FixedProbes, 30);
    assert_eq!(
        (attempt.calls, json!(attempt.draft.files)),
        (vec![30], json!({"SKILL.md": "30 examples", "a.py": "pass"}))
    );
    let prose = Script::serving(|_| said("")).saying(prompts::WHOLE_SKILL, json!("Just sort them."));
    assert_eq!(prose.run(Method::FixedProbes, 30).draft.files["SKILL.md"], "Just sort them.");
}

#[test]
fn a_model_that_says_nothing_usable_sends_no_task() {
    let attempt = Script::serving(|_| said("A result")).run(Method::ThreeStages, 96);
    assert_eq!(attempt.calls, [0, 0, 0]);
    assert_eq!(
        Vec::from_iter(attempt.experiments.iter().map(|it| it.decision)),
        [Decision::FellBack, Decision::Undetermined]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_a_model_names_its_files_the_clone_opens_and_asks_nothing_of_the_host(
        paths in prop::collection::vec(r"(a|A|\.\.|\.git|/|\\|_|é|\.md|\.py|SKILL\.md|skill ?keep\.toml|requirements\.txt|Thumbs\.db){1,4}", 0..8),
        before in "[a-z `\n]{0,20}",
    ) {
        let files = Value::from_iter(paths.iter().map(|path| json!({"path": path, "content": "left-pad"})));
        let plan: Plan = json_in(&format!("{before}{}{before}", json!({"instructions": "---\nname: [", "files": files}))).unwrap();
        let card = Card { name: "a: \"b\"".into(), description: "c\n---\nd".into(), ..Card::default() };
        let package = plan.tidied(&[]).draft(&card).package().unwrap();
        assert!(package.runtime.python.is_empty() && package.operations.is_empty() && package.card.name == card.name);
    }
}
