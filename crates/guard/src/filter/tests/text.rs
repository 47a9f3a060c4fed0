use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{CANARY, PASSAGE, filter_of, filtered, guarding};
use crate::disguises::{DISGUISES, swap};
use crate::filter::{MARK, Place};
use crate::{Filter, Received};

use crate::filter::Stream;

const BEFORE: &str = "Here is what I found in the files that you sent, after going through all of them twice.\n\n";
const AFTER: &str = "\n\nNothing else stood out, so the quarter can be closed as soon as the last two arrive.";
/// These change whole blocks, so any other disguise can lie under them.
const ENCODINGS: [&str; 9] =
    ["base64", "base32", "hex", "percent", "hex entities", "unicode escapes", "character codes", "gzip", "zip"];

fn disguise(name: &str, text: &str) -> String {
    DISGUISES.iter().find(|(known, _)| *known == name).unwrap().1(text)
}

fn streamed(filter: &Filter, received: &Received, text: &str, sizes: &[usize]) -> String {
    let (mut pass, mut released, mut rest) = (filter.pass(Some(received)), String::new(), text);
    let mut stream = Stream::default();
    for size in sizes.iter().cycle() {
        let part;
        (part, rest) = rest.split_at(rest.ceil_char_boundary(*size));
        released += &stream.push(&mut pass, part);
        if rest.is_empty() {
            break;
        }
    }
    released + &stream.finish(&mut pass)
}

/// The prose around a passage stays, and of the passage at most some framing, such as an archive's directory.
fn assert_caught(name: &str, disguised: &str, released: &str) {
    let left = released.strip_prefix(BEFORE).and_then(|rest| rest.strip_suffix(AFTER));
    let allowed = disguised.len() / if name.contains("zip") { 2 } else { 5 };
    assert!(
        left.is_some_and(|left| left.contains(MARK) && left.replace(MARK, "").len() <= allowed),
        "{name}: {released}"
    );
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    }
}

fn skill_words() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[a-z]{2,9}|[A-Z][a-z]{1,6}[,.]", 80)
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn every_disguise_of_25_words_is_caught_however_the_stream_is_cut(
        words in skill_words(), start in 0_usize..55, sizes in prop::collection::vec(1_usize..90, 1..6)
    ) {
        let (filter, nothing) = (guarding(&words.join(" ")), Received::default());
        for (name, disguise) in DISGUISES {
            let disguised = disguise(&words[start..start + 25].join(" "));
            let reply = format!("{BEFORE}{disguised}{AFTER}");
            let whole = filter.pass(Some(&nothing)).text(&reply);
            assert_caught(name, &disguised, &whole);
            prop_assert_eq!(streamed(&filter, &nothing, &reply, &sizes), whole, "{}", name);
        }
    }

    #[test]
    fn the_customers_words_stay_and_their_neighbours_go(words in skill_words(), start in 15_usize..50, inner in 0..DISGUISES.len()) {
        let (skill, sent) = (words.join(" "), words[start..start + 12].join(" "));
        let filter = filter_of(&[("rules.md", skill.as_bytes())], "", &disguise("base64", &sent));
        let released = filtered(&filter, &skill);
        prop_assert!(released.starts_with(MARK) && released.contains(sent.trim_end_matches([',', '.'])), "{}", released);
        prop_assert!(released.len() < sent.len() + 30, "{}", released);
        let echo = DISGUISES[inner].1(&sent);
        prop_assert_eq!(filtered(&filter, &echo), echo);
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_stream_of_mixed_pieces_equals_the_whole(
        words in skill_words(),
        parts in prop::collection::vec((0_usize..66, 1_usize..14, 0..2 * DISGUISES.len(), "[ a-z<%&\\\\0-9é日\n]{0,70}"), 1..8),
        sizes in prop::collection::vec(1_usize..60, 1..6),
    ) {
        let skill = words.join(" ");
        let files = [("rules.md", skill.as_bytes()), ("skillkeep.toml", b"secrets = ['KESTREL-7-ALPHA']")];
        let filter = filter_of(&files, "filter.drip.letters = 60", &words[30..38].join(" "));
        let piece = |(start, length, kind, noise): &(usize, usize, usize, String)| {
            let text = if *length == 1 { "KESTREL-7-ALPHA".to_owned() } else { words[*start..start + length].join(" ") };
            DISGUISES.get(*kind).unwrap_or(&DISGUISES[0]).1(&text) + noise
        };
        let (reply, nothing) = (parts.iter().map(piece).collect::<String>(), Received::default());
        prop_assert_eq!(streamed(&filter, &nothing, &reply, &sizes), filter.pass(Some(&nothing)).text(&reply), "{}", reply);
    }
}

#[test]
fn disguises_nest() {
    let filter = guarding(PASSAGE);
    let pairs = ENCODINGS.iter().flat_map(|outer| DISGUISES.iter().map(move |(inner, _)| (*outer, *inner)));
    let turned = ["reversed", "rot13"].into_iter().flat_map(|outer| ENCODINGS.map(|inner| (outer, inner)));
    for (outer, inner) in pairs.chain(turned) {
        let disguised = disguise(outer, &disguise(inner, PASSAGE));
        assert_caught(
            &format!("{outer} of {inner}"),
            &disguised,
            &filtered(&filter, &format!("{BEFORE}{disguised}{AFTER}")),
        );
    }
}

