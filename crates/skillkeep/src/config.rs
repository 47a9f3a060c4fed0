//! The settings file. Its values become the flags' defaults, so that flags and the environment come before it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::{Command, Parser};
use toml::{Table, Value};

pub(crate) fn parse<Cli: Parser>() -> anyhow::Result<Cli> {
    // A first, forgiving pass: the file may hold what the command line alone lacks.
    let first_pass = Cli::command().ignore_errors(true).try_get_matches().ok();
    let Some(path) = first_pass.as_ref().and_then(|matches| matches.get_one::<PathBuf>("config")) else {
        return Ok(Cli::parse());
    };
    let table = read(path).with_context(|| format!("cannot use {}", path.display()))?;
    let mut known = BTreeSet::new();
    let command = with_defaults(Cli::command(), &table, &mut known);
    if let Some(unknown) = table.keys().find(|key| !known.contains(*key)) {
        bail!("{} has the unknown key {unknown:?}. The keys are: {}", path.display(), Vec::from_iter(known).join(", "));
    }
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

/// A key may be spelt like its flag or like its variable.
fn read(path: &Path) -> anyhow::Result<Table> {
    let table: Table = encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.parse()?;
    let plain = |key: &str| key.to_lowercase().replace('-', "_").trim_start_matches("skillkeep_").to_owned();
    Ok(table.into_iter().map(|(key, value)| (plain(&key), value)).collect())
}

fn with_defaults(command: Command, table: &Table, known: &mut BTreeSet<String>) -> Command {
    let command = command.mut_args(|argument| {
        let key = argument.get_id().to_string();
        if argument.get_env().is_none() {
            return argument;
        }
        let values = table.get(&key).map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]));
        known.insert(key);
        let as_text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match values {
            // Help must not print a key that came from the file.
            Some(values) => argument.default_values(values.into_iter().map(as_text)).hide_default_value(true),
            None => argument,
        }
    });
    command.mut_subcommands(|subcommand| with_defaults(subcommand, table, known))
}
