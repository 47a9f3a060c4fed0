//! Which of a version's files can leave, under its own exposure or another.

use maud::{Markup, html};
use skillkeep_guard::{Reach, reach};
use skillkeep_package::{Exposure, Package};

use crate::console::parts::{Tone, badge, label, panel};

pub(super) fn files(package: &Package, version: i64, exposure: Exposure) -> Markup {
    let reaches = reach(package, exposure);
    let kinds = [
        (
            Reach::Customer,
            Tone::Bad,
            "Can leave",
            "Nothing stops these: they are public, schemas on the card, or licences.",
        ),
        (
            Reach::Model,
            Tone::Warning,
            "Filters only",
            "The model can read these. A copy is redacted, but a paraphrase or a translation gets through.",
        ),
        (
            Reach::Scripts,
            Tone::Good,
            "Run, not read",
            "Only the skill's scripts read these. What a script prints reaches the model.",
        ),
        (
            Reach::Operations,
            Tone::Good,
            "Results only",
            "Only the skill's operations read these, and only results that fit their schemas leave.",
        ),
        (Reach::Gateway, Tone::Good, "Never mounted", "These are in no sandbox."),
    ];
    let unbounded = package.operations.iter().filter(|it| !it.is_bounded()).map(|it| it.name.as_str());
    let unbounded = Vec::from_iter(unbounded).join(", ");
    let content = html! {
        nav.tabs aria-label="Exposure" { @for option in Exposure::ALL {
            a href={
                "?version=" (version) "&exposure=" (option.as_str()) "#files"
            } aria-current=[(option == exposure).then_some("true")] {
                (label(option.as_str())) @if option == package.exposure { " (this version)" }
            }
        }}
        @if exposure != package.exposure {
            p.quiet {
                "To choose this, set " code { "exposure = \"" (exposure.as_str()) "\"" }
                " in skillkeep.toml, and upload a new version."
            }
        }
        @for (kind, tone, name, meaning) in kinds {
            @let paths = Vec::from_iter(reaches.iter().filter(|(_, reach)| *reach == kind));
            @if !paths.is_empty() {
                p { (badge(tone, name)) " " (meaning) }
                ul.paths { @for (path, _) in paths { li { code { bdi { (path) } } } } }
            }
        }
        @if !unbounded.is_empty() {
            p.quiet {
                "The results of " (unbounded)
                " have no bound, so they can carry whatever the skill puts in them. Filters guard that."
            }
        }
    };
    html! { div #files { (panel("Which files can leave", content)) } }
}
