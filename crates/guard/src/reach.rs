//! How far each file of a skill can get towards a customer.

use skillkeep_package::{Exposure, Package, is_prose};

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
    let reaches = package.files.iter().map(|(path, file)| {
        let is_read_by_model = exposure == Exposure::Open || (exposure == Exposure::Shielded && is_prose(path));
        let reach = match exposure {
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
