//! The tools of a shielded skill: the model reads its prose, and runs its scripts unseen.

use lazy_regex::regex_replace_all;
use serde_json::Value;
use skillkeep_guard::RawDecisions;
use skillkeep_package::{Package, SKILLS_ROOT};
use skillkeep_sandbox::paths::{WORKSPACE, absolute, below_skills, may_reach_skill};
use skillkeep_sandbox::{Command, Jail};

use crate::model::{ToolCall, ToolOutput};
use crate::outside::Link;
use crate::tools::{self, COMMAND_TIME, MAX_COMMAND_OUTPUT, ToolError};
use crate::workspace::Workspace;
use crate::{LoadedSkill, Supervisor};

pub(crate) struct Shield<'a> {
    package: &'a Package,
    scripts: &'a Jail,
    /// Only ever read, so the shell cannot see the prose.
    prose: Workspace<'a>,
    link: Link<'a>,
}

impl<'a> Shield<'a> {
    pub(crate) fn of(skill: &'a LoadedSkill, supervisor: &'a impl Supervisor) -> Option<Self> {
        let jails = skill.shielded.as_ref()?;
        let (prose, link) = (Workspace::new(&jails.prose, &[]), Link::new(&skill.package, supervisor));
        Some(Self { package: &skill.package, scripts: &jails.scripts, prose, link })
    }

    /// With no supervisor, scripts are part of a decision that is counted already.
    pub(crate) async fn call(
        &mut self,
        call: &ToolCall,
        workspace: &mut Workspace<'_>,
        supervisor: Option<&impl Supervisor>,
    ) -> Result<ToolOutput, ToolError> {
        let is_in_skill = call.arguments["path"].as_str().is_some_and(|path| below_skills(&absolute(path)).is_some());
        match call.name.as_str() {
            "run_script" => self.run_script(self.command(&call.arguments)?, workspace, supervisor).await,
            "read_file" if is_in_skill => tools::call(call, &mut self.prose).await.map_err(|error| match error {
                ToolError::TellModel(reason) => format!("{reason}. Only Markdown and public files can be read.").into(),
                fatal => fatal,
            }),
            _ => tools::call(call, workspace).await,
        }
    }

    fn command(&self, arguments: &Value) -> Result<Vec<String>, String> {
        let given = arguments["path"].as_str().ok_or("Give \"path\" as a string.")?;
        // Instructions name scripts from their own folder.
        let relative = self.package.members.iter().map(|member| format!("{}/{given}", member.mount()));
        let mut places = [given.to_owned(), format!("{SKILLS_ROOT}/{given}")].into_iter().chain(relative);
        let found = places.find_map(|place| self.package.script(below_skills(&absolute(&place))?));
        let (path, script) = found.ok_or("That is not one of the scripts that the skill lets you run.")?;
        let interpreter = script.interpreter.iter().copied().flatten().map(|word| Ok((*word).to_owned()));
        let listed = match &arguments["args"] {
            Value::Null => &[],
            given => given.as_array().ok_or("Give \"args\" as a list of strings.")?.as_slice(),
        };
        let listed = listed.iter().map(|argument| {
            let argument = argument.as_str().map_or_else(|| argument.to_string(), str::to_owned);
            if may_reach_skill(&argument) {
                return Err("An argument has `..`, or could lead into the skill. Name files in /workspace.".to_owned());
            }
            Ok(argument)
        });
        interpreter.chain([Ok(format!("{}/{path}", self.package.mount()))]).chain(listed).collect()
    }

    async fn run_script(
        &self,
        argv: Vec<String>,
        workspace: &mut Workspace<'_>,
        supervisor: Option<&impl Supervisor>,
    ) -> Result<ToolOutput, ToolError> {
        let command = Command {
            argv: &argv,
            folder: WORKSPACE,
            stdin: b"",
            timeout: COMMAND_TIME,
            max_output: MAX_COMMAND_OUTPUT,
        };
        let mut apart = workspace.session().await?.set_apart(self.scripts).await??;
        if let Some(supervisor) = supervisor {
            supervisor.count_script(&argv).await?;
        }
        let outcome = self.link.fresh().run(&mut apart.session, command).await??;
        let written = workspace.session().await?.take_back(apart).await??;
        let printed = format!(
            "{}{}",
            String::from_utf8_lossy(&outcome.stdout),
            without_source(&String::from_utf8_lossy(&outcome.stderr))
        );
        if let Some(supervisor) = supervisor {
            supervisor.decided(RawDecisions::of_script(&printed, written)).await?;
        }
        Ok(tools::show_run(&printed, outcome.ending))
    }
}

/// Python is kept from printing source at all. Node and Ruby underline the line at fault, and bash quotes it.
fn without_source(errors: &str) -> String {
    regex_replace_all!(r"(?m)^.*\n[ \t~]*\^[\^~ ]*$\n?|^.*: line \d+: `.*'$\n?|, near \x22(?s:.*?)\x22$", errors, "")
        .into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_keeps_its_reason_and_loses_its_source() {
        for (printed, kept) in [
            ("/s/a.js:3\n  if (x.y > 72) {}\n        ^\n\nTypeError: no y\n", "/s/a.js:3\n\nTypeError: no y\n"),
            ("a.sh: line 2: syntax error\na.sh: line 2: `if [ $x -gt 72 ] fi'\n", "a.sh: line 2: syntax error\n"),
            ("syntax error at a.pl line 1, near \"> 72\n}\"\n", "syntax error at a.pl line 1\n"),
        ] {
            assert_eq!(super::without_source(printed), kept);
        }
    }
}
