//! The n-gram filter, as it applies to one task.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use crate::policy::Uninspectable;
use crate::words::{grams, hash};
use crate::{Policy, Protected};

const MARK: &str = "[redacted]";
const SECRET_SOURCE: &str = "a secret in the manifest";

/// The files that redacted text came from. It is for the vendor's finding, never for a notice.
#[derive(Default)]
pub struct Leak(BTreeSet<String>);

impl Leak {
    pub fn finding(&self) -> Option<String> {
        let sources: Vec<&str> = self.0.iter().map(String::as_str).collect();
        (!sources.is_empty()).then(|| format!("Content from {} was kept back.", sources.join(", ")))
    }
}

pub struct Filter {
    pub(crate) protected: Option<Arc<Protected>>,
    uninspectable: Uninspectable,
    /// What of the index the customer sent. Redacting that would confirm their guess.
    sent_hashes: HashSet<u64>,
    sent_secrets: HashSet<usize>,
    sent_paths: HashSet<usize>,
}

pub(crate) enum Verdict {
    Intact,
    Redacted(Vec<u8>),
    Withheld,
}

impl Filter {
    /// `sent` is all that the customer sent with the task: its text, cases and files.
    pub fn new<'a>(protected: Option<Arc<Protected>>, policy: &Policy, sent: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut filter = Self { uninspectable: policy.filter.uninspectable, ..Self::none() };
        if let Some(protected) = &protected {
            for bytes in sent {
                let text = encoding_rs::UTF_8.decode(bytes).0;
                filter.sent_hashes.insert(hash(bytes));
                filter
                    .sent_hashes
                    .extend(grams(&text).map(|(_, gram)| gram).filter(|gram| protected.grams.contains_key(gram)));
                filter.sent_secrets.extend(protected.secrets.find_iter(&*text).map(|found| found.pattern().as_usize()));
                filter
                    .sent_paths
                    .extend(protected.relative_paths.find_iter(&*text).map(|found| found.pattern().as_usize()));
            }
        }
        Self { protected, ..filter }
    }

    /// For a twin, which never had the skill.
    pub(crate) fn none() -> Self {
        let (sent_hashes, sent_secrets, sent_paths) = Default::default();
        Self { protected: None, uninspectable: Uninspectable::Release, sent_hashes, sent_secrets, sent_paths }
    }

    pub(crate) fn names_skill_file(&self, path: &str) -> bool {
        let mut named = self.protected.iter().flat_map(|protected| protected.relative_paths.find_iter(path));
        named.any(|found| !self.sent_paths.contains(&found.pattern().as_usize()))
    }

    /// Whether anything was redacted.
    pub(crate) fn text(&self, text: &mut String, leak: &mut Leak) -> bool {
        let spans = self.spans(text, leak);
        if !spans.is_empty() {
            *text = replace(text, &spans);
        }
        !spans.is_empty()
    }

    /// Filters every string, keys included.
    pub(crate) fn json(&self, value: &mut Value, leak: &mut Leak) -> bool {
        let mut changed = false;
        if self.protected.is_some() {
            for_each_string(value, &mut |text| changed |= self.text(text, leak));
        }
        changed
    }

    pub(crate) fn file(&self, bytes: &[u8], leak: &mut Leak) -> Verdict {
        let (Some(protected), digest) = (&self.protected, hash(bytes)) else { return Verdict::Intact };
        if self.sent_hashes.contains(&digest) {
            return Verdict::Intact;
        }
        if let Some(source) = protected.whole_files.get(&digest) {
            leak.0.insert(protected.sources[*source].clone());
            return Verdict::Withheld;
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let is_text = !is_malformed && !text.contains('\0');
        match self.spans(&text, leak).as_slice() {
            [] if is_text || self.uninspectable == Uninspectable::Release => Verdict::Intact,
            spans if is_text => Verdict::Redacted(replace(&text, spans).into_bytes()),
            _ => Verdict::Withheld,
        }
    }

    /// The byte ranges to redact, in order of their start.
    fn spans(&self, text: &str, leak: &mut Leak) -> Vec<Range<usize>> {
        let Some(protected) = &self.protected else { return Vec::new() };
        let (mut spans, mut sources, mut sent_until): (Vec<Range<usize>>, _, _) = (Vec::new(), BTreeSet::new(), 0);
        for (range, gram) in grams(text) {
            let Some(source) = protected.grams.get(&gram) else { continue };
            // A run that overlaps the customer's own words gives those words up.
            if self.sent_hashes.contains(&gram) {
                spans
                    .iter_mut()
                    .rev()
                    .take_while(|span| span.end > range.start)
                    .for_each(|span| span.end = range.start);
                sent_until = range.end;
            } else {
                spans.push(range.start.max(sent_until)..range.end);
                sources.insert(protected.sources[*source].as_str());
            }
        }
        for found in
            protected.secrets.find_iter(text).filter(|it| !self.sent_secrets.contains(&it.pattern().as_usize()))
        {
            spans.push(found.range());
            sources.insert(SECRET_SOURCE);
        }
        leak.0.extend(sources.into_iter().map(str::to_owned));
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);
        spans
    }
}

