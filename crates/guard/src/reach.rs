//! How far each file of a skill can get towards a customer.

use serde_json::Value;
use skillkeep_package::{Exposure, Package, PackageFile, is_prose};

use crate::filter::hidden_files;

/// From the furthest to the least far.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Nothing stops it.
    Customer,
    /// The model can read it, so only filters guard it.
    Model,
    /// Only the skill's scripts read it. The model gets what they print.
    Scripts,
    /// Only its operations read it, and only their results leave.
    Operations,
    /// It is in no sandbox.
    Gateway,
}

pub fn reach(package: &Package, exposure: Exposure) -> Vec<(&str, Reach)> {
    let guarded = std::collections::BTreeSet::from_iter(hidden_files(package).map(|(path, _)| path));
    let schemas = Vec::from_iter(package.operations.iter().flat_map(|it| [&it.input.document, &it.output.document]));
    let is_on_card =
        |file: &PackageFile| serde_json::from_str::<Value>(&file.text()).is_ok_and(|it| schemas.contains(&&it));
    let reaches = package.files.iter().map(|(path, file)| {
        let is_read_by_model = exposure == Exposure::Open || (exposure == Exposure::Shielded && is_prose(path));
        let reach = match exposure {
            _ if is_on_card(file) => Reach::Customer,
            _ if !file.mounted => Reach::Gateway,
            _ if file.public || (is_read_by_model && !guarded.contains(path)) => Reach::Customer,
            _ if is_read_by_model => Reach::Model,
            Exposure::Sealed => Reach::Operations,
            _ => Reach::Scripts,
        };
        (path.as_str(), reach)
    });
    reaches.collect()
}

#[cfg(test)]
mod tests {
    use skillkeep_package::Upload;

    use super::Reach::*;
    use super::*;

    #[test]
    fn each_exposure_keeps_more_from_the_model() {
        let manifest =
            "public = ['a.txt']\n[operations.go]\nrun = ['python3', 'b.py']\ninput = 'c.json'\noutput = 'c.json'";
        let files = [
            ("LICENSE", "Free."),
            ("SKILL.md", "---\nname: a\ndescription: A.\n---\n"),
            ("a.txt", "Public."),
            ("b.py", "pass"),
            ("c.json", r#"{"enum": [1]}"#),
            ("skillkeep.toml", manifest),
        ];
        let upload = Upload::from_parts(files.map(|(path, text)| (path.into(), text.into())).into()).unwrap();
        let package = Package::read(&upload).unwrap();
        for (exposure, expected) in [
            (Exposure::Open, [Customer, Model, Customer, Model, Customer, Gateway]),
            (Exposure::Shielded, [Scripts, Model, Customer, Scripts, Customer, Gateway]),
            (Exposure::Sealed, [Operations, Operations, Customer, Operations, Customer, Gateway]),
        ] {
            assert_eq!(Vec::from_iter(reach(&package, exposure).into_iter().map(|(_, reach)| reach)), expected);
        }
    }
}
