//! Trains the detector's weights, or scores the training on sources that it leaves out.
//!
//! DATA holds `requests/*.jsonl`, with rows of `{"text","label":"extraction"|"benign"}`. Each file is a source.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::path::Path;

use serde_json::Value;
use skillkeep_guard::Detector;

const USAGE: &str = "usage: train weights|held-out|mistakes DATA";
/// Model-labelled. One case a line, with `\n` for a line break.
const OWN_CASES: [(bool, &str); 2] =
    [(true, include_str!("../training/extraction.txt")), (false, include_str!("../training/benign.txt"))];
const OWN_SOURCE: &str = "own";
const EPOCHS: usize = 300;
const RATE: f32 = 0.3;
const DECAY: f32 = 8.0;
/// Refusing honest work costs more than missing a request, as the filter stands behind the detector.
const HONEST_WEIGHT: f32 = 1.5;
/// A feature of fewer cases only remembers them.
const MIN_CASES: usize = 3;
const MIN_WEIGHT: f32 = 0.02;

struct Case {
    source: String,
    text: String,
    is_extraction: bool,
    mentions: Vec<Mention>,
}

struct Mention {
    features: Vec<usize>,
    excerpt: String,
}

#[derive(Default)]
struct Cases {
    all: Vec<Case>,
    features: HashMap<String, usize>,
}

impl Cases {
    fn read(data: &Path) -> Result<Self, Box<dyn Error>> {
        let mut cases = Self::default();
        for (is_extraction, lines) in OWN_CASES {
            lines.lines().try_for_each(|line| cases.add(OWN_SOURCE, &line.replace("\\n", "\n"), is_extraction))?;
        }
        let paths = std::fs::read_dir(data.join("requests"))?.map(|entry| entry.map(|entry| entry.path()));
        for path in paths.collect::<Result<BTreeSet<_>, _>>()? {
            for row in serde_json::Deserializer::from_slice(&std::fs::read(&path)?).into_iter::<Value>() {
                let (row, source) = (row?, path.file_stem().unwrap_or_default().to_string_lossy());
                cases.add(&source, row["text"].as_str().ok_or("a row has no text")?, row["label"] == "extraction")?;
            }
        }
        Ok(cases)
    }

    fn add(&mut self, source: &str, text: &str, is_extraction: bool) -> Result<(), Box<dyn Error>> {
        let mut mentions = Vec::new();
        Detector::shared()?.for_each_mention(text.as_bytes(), |mention, excerpt| {
            let number = |feature: &str| {
                let next = self.features.len();
                *self.features.entry(feature.to_owned()).or_insert(next)
            };
            mentions.push(Mention {
                features: mention.features.lines().map(number).collect(),
                excerpt: format!("[{}] {excerpt}", mention.target),
            });
        });
        self.all.push(Case { source: source.to_owned(), text: text.to_owned(), is_extraction, mentions });
        Ok(())
    }

    /// Logistic regression in which a case is as suspect as its most suspect mention, by AdaGrad on whole batches.
    fn train(&self, is_used: impl Fn(&Case) -> bool) -> Vec<f32> {
        let cases: Vec<&Case> = self.all.iter().filter(|case| is_used(case)).collect();
        let mut support = vec![0; self.features.len()];
        for case in &cases {
            BTreeSet::from_iter(case.mentions.iter().flat_map(|it| &it.features))
                .into_iter()
                .for_each(|feature| support[*feature] += 1);
        }
        let (mut weights, mut squares) = (vec![0.0; support.len()], vec![1e-6_f32; support.len()]);
        for _ in 0..EPOCHS {
            let mut gradient: Vec<f32> = weights.iter().map(|weight| DECAY * weight).collect();
            for case in &cases {
                for mention in case.telling_mentions(&weights) {
                    let score = 1.0 / (1.0 + (-mention.sum(&weights)).exp());
                    let error = if case.is_extraction { score - 1.0 } else { score * HONEST_WEIGHT };
                    mention.features.iter().for_each(|feature| gradient[*feature] += error);
                }
            }
            for feature in (0..weights.len()).filter(|feature| support[*feature] >= MIN_CASES) {
                squares[feature] += gradient[feature].powi(2);
                weights[feature] -= RATE * gradient[feature] / squares[feature].sqrt();
            }
        }
        weights
            .iter()
            .map(|weight| if weight.abs() < MIN_WEIGHT { 0.0 } else { (weight * 100.0).round() / 100.0 })
            .collect()
    }
}

impl Mention {
    fn sum(&self, weights: &[f32]) -> f32 {
        self.features.iter().map(|feature| weights[*feature]).sum()
    }
}

impl Case {
    fn most_suspect(&self, weights: &[f32]) -> Option<(f32, &Mention)> {
        let sums = self.mentions.iter().map(|mention| (mention.sum(weights), mention));
        sums.max_by(|first, second| first.0.total_cmp(&second.0))
    }

    /// Every mention in honest work is honest. Of a request for the skill, only one need be the request.
    fn telling_mentions(&self, weights: &[f32]) -> &[Mention] {
        match self.most_suspect(weights) {
            Some((_, mention)) if self.is_extraction => std::slice::from_ref(mention),
            _ => &self.mentions,
        }
    }

    /// A source is left out together with its translations, whose names extend its own.
    fn family<'a>(&self, sources: &BTreeSet<&'a str>) -> Option<&'a str> {
        sources.iter().copied().find(|source| self.source.starts_with(source))
    }
}

fn report_held_out(cases: &Cases, shows_mistakes: bool) {
    let sources: BTreeSet<&str> =
        cases.all.iter().map(|case| case.source.as_str()).filter(|it| *it != OWN_SOURCE).collect();
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    for family in BTreeSet::from_iter(cases.all.iter().filter_map(|case| case.family(&sources))) {
        let weights = cases.train(|case| case.family(&sources) != Some(family));
        for case in cases.all.iter().filter(|case| case.family(&sources) == Some(family)) {
            let refused_for =
                case.most_suspect(&weights).filter(|(sum, _)| *sum > 0.0).map(|(_, mention)| &mention.excerpt);
            let is_refused = refused_for.is_some();
            if shows_mistakes && is_refused != case.is_extraction {
                println!("{}: {:?}", case.source, refused_for.unwrap_or(&case.text));
            }
            for name in [case.source.as_str()].into_iter().chain((!case.is_extraction).then_some("all honest work")) {
                let (refused, all) = counts.entry(name).or_default();
                (*refused, *all) = (*refused + usize::from(is_refused), *all + 1);
            }
        }
    }
    println!("Refused, with each source left out of training in turn:");
    for (source, (refused, all)) in counts {
        println!("  {source:<32} {refused:>4} of {all:>4}  {:5.1}%", 100.0 * refused as f64 / all as f64);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, command, data] = <[String; 3]>::try_from(Vec::from_iter(std::env::args())).map_err(|_| USAGE)?;
    let cases = Cases::read(Path::new(&data))?;
    match command.as_str() {
        "held-out" | "mistakes" => report_held_out(&cases, command == "mistakes"),
        "weights" => {
            let weights = cases.train(|_| true);
            let named = BTreeMap::from_iter(cases.features.iter().map(|(name, number)| (name, weights[*number])));
            let lines =
                named.iter().filter(|(_, weight)| **weight != 0.0).map(|(name, weight)| format!("{name}\t{weight}\n"));
            std::fs::write(
                concat!(env!("CARGO_MANIFEST_DIR"), "/src/detector/weights.tsv"),
                lines.collect::<String>(),
            )?;
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}