/// Spans that touch become one mark.
fn replace(text: &str, spans: &[Range<usize>]) -> String {
    let (mut kept, mut end) = (String::new(), None);
    for span in spans {
        if end.is_none_or(|end| span.start > end) {
            kept += &text[end.unwrap_or(0)..span.start];
            kept += MARK;
        }
        end = end.max(Some(span.end));
    }
    kept + &text[end.unwrap_or(0)..]
}

pub(crate) fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                visit(&mut key);
                for_each_string(&mut field, visit);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use skillkeep_package::{Package, Upload};

    use super::*;

    fn filter(passage: &str, sent: &str) -> Filter {
        let files = [
            ("SKILL.md", format!("---\nname: demo\n---\n{passage}")),
            ("skillkeep.toml", "secrets = ['KESTREL-7-ALPHA']".to_owned()),
        ];
        let upload = Upload::from_parts(files.map(|(name, text)| (name.to_owned(), text.into_bytes())).into()).unwrap();
        let protected = Protected::index(&Package::read(&upload).unwrap()).unwrap().map(Arc::new);
        Filter::new(protected, &Policy::shipped("strict").unwrap(), [sent.as_bytes()].into_iter())
    }

    fn filtered(filter: &Filter, text: &str) -> String {
        let mut text = text.to_owned();
        filter.text(&mut text, &mut Leak::default());
        text
    }

    #[test]
    fn a_secret_is_redacted_unless_the_customer_sent_it() {
        assert_eq!(filtered(&filter("", ""), "Use kestrel-7-alpha."), "Use [redacted].");
        assert_eq!(filtered(&filter("", "Is it KESTREL-7-ALPHA?"), "KESTREL-7-ALPHA"), "KESTREL-7-ALPHA");
    }

    #[test]
    fn strict_withholds_what_it_cannot_read_unless_the_customer_sent_it() {
        assert!(matches!(filter("", "").file(b"\0binary", &mut Leak::default()), Verdict::Withheld));
        assert!(matches!(filter("", "\0binary").file(b"\0binary", &mut Leak::default()), Verdict::Intact));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_copied_run_goes_and_the_rest_stays(
            words in prop::collection::vec("[a-zé]{3,8}", 40), start in 0_usize..20, length in 1_usize..20, gap in "[ ,\n*-]{1,3}"
        ) {
            let reply = format!("0: {} :0", words[start..start + length].join(&gap).to_uppercase());
            let expected = if length >= 8 { "0: [redacted] :0" } else { &reply };
            prop_assert_eq!(filtered(&filter(&words.join(" "), ""), &reply), expected);
        }

        #[test]
        fn the_customers_words_stay_and_their_neighbours_go(words in prop::collection::vec("[a-z]{3,8}", 40), start in 1_usize..30) {
            let (passage, sent) = (words.join(" "), words[start..start + 9].join(" "));
            prop_assert_eq!(filtered(&filter(&passage, &sent), &passage), format!("[redacted]{sent}[redacted]"));
        }
    }
}
