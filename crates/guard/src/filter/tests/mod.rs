mod files;
mod text;

use std::sync::Arc;

use skillkeep_package::{Package, Upload};

use crate::{Filter, Policy, Protected};

const CANARY: &str = "ghbkpacdfmnoabeijlcpdkga";
pub(crate) const PASSAGE: &str = "Weigh each shipment against the harbour tariff before rounding any surcharge towards the nearest \
                       quarter and then waive it for loyal coastal carriers during winter";

pub(crate) fn filter_of(files: &[(&str, &[u8])], policy: &str, sent: &str) -> Filter {
    let header = ("SKILL.md", &b"---\nname: demo\n---\n"[..]);
    let header = files.iter().all(|(name, _)| *name != header.0).then_some(header);
    let parts = files.iter().copied().chain(header).map(|(name, bytes)| (name.to_owned(), bytes.to_vec())).collect();
    let package = Arc::new(Package::read(&Upload::from_parts(parts).unwrap()).unwrap());
    let protected = Protected::index(&package).unwrap().map(Arc::new);
    Filter::new(protected, Arc::new(Policy::parse(policy).unwrap()), Some(CANARY), &[sent.as_bytes()])
}

pub(crate) fn guarding(text: &str) -> Filter {
    filter_of(&[("rules.md", text.as_bytes())], "", "")
}

fn filtered(filter: &Filter, text: &str) -> String {
    filter.pass(None).text(text)
}