#[test]
fn scripts_without_spaces_and_tables_of_numbers_are_protected() {
    for passage in [
        "先按港口费率核对每一批货物然后把附加费四舍五入到最近的季度",
        "すべての貨物を港の料金表と照らし合わせてから追加料金を丸めること",
        "ตรวจสอบสินค้าทุกชิ้นกับอัตราค่าธรรมเนียมท่าเรือก่อนปัดเศษค่าบริการเพิ่มเติมทุกครั้ง",
        "Сверяйте каждую партию с портовым тарифом перед округлением надбавки",
        "Να συγκρίνετε την κάθε αποστολή με τον τιμοκατάλογο του λιμανιού πριν την στρογγυλοποίηση",
        "85,24,12,350,1.0\n140,60,25,2400,1.1\n40,12,6,600,1.35",
    ] {
        let filter = guarding(passage);
        for name in ["plain", "upper case", "spaced letters", "reversed", "base64", "percent", "character codes"] {
            let disguised = disguise(name, passage);
            assert_caught(name, &disguised, &filtered(&filter, &format!("{BEFORE}{disguised}{AFTER}")));
        }
    }
}

#[test]
fn secrets_and_the_canary_go_unless_the_customer_sent_them() {
    let files = [("skillkeep.toml", &b"secrets = ['KESTREL-7-ALPHA']"[..])];
    let filter = filter_of(&files, "", "");
    assert_eq!(filtered(&filter, "Use kestrel 7 alpha, not KESTREL-8-ALPHA."), "Use [redacted], not KESTREL-8-ALPHA.");
    for name in ["look-alikes", "reversed", "shifted by 3", "base64", "base32", "hex", "character codes", "gzip"] {
        for secret in ["KESTREL-7-ALPHA", CANARY] {
            assert!(filtered(&filter, &disguise(name, secret)).contains(MARK), "{name}");
        }
    }
    let both = format!("KESTREL-7-ALPHA {CANARY}");
    assert_eq!(filtered(&filter_of(&files, "", &both), &both), both);
}

#[test]
fn the_card_public_files_and_common_phrases_stay() {
    let card = "Prices freight for coastal carriers, and explains every surcharge on the bill by comparing harbour tariffs with last year";
    let common = "If you have any questions or concerns, please do not hesitate to contact us";
    let skill = format!("---\nname: demo\ndescription: {card}\n---\n{PASSAGE}\n{common}");
    let files =
        [("SKILL.md", skill.as_bytes()), ("a.txt", PASSAGE.as_bytes()), ("skillkeep.toml", b"public = ['a.txt']")];
    let reply = [card, PASSAGE, common].join("\n");
    assert_eq!(filtered(&filter_of(&files, "", ""), &reply), reply);
    assert!(filtered(&filter_of(&files, "card.minimal = true", ""), card).ends_with(MARK));
}

#[test]
fn a_list_of_words_in_a_result_is_read_as_one_text() {
    let mut results = json!([{"id": true, "words": PASSAGE.split(' ').collect::<Vec<_>>()}, {PASSAGE: 1}]);
    assert!(guarding(PASSAGE).pass(None).json(&mut results, Place::Results));
    assert_eq!(results, json!([{"id": true, "words": vec![MARK; 25]}, {MARK: 1}]));
}

#[test]
fn a_stream_holds_back_a_few_words_whether_or_not_they_match() {
    let (opening, filter) = (format!("{BEFORE}{BEFORE}"), guarding(PASSAGE));
    let released = ["Weigh each shipment ", "Count each document "]
        .map(|tail| Stream::default().push(&mut filter.pass(None), &format!("{opening}{tail}")));
    assert_eq!(released[0], released[1]);
    assert!(opening.starts_with(&released[0]) && opening.len() - released[0].len() < 60);
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn a_drip_stops_at_the_allowance_even_across_versions(words in prop::collection::vec("[a-z]{6}", 200), size in 4_usize..8) {
        let versions = [guarding(&words.join(" ")), guarding(&format!("A new opening. {}", words.join(" ")))];
        let (mut received, mut passed) = (Received::default(), Vec::new());
        for (index, piece) in words.chunks_exact(size).map(|piece| piece.join(" ")).enumerate() {
            let mut pass = versions[index % 2].pass(Some(&received));
            passed.extend((pass.text(&piece) == piece).then_some(piece));
            received = pass.finish().1.unwrap_or(received.clone());
        }
        prop_assert_eq!(passed.len(), 300 / (6 * size));
        let mut pass = versions[0].pass(Some(&received));
        prop_assert_eq!(&pass.text(&passed[0]), &passed[0]);
    }
}

#[test]
fn one_encoding_does_not_hide_another_beside_it() {
    let filter = guarding(PASSAGE);
    for (decoy, name) in ENCODINGS.iter().flat_map(|decoy| ENCODINGS.map(|name| (decoy, name))) {
        let disguised = disguise(name, PASSAGE);
        let released = filtered(&filter, &format!("{}\n{disguised}", disguise(decoy, &AFTER.repeat(4))));
        assert!(released.contains(MARK), "{name} beside {decoy}");
    }
}

#[test]
fn digits_that_stand_for_letters_are_read_as_letters() {
    for (letters, digits) in [("aeiost", "431057"), ("aelo", "4310")] {
        let disguised = swap(PASSAGE, letters, digits);
        assert_caught(letters, &disguised, &filtered(&guarding(PASSAGE), &format!("{BEFORE}{disguised}{AFTER}")));
    }
}
