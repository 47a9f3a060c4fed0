//! What a package seems to need from its runtime, found by reading it.

use std::collections::BTreeSet;

use lazy_regex::{regex, regex_captures};
use serde::{Deserialize, Serialize};

use crate::package::Package;
use crate::requirements;

/// Modules whose project has an unrelated name.
const PROJECTS: [(&str, &str); 7] = [
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv"),
    ("fitz", "pymupdf"),
    ("skimage", "scikit_image"),
    ("sklearn", "scikit_learn"),
    ("Bio", "biopython"),
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Needs {
    /// Top-level Python modules that the package neither holds nor declares.
    pub imports: BTreeSet<String>,
    /// Programs that its scripts or instructions start.
    pub programs: BTreeSet<String>,
    /// Programs that its manifest names, without which it cannot be hosted.
    pub required_programs: BTreeSet<String>,
}

impl Package {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        for (path, file) in self.files.iter().filter(|(_, file)| file.mounted) {
            match path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
                Some("py") => needs.scan_python(&file.text()),
                Some("md") => needs.scan_markdown(&file.text()),
                _ => {}
            }
            if file.bytes.starts_with(b"#!") {
                let text = file.text();
                let interpreter = regex_captures!(r"^#!\s*\S*/(?:env\s+(?:-S\s+)?)?([\w.-]+)", &text);
                needs.programs.extend(interpreter.map(|(_, name)| name.to_owned()));
            }
        }
        let own_names: BTreeSet<&str> =
            self.files.keys().flat_map(|path| path.split('/')).map(|name| name.trim_end_matches(".py")).collect();
        let projects: Vec<String> = self.runtime.python.iter().map(|line| requirements::project(line)).collect();
        needs.imports.retain(|module| !own_names.contains(module.as_str()) && !is_declared(module, &projects));

        let commands = self.operations.iter().filter_map(|operation| operation.run.as_ref()?.first());
        let required = commands.filter(|program| !program.contains('/')).chain(&self.runtime.programs);
        needs.required_programs = required.cloned().collect();
        let is_ours = |program: &str| program == "skillkeep-action" && !self.actions.is_empty();
        needs.programs.retain(|program| !needs.required_programs.contains(program) && !is_ours(program));
        needs
    }
}

impl Needs {
    fn scan_python(&mut self, source: &str) {
        let imports =
            regex!(r"(?m)^[ \t]*(?:from[ \t]+(\w[\w.]*)[ \t]+import\b|import[ \t]+(\w[\w., \t]*?)[ \t\r]*(?:$|[#;]))");
        for (_, [modules]) in imports.captures_iter(source).map(|found| found.extract()) {
            let names = modules.split(',').filter_map(|module| module.trim().split(['.', ' ']).next());
            self.imports.extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        }
        let commands = regex!(r#"(?:subprocess\.\w+|os\.system)\(\s*\[?\s*f?["']([a-z][\w.+-]*)["' ]"#);
        self.programs.extend(commands.captures_iter(source).map(|found| found[1].to_owned()));
    }

    fn scan_markdown(&mut self, text: &str) {
        for block in regex!(r"(?s)```(\w*)[^\n]*\n(.*?)```").captures_iter(text) {
            match &block[1] {
                "python" | "py" => self.scan_python(&block[2]),
                "bash" | "sh" | "shell" => self.scan_shell(&block[2]),
                _ => {}
            }
        }
    }

    fn scan_shell(&mut self, script: &str) {
        // After a here-document or an inline program, the lines are no longer shell.
        let is_shell =
            |line: &&str| !line.contains("<<") && !line.ends_with(['"', '\'']) || line.matches(['"', '\'']).count() > 1;
        let commands = script
            .lines()
            .take_while(is_shell)
            .filter_map(|line| regex_captures!(r"^(?:\$ )?([a-z][\w+-]*) [^=]", line));
        self.programs.extend(commands.map(|(_, program)| program.to_owned()));
    }
}

fn is_declared(module: &str, projects: &[String]) -> bool {
    let known = PROJECTS.iter().find(|(known, _)| *known == module).map(|(_, project)| (*project).to_owned());
    let expected = known.unwrap_or_else(|| module.to_lowercase());
    projects.iter().any(|project| project.contains(&expected))
}
