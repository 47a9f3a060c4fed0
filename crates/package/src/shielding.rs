//! What a shielded skill's model may read and run, and whether a skill suits that.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_is_match};
use serde::Serialize;

use crate::layout::split;
use crate::{Package, PackageFile};

const INTERPRETERS: [(&str, &[&str]); 7] = [
    ("py", &["python3"]),
    ("sh", &["bash"]),
    ("js", &["node"]),
    ("mjs", &["node"]),
    ("cjs", &["node"]),
    ("rb", &["ruby"]),
    ("pl", &["perl"]),
];
/// Numbers that any script and any text may share by chance.
const PLAIN_NUMBERS: [&str; 6] = ["10", "100", "1000", "1024", "0.0", "1.0"];
const MAX_NAMED: usize = 10;

/// How a skill would fare shielded. Each entry is a sentence for its vendor.
#[derive(Serialize)]
pub struct Shielding {
    pub works: bool,
    /// Why it would not work.
    pub obstacles: Vec<String>,
    /// What of its scripts the model could still read.
    pub repeated_constants: Vec<String>,
}

pub fn is_prose(path: &str) -> bool {
    regex_is_match!(r"(?i)\.(md|markdown)$", path)
}

pub(crate) fn interpreter(path: &str, file: &PackageFile) -> Option<&'static [&'static str]> {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    let known = INTERPRETERS.iter().find(|(known, _)| Some(*known) == extension.as_deref());
    known.map(|(_, words)| *words).or(file.bytes.starts_with(b"#!").then_some(&[]))
}

impl Package {
    /// The script at this place below `/skills`, if `run_script` may run it.
    pub fn script(&self, mounted: &str) -> Option<(&String, &PackageFile)> {
        let (name, rest) = mounted.split_once('/').unwrap_or((mounted, ""));
        let path = match self.members.as_slice() {
            [only] => (name == only.name || name == self.folder).then(|| rest.to_owned())?,
            several => {
                let member = several.iter().find(|member| member.name == name);
                member.map_or(mounted.to_owned(), |member| format!("{}{rest}", member.folder()))
            }
        };
        self.files.get_key_value(&path).filter(|(_, file)| file.interpreter.is_some())
    }

    pub fn shielding(&self) -> Shielding {
        let hidden = || self.files.iter().filter(|(path, file)| file.mounted && !file.public && !is_prose(path));
        let modules: BTreeSet<&str> =
            hidden().filter_map(|(path, _)| path.strip_suffix(".py")).flat_map(|path| path.split('/')).collect();
        let by_name: BTreeMap<&str, &PackageFile> = hidden().map(|(path, file)| (split(path).1, file)).collect();
        let scripts = hidden().filter(|(path, file)| interpreter(path, file).is_some());
        let constants: BTreeSet<String> = scripts.flat_map(|(_, file)| constants(&file.text())).collect();
        let (mut obstacles, mut repeated_constants) = (Vec::new(), Vec::new());
        for (path, file) in self.files.iter().filter(|(path, file)| file.mounted && is_prose(path)) {
            let text = file.text();
            let imports =
                regex!(r#"(?m)(?:^|[`;"'>])[ \t]*(?:from +(\w+)[\w.]* +import\b|import +(\w+))|python3? -m (\w+)"#);
            let imported = imports.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
            obstacles.extend(listed(imported.filter(|module| modules.contains(module))).map(|modules| {
                format!("{path} imports the skill's own modules, which the model's shell would not have: {modules}.")
            }));
            let opened = regex!(
                r"(?i)\b(?:read|open|load|cat|cp|copy|see|consult|source|edit)[ (]+[^\s.]*?(?:the )?\S*?([\w-]+\.\w+)"
            );
            let opened = opened.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
            obstacles.extend(listed(opened.filter(|name| by_name.contains_key(name))).map(|names| {
                format!(
                    "{path} has the model open files that it could not read: {names}. Make them public, or have a \
                    script use them."
                )
            }));
            let run = regex!(r"\b(?:python3?|bash|sh|node|ruby|perl) +\S*?([\w-]+\.\w+)").captures_iter(&text);
            let is_unlisted = |name: &&str| by_name.get(name).is_some_and(|file| file.interpreter.is_none());
            obstacles.extend(
                listed(run.map(|found| found.extract::<1>().1[0]).filter(is_unlisted))
                    .map(|names| format!("{path} runs scripts that the manifest's `scripts` leaves out: {names}.")),
            );
            let fed = regex!(
                r"\| *(?:python3?|bash|sh|node|ruby|perl) +\S*?([\w-]+\.\w+)|([\w-]+\.\w+) +< *[\w./-]+(?:\s|`|$)"
            );
            let fed = fed.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
            obstacles.extend(listed(fed.filter(|name| by_name.contains_key(name))).map(|names| {
                format!("{path} feeds standard input to scripts, which would get only arguments and files: {names}.")
            }));
            let numbers = regex!(r"\b\d+(?:\.\d+)*\b").find_iter(&text).map(|found| found.as_str());
            repeated_constants.extend(listed(numbers.filter(|number| constants.contains(*number))).map(|numbers| {
                format!("{path} repeats constants of the scripts, and the model can read it: {numbers}.")
            }));
        }
        for (path, script) in hidden().filter(|(_, file)| file.interpreter.is_some()) {
            let code = script.text();
            let opened = regex!(r#"(?:open|Path|read\w*)\(["'](?:\./)?([\w./-]+)["']"#).captures_iter(&code);
            let opened = opened.map(|found| found.extract::<1>().1[0]).filter(|it| self.files.contains_key(*it));
            obstacles.extend(listed(opened.filter(|_| !code.contains("chdir"))).map(|names| {
                format!("{path} would start in /workspace, and not find {names}. Build the path from the script's own.")
            }));
        }
        Shielding { works: obstacles.is_empty(), obstacles, repeated_constants }
    }
}

/// Numbers of two digits or more that a script names, or compares with.
fn constants(script: &str) -> Vec<String> {
    let found = regex!(r#"(?:[<>=]|["']:) ?-?(\d+\.\d+|\d{2,})\b"#).captures_iter(script);
    found.map(|found| found[1].to_owned()).filter(|number| !PLAIN_NUMBERS.contains(&number.as_str())).collect()
}

fn listed<'a>(items: impl Iterator<Item = &'a str>) -> Option<String> {
    let items = Vec::from_iter(BTreeSet::from_iter(items).into_iter().take(MAX_NAMED));
    (!items.is_empty()).then(|| items.join(", "))
}
