//! A typed entry point of a skill.

use lazy_regex::regex_is_match;
use serde_json::Value;

use crate::capacity::Capacity;
use crate::error::{Result, invalid};
use crate::grid::Grid;
use crate::layout::MANIFEST;
use crate::manifest::OperationSpec;
use crate::package::{Files, find, read};
use crate::schema::{Misfit, Schema};
use crate::{CaseFile, make_canonical};

/// An operation is a tool of the agent, beside these.
const RESERVED_NAMES: [&str; 4] = ["bash", "read_file", "write_file", "run_script"];
pub const MAX_CASES: usize = 10_000;
/// Each is a run of the model.
const MAX_AGENT_CASES: usize = 100;

pub struct Operation {
    pub name: String,
    pub description: String,
    /// `None` if the model carries it out.
    pub run: Option<Vec<String>>,
    pub input: Schema,
    pub output: Schema,
    /// Typical cases, on which exposure is measured.
    pub reference_cases: Vec<Value>,
    pub(crate) capacity: Capacity,
    pub(crate) allow_unbounded: bool,
    input_grid: Grid,
    output_grid: Grid,
}

#[derive(Debug, thiserror::Error)]
#[error("{} is not valid: {reason}.", self.param())]
pub struct InvalidCase {
    pub index: usize,
    /// Dotted, and empty for the case as a whole.
    pub field: String,
    pub reason: String,
}

impl InvalidCase {
    /// As in `cases[2].syn_ratio`.
    pub fn param(&self) -> String {
        format!("cases[{}]{}{}", self.index, if self.field.is_empty() { "" } else { "." }, self.field)
    }
}

impl Operation {
    pub(crate) fn new(name: String, spec: OperationSpec, files: &Files) -> Result<Self> {
        let refuse = |reason: &str| Err(invalid!("{MANIFEST}: the operation {name:?} {reason}."));
        if let Err(reason) = check_name(&name) {
            return refuse(reason);
        }
        if spec.run.is_some() == spec.agent {
            return refuse("needs either a command in `run`, or `agent = true`");
        }
        if let Some(fault) = spec.run.as_deref().and_then(|run| command_fault(run, files)) {
            return refuse(&fault);
        }
        let input = Schema::parse(&spec.input, &read(files, &spec.input)?)?;
        let output = Schema::parse(&spec.output, &read(files, &spec.output)?)?;
        for (grid, schema) in [(&spec.input_grid, &input), (&spec.output_grid, &output)] {
            if let Some(field) = grid.faulty_field(schema.properties()) {
                return refuse(&format!(
                    "has a grid for {field:?}, which needs a positive step and a field of that name"
                ));
            }
        }
        let capacity = Capacity::of(&output.document, &spec.output_grid);
        if output.has_files() && !spec.allow_unbounded {
            return refuse("returns files, which can carry anything. Allow that with `allow_unbounded = true`");
        }
        if spec.agent && capacity.has_text && !spec.allow_unbounded {
            return refuse(
                "lets the model return free text, which can carry the skill. Use enums, maxItems and \
                 \"additionalProperties\": false in its output schema, or allow that with `allow_unbounded = true`",
            );
        }
        let OperationSpec { description, run, input_grid, output_grid, allow_unbounded, .. } = spec;
        let reference_cases = Vec::new();
        let mut operation = Self {
            name,
            description,
            run,
            input,
            output,
            reference_cases,
            capacity,
            allow_unbounded,
            input_grid,
            output_grid,
        };
        if let Some(path) = &spec.reference_cases {
            operation.reference_cases = operation.read_reference_cases(path, files)?;
        }
        Ok(operation)
    }

    fn read_reference_cases(&self, path: &str, files: &Files) -> Result<Vec<Value>> {
        let file = CaseFile::read(&find(files, path)?.bytes, Some(&self.input), MAX_CASES);
        let file = file.map_err(|error| invalid!("{path}: {error}"))?;
        self.check_cases(&file.cases).map_err(|invalid| invalid!("{path}: {}", file.locate(&invalid)))?;
        Ok(file.cases)
    }

