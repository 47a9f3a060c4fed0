//! Python requirements. Only names and versions pass, so a package cannot choose where pip fetches from.

use lazy_regex::{regex_is_match, regex_replace};

use crate::error::{Result, invalid};

pub(crate) fn parse_file(path: &str, text: &str) -> Result<Vec<String>> {
    let mut requirements = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = regex_replace!(r"(^|\s)#.*", line, "");
        if !line.trim().is_empty() {
            check(&format!("{path}, line {number}"), line.trim())?;
            requirements.push(line.trim().to_owned());
        }
    }
    Ok(requirements)
}

pub(crate) fn check(place: &str, requirement: &str) -> Result<()> {
    let is_name_and_version = regex_is_match!(
        r#"(?x-u)^[A-Za-z0-9][\w.-]* \x20* (\[[\w.,\x20-]*\])? \x20*
           ((===?|[<>!~]=|[<>]) \x20* [\w.*+!-]+ \x20* ,? \x20*)*
           (;[\w\x20.<>=!~'"()]+)?$"#,
        requirement
    );
    // pip takes such a name for a file to build.
    let is_file = regex_is_match!(r"(?i)\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)\s*($|[\[;])", requirement);
    if is_name_and_version && !is_file {
        Ok(())
    } else {
        Err(invalid!("{place}: {requirement:?} is not a package name with versions, such as \"scapy>=2.6\"."))
    }
}

/// The project that a requirement names, in the form that its module usually has.
pub(crate) fn project(requirement: &str) -> String {
    let is_name = |character: &char| character.is_ascii_alphanumeric() || "._-".contains(*character);
    requirement.chars().take_while(is_name).collect::<String>().to_lowercase().replace(['-', '.'], "_")
}
