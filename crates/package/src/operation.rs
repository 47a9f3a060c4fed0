//! A typed entry point of a skill.

use lazy_regex::regex_is_match;
use serde_json::Value;

use crate::error::{Result, invalid};
use crate::grid::Grid;
use crate::layout::MANIFEST;
use crate::manifest::OperationSpec;
use crate::schema::{Misfit, Schema};

/// An operation is a tool of the agent, beside these.
const RESERVED_NAMES: [&str; 4] = ["bash", "read_file", "write_file", "run_script"];

pub struct Operation {
    pub name: String,
    pub description: String,
    pub run: Vec<String>,
    pub input: Schema,
    pub output: Schema,
    input_grid: Grid,
    output_grid: Grid,
}

#[derive(Debug, thiserror::Error)]
#[error("{param} is not valid: {reason}.")]
pub struct InvalidCase {
    /// The case and its field, as in `cases[2].syn_ratio`.
    pub param: String,
    pub reason: String,
}

impl InvalidCase {
    pub fn new(index: usize, field: &str, reason: String) -> Self {
        let separator = if field.is_empty() { "" } else { "." };
        Self { param: format!("cases[{index}]{separator}{field}"), reason }
    }
}

impl Operation {
    pub(crate) fn new(name: String, spec: OperationSpec, read: impl Fn(&str) -> Result<String>) -> Result<Self> {
        let refuse = |reason: &str| Err(invalid!("{MANIFEST}: the operation {name:?} {reason}."));
        if RESERVED_NAMES.contains(&name.as_str()) {
            return refuse("has a name that is reserved for a built-in tool");
        }
        if !regex_is_match!("^[A-Za-z0-9_-]{1,64}$", &name) {
            return refuse("needs a name of at most 64 letters, digits, hyphens and underscores");
        }
        if spec.run.is_empty() || spec.run.iter().any(|word| word.contains('\0')) {
            return refuse("needs a command in `run`");
        }
        let is_script = |word: &&String| regex_is_match!(r"^[\w.][\w./-]*\.(py|sh|js|rb|pl)$", word);
        if let Some(script) = spec.run.iter().take(2).find(is_script).filter(|script| read(script).is_err()) {
            return refuse(&format!("runs {script}, which is not a file in the package"));
        }
        if let Some(script) = spec.run.first().filter(|first| is_script(first) && !first.contains('/')) {
            return refuse(&format!("must name its script as ./{script}"));
        }
        let input = Schema::parse(&spec.input, &read(&spec.input)?)?;
        let output = Schema::parse(&spec.output, &read(&spec.output)?)?;
        if output.has_files() && !spec.allow_unbounded {
            return refuse("returns files, which can carry anything. Allow that with `allow_unbounded = true`");
        }
        for (grid, schema) in [(&spec.input_grid, &input), (&spec.output_grid, &output)] {
            if let Some(field) = grid.faulty_field(schema.properties()) {
                return refuse(&format!(
                    "has a grid for {field:?}, which needs a positive step and a field of that name"
                ));
            }
        }
        let OperationSpec { description, run, input_grid, output_grid, .. } = spec;
        Ok(Self { name, description, run, input, output, input_grid, output_grid })
    }

    pub fn check_cases(&self, cases: &[Value]) -> std::result::Result<(), InvalidCase> {
        cases.iter().enumerate().try_for_each(|(index, case)| {
            self.input.check(case).map_err(|Misfit { field, reason }| InvalidCase::new(index, &field, reason))?;
            let unroundable = || InvalidCase::new(index, "", "it cannot be rounded to the skill's precision".into());
            self.round_case(&mut case.clone()).then_some(()).ok_or_else(unroundable)
        })
    }

    /// Makes the case as the script sees it. That always works for a case that was checked.
    pub fn round_case(&self, case: &mut Value) -> bool {
        self.input_grid.round(case, |rounded| self.input.check(rounded).is_ok())
    }

    /// The results in a script's standard output. The error is for the vendor, and quotes no value.
    pub fn parse_results(&self, stdout: &[u8], expected: usize) -> std::result::Result<Vec<Value>, String> {
        let mut results = Vec::new();
        for (number, result) in (1..).zip(serde_json::Deserializer::from_slice(stdout).into_iter()) {
            let mut result: Value = result.map_err(|_| format!("result {number} is not JSON"))?;
            if number > expected {
                return Err(format!("the script wrote more results than its {expected} cases"));
            }
            self.output.check(&result).map_err(|_| format!("result {number} does not fit the output schema"))?;
            if !self.output_grid.round(&mut result, |rounded| self.output.check(rounded).is_ok()) {
                return Err(format!("result {number} has no step of its grid nearby that fits the output schema"));
            }
            results.push(result);
        }
        if results.len() < expected {
            return Err(format!("the script wrote {} results for {expected} cases", results.len()));
        }
        Ok(results)
    }
}