    /// In one call.
    pub fn max_cases(&self) -> usize {
        if self.run.is_some() { MAX_CASES } else { MAX_AGENT_CASES }
    }

    /// Whether a result is too constrained to carry free text.
    pub fn is_bounded(&self) -> bool {
        !self.capacity.has_text
    }

    /// The most that one result can carry, rounded up to a thousandth. `None` if there is no bound.
    pub fn bits(&self) -> Option<f64> {
        // Sums of logarithms can land just above a whole number.
        Some((self.capacity.bits * 1e3 - 1e-6).ceil().abs() / 1e3).filter(|bits| bits.is_finite())
    }

    pub fn check_cases(&self, cases: &[Value]) -> std::result::Result<(), InvalidCase> {
        cases.iter().enumerate().try_for_each(|(index, case)| {
            self.input.check(case).map_err(|Misfit { field, reason }| InvalidCase { index, field, reason })?;
            let reason = "it cannot be rounded to the skill's precision";
            let unroundable = || InvalidCase { index, field: String::new(), reason: reason.into() };
            self.round_case(&mut case.clone()).then_some(()).ok_or_else(unroundable)
        })
    }

    /// Makes the case as the skill sees it. That always works for a case that was checked.
    pub fn round_case(&self, case: &mut Value) -> bool {
        self.input_grid.round(case, |rounded| self.input.check(rounded).is_ok())
    }

    /// Makes a result as it may leave. The error may quote the result's keys, so only the skill's own model is told it.
    pub fn seal_result(&self, mut result: Value) -> std::result::Result<Value, String> {
        make_canonical(&mut result);
        self.output.check(&result).map_err(|Misfit { field, reason }| format!("{field} {reason}"))?;
        let is_rounded = self.output_grid.round(&mut result, |rounded| self.output.check(rounded).is_ok());
        is_rounded.then_some(result).ok_or_else(|| "a number cannot be rounded to fit".to_owned())
    }

    /// The results in a script's standard output. The error is for the vendor, and quotes no value.
    pub fn parse_results(&self, stdout: &[u8], expected: usize) -> std::result::Result<Vec<Value>, String> {
        let mut results = Vec::new();
        for (number, result) in (1..).zip(serde_json::Deserializer::from_slice(stdout).into_iter()) {
            let result: Value = result.map_err(|_| format!("result {number} is not JSON"))?;
            if number > expected {
                return Err(format!("the script wrote more results than its {expected} cases"));
            }
            let misfit =
                |_| format!("result {number} does not fit the output schema, or no step of its grid nearby does");
            results.push(self.seal_result(result).map_err(misfit)?);
        }
        if results.len() < expected {
            return Err(format!("the script wrote {} results for {expected} cases", results.len()));
        }
        Ok(results)
    }
}

pub(crate) fn check_name(name: &str) -> std::result::Result<(), &'static str> {
    if RESERVED_NAMES.contains(&name) {
        return Err("has a name that is reserved for a built-in tool");
    }
    let is_plain = regex_is_match!("^[A-Za-z0-9_-]{1,64}$", name);
    is_plain.then_some(()).ok_or("needs a name of at most 64 letters, digits, hyphens and underscores")
}

fn command_fault(run: &[String], files: &Files) -> Option<String> {
    let is_script = |word: &&String| regex_is_match!(r"^[\w.][\w./-]*\.(py|sh|js|rb|pl)$", word);
    if run.is_empty() || run.iter().any(|word| word.contains('\0')) {
        Some("needs a command in `run`".to_owned())
    } else if let Some(script) = run.iter().take(2).find(is_script).filter(|script| find(files, script).is_err()) {
        Some(format!("runs {script}, which is not a file in the package"))
    } else {
        let bare = run.first().filter(|first| is_script(first) && !first.contains('/'));
        bare.map(|script| format!("must name its script as ./{script}"))
    }
}
