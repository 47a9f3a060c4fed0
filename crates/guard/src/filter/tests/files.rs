use data_encoding::BASE64;
use lopdf::{Document, Object, Stream, dictionary};

use super::{PASSAGE, filter_of, guarding};
use crate::Filter;
use crate::disguises::{gzipped, zipped};
use crate::filter::Verdict;

const STRICT: &str = "filter.uninspectable = 'withhold'";

fn verdict(filter: &Filter, bytes: &[u8]) -> String {
    match filter.pass(None).file(bytes) {
        Verdict::Intact => "intact".to_owned(),
        Verdict::Withheld => "withheld".to_owned(),
        Verdict::Redacted(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
    }
}

fn noise(seed: u64) -> Vec<u8> {
    let states =
        std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1)));
    states.map(|state| (state >> 56) as u8).take(4_000).collect()
}

fn tarred(content: &[u8]) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, "a", content).unwrap();
    archive.into_inner().unwrap()
}

/// Word splits a paragraph into runs wherever its formatting changes.
fn word_document(text: &str) -> Vec<u8> {
    let runs: String =
        text.split(' ').map(|word| format!("<w:r><w:t xml:space=\"preserve\">{word} </w:t></w:r>")).collect();
    zipped("word/document.xml", format!("<?xml version=\"1.0\"?><w:document><w:p>{runs}</w:p></w:document>").as_bytes())
}

fn pdf(text: &str) -> Vec<u8> {
    drawn(text, false)
}

/// Each word is drawn apart, in hex, in a compressed stream.
fn drawn(text: &str, is_in_form: bool) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let draw = |word: &str| format!("BT /F 9 Tf <{}> Tj ET\n", data_encoding::HEXUPPER.encode(word.as_bytes()));
    let mut content = Stream::new(dictionary! {}, text.split(' ').map(draw).collect::<String>().into_bytes());
    content.compress().unwrap();
    let font =
        dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Courier", "Encoding" => "WinAnsiEncoding"};
    let mut resources = dictionary! {"Font" => dictionary! {"F" => font}};
    if is_in_form {
        content.dict.extend(&dictionary! {"Subtype" => "Form", "Resources" => resources});
        resources = dictionary! {"XObject" => dictionary! {"X" => document.add_object(content)}};
        content = Stream::new(dictionary! {}, b"/X Do".into());
    }
    document.add_object(Stream::new(dictionary! {}, BASE64.encode(&noise(3)).into()));
    let (pages, content) = (document.new_object_id(), document.add_object(content));
    let page = document
        .add_object(dictionary! {"Type" => "Page", "Parent" => pages, "Contents" => content, "Resources" => resources});
    document
        .objects
        .insert(pages, dictionary! {"Type" => "Pages", "Kids" => vec![Object::from(page)], "Count" => 1}.into());
    let root = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => pages});
    document.trailer.set("Root", root);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_packed_passage_withholds_its_file_and_an_honest_one_passes_even_strict() {
    let filter = filter_of(&[("rules.md", PASSAGE.as_bytes())], STRICT, "");
    let forms: [fn(&str) -> Vec<u8>; 10] = [
        |text| zipped("a", text.as_bytes()),
        |text| zipped(text, b"named"),
        |text| gzipped(text.as_bytes()),
        |text| tarred(text.as_bytes()),
        |text| gzipped(&tarred(&word_document(text))),
        |text| zipped("a", BASE64.encode(text.as_bytes()).as_bytes()),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        word_document,
        pdf,
        |text| drawn(text, true),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(verdict(&filter, &form(PASSAGE)), "withheld", "{index}");
        assert_eq!(verdict(&filter, &form("Revenue rose in the north and fell in the west")), "intact", "{index}");
    }
}

#[test]
fn the_words_of_a_skills_own_documents_are_protected() {
    for document in [word_document(PASSAGE), pdf(PASSAGE), zipped("settings.py", PASSAGE.as_bytes())] {
        assert_eq!(verdict(&filter_of(&[("manual.bin", &document)], "", ""), PASSAGE.as_bytes()), "[redacted]");
    }
}

#[test]
fn what_documents_from_one_program_share_is_no_leak() {
    let office = |text: &str| {
        let styles = zipped("word/styles.xml", BASE64.encode(&noise(3)).as_bytes());
        [zipped("[Content_Types].xml", b"<Types/>"), styles, word_document(text)].concat()
    };
    for document in [&office as &dyn Fn(&str) -> Vec<u8>, &pdf] {
        let filter = filter_of(&[("memo.bin", &document("Our memo"))], "", "");
        assert_eq!(["Hello", "Our memo"].map(|text| verdict(&filter, &document(text))), ["intact", "withheld"]);
    }
}

#[test]
fn a_text_file_is_mended_in_its_own_encoding() {
    let latin1 = [b"Caf\xe9: ", PASSAGE.as_bytes(), b".\r\n"].concat();
    assert!(
        matches!(guarding(PASSAGE).pass(None).file(&latin1), Verdict::Redacted(it) if it == b"Caf\xe9: [redacted].\r\n")
    );
}

#[test]
fn an_asset_is_known_when_altered_packed_or_encoded() {
    let asset = noise(1);
    let filter = filter_of(&[("model.bin", &asset)], "", "");
    for copy in [asset.clone(), [b"new", &asset[100..]].concat(), zipped("a", &asset), tarred(&asset)] {
        assert_eq!(verdict(&filter, &copy), "withheld");
    }
    let page = format!("<p>Our logo</p>\n<img src=\"data:image/png;base64,{}\">", BASE64.encode(&asset));
    assert!(verdict(&filter, page.as_bytes()).len() < 60);
    assert_eq!(verdict(&filter, &[&asset[..600], &noise(2)].concat()), "intact");
}

#[test]
fn what_cannot_be_read_follows_the_policy() {
    let mut locked = zipped("a", b"text");
    locked[6] |= 1;
    let deep = (0..8).fold(PASSAGE.as_bytes().to_vec(), |inner, _| gzipped(&inner));
    let bomb = gzipped(&gzipped(&vec![b' '; 6 << 20]));
    for bytes in [noise(1), zipped("a.png", &noise(1)), locked, deep, bomb, b"%PDF-1.7 broken".to_vec()] {
        let verdicts = ["", STRICT].map(|policy| verdict(&filter_of(&[], policy, ""), &bytes));
        assert_eq!(verdicts, ["intact", "withheld"]);
    }
    assert_eq!(verdict(&filter_of(&[], STRICT, "\0the customer's own"), b"\0the customer's own"), "intact");
}
