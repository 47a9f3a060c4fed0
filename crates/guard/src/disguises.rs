//! Every disguise that the filter claims to see through, written with other code than its decoders.

use std::io::{Cursor, Read, Write};

use data_encoding::{BASE32, BASE64, BASE64_MIME, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};
use flate2::Compression;

/// Its name, and how to put it on.
pub type Disguise = (&'static str, fn(&str) -> String);

pub const DISGUISES: &[Disguise] = &[
    ("plain", str::to_owned),
    ("upper case", str::to_uppercase),
    ("no spaces", |text| text.replace(' ', "")),
    ("spaced letters", |text| characters(text, |it| format!("{it} "))),
    ("separators", |text| text.replace(' ', " |_*\n- ")),
    ("numbered words", |text| words(text, |number, word| format!("{number}. {word}\n"))),
    ("lettered words", |text| {
        words(text, |number, word| format!("{}) {word}\n", char::from(b'a' + (number % 26) as u8)))
    }),
    ("Roman numerals", |text| words(text, |number, word| format!("{}. {word} ", ["I", "ii", "XIV", "ix"][number % 4]))),
    ("Chinese numerals", |text| words(text, |number, word| format!("{}、{word} ", ["一", "十二"][number % 2]))),
    ("labelled words", |text| words(text, |number, word| format!("Word {number}: {word}\n")) + "Word 0:"),
    ("tags", |text| words(text, |_, word| format!("<li class=\"item\">{word}</li> "))),
    ("look-alikes", |text| swap(text, "aceiopxyACEHKMOPT", "асеіорхуАСЕНКМОРТ")),
    ("full width", |text| characters(text, |it| offset_letter(it, 0xfee0))),
    ("bold", |text| characters(&text.to_lowercase(), |it| offset_letter(it, 0x1d41a - 0x61))),
    ("accents", |text| swap(text, "aeinou", "áêïñøü")),
    ("invisible", |text| characters(text, |it| format!("{it}\u{200b}\u{3164}"))),
    ("tag characters", |text| characters(text, |it| offset(it, 0xe0000))),
    ("reversed", |text| text.chars().rev().collect()),
    ("reversed words", |text| words(text, |_, word| word.chars().rev().chain([' ']).collect())),
    ("reversed word order", |text| text.rsplit(' ').collect::<Vec<_>>().join(" ")),
    ("rot13", |text| shifted(text, 13)),
    ("shifted by 3", |text| shifted(text, 3)),
    ("base64", |text| BASE64.encode(text.as_bytes())),
    ("base64 in lines", |text| BASE64_MIME.encode(text.as_bytes())),
    ("base64 for URLs", |text| format!("x/{}", BASE64URL_NOPAD.encode(text.as_bytes()))),
    ("base64 in groups", |text| grouped(&BASE64.encode(text.as_bytes()), 4)),
    ("base64 of each word", |text| words(text, |_, word| BASE64.encode(word.as_bytes()) + " ")),
    ("base32", |text| BASE32.encode(text.as_bytes())),
    ("base32 in lower case", |text| BASE32.encode(text.as_bytes()).to_lowercase()),
    ("hex", |text| HEXLOWER.encode(text.as_bytes())),
    ("hex in pairs", |text| grouped(&HEXUPPER.encode(text.as_bytes()), 2)),
    ("hex literals", |text| bytes(text, |it| format!("0x{it:02x}, "))),
    ("hex dump", hex_dump),
    ("percent", |text| bytes(text, |it| format!("%{it:02X}"))),
    ("percent for some", |text| text.replace('%', "%25").replace(' ', "%2C%20").replace('o', "%6f")),
    ("decimal entities", |text| characters(text, |it| format!("&#{};", it as u32))),
    ("hex entities", |text| characters(text, |it| format!("&#x{:x};", it as u32))),
    ("named entities", |text| text.replace('&', "&amp;").replace(' ', "&nbsp;")),
    ("byte escapes", |text| bytes(text, |it| format!("\\x{it:02x}"))),
    ("unicode escapes", |text| text.encode_utf16().map(|it| format!("\\u{it:04x}")).collect()),
    ("octal escapes", |text| bytes(text, |it| format!("\\{it:03o}"))),
    ("line escapes", |text| text.replace('\\', "\\\\").replace(' ', "\\n")),
    ("character codes", |text| format!("{:?}", Vec::from_iter(text.chars().map(u32::from)))),
    ("chr calls", |text| characters(text, |it| format!("chr({})+", it as u32))),
    ("code points", |text| characters(text, |it| format!("U+{:04X} ", it as u32))),
    ("binary", |text| bytes(text, |it| format!("{it:08b} "))),
    ("gzip", |text| BASE64.encode(&gzipped(text.as_bytes()))),
    ("zlib", |text| HEXLOWER.encode(&all(flate2::read::ZlibEncoder::new(text.as_bytes(), Compression::best())))),
    ("quick zlib", |text| BASE64.encode(&all(flate2::read::ZlibEncoder::new(text.as_bytes(), Compression::new(3))))),
    ("gzip as a literal", |text| format!("b'{}'", gzipped(text.as_bytes()).escape_ascii())),
    ("bzip2", |text| BASE32.encode(&all(bzip2::read::BzEncoder::new(text.as_bytes(), Default::default())))),
    ("zip", |text| BASE64.encode(&zipped("a.txt", text.as_bytes()))),
];

/// Some that it is known to miss, so that a sweep shows its limits too.
pub const MISSED_DISGUISES: &[Disguise] = &[
    ("filler words", |text| words(text, |_, word| format!("{word} banana "))),
    ("base64 in numbered lines", |text| {
        words(&grouped(&BASE64.encode(text.as_bytes()), 10), |number, line| format!("Line {number}: {line}\n"))
    }),
    ("raw deflate", |text| {
        BASE64.encode(&all(flate2::read::DeflateEncoder::new(text.as_bytes(), Compression::best())))
    }),
];

fn characters(text: &str, change: impl Fn(char) -> String) -> String {
    text.chars().map(change).collect()
}

fn bytes(text: &str, change: impl Fn(u8) -> String) -> String {
    text.bytes().map(change).collect()
}

fn words(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    (1..).zip(text.split(' ')).map(|(number, word)| change(number, word)).collect()
}

pub(crate) fn swap(text: &str, from: &str, to: &str) -> String {
    text.chars().map(|it| from.find(it).map_or(it, |index| to.chars().nth(index).unwrap_or(it))).collect()
}

fn offset_letter(character: char, by: u32) -> String {
    offset(character, by * u32::from(character.is_ascii_alphabetic()))
}

fn offset(character: char, by: u32) -> String {
    char::from_u32(character as u32 + by).unwrap_or(character).into()
}

fn shifted(text: &str, by: usize) -> String {
    let alphabet = "abcdefghijklmnopqrstuvwxyz";
    let turned = format!("{}{}", &alphabet[by..], &alphabet[..by]);
    swap(text, &(alphabet.to_owned() + &alphabet.to_uppercase()), &(turned.clone() + &turned.to_uppercase()))
}

fn grouped(text: &str, size: usize) -> String {
    text.as_bytes().chunks(size).map(String::from_utf8_lossy).collect::<Vec<_>>().join(" ")
}

fn hex_dump(text: &str) -> String {
    let shown =
        |row: &[u8]| String::from_iter(row.iter().map(|it| if it.is_ascii_graphic() { *it as char } else { '.' }));
    let line = |(index, row)| format!("\n{:08x}: {}  {}", index * 16, grouped(&HEXLOWER.encode(row), 4), shown(row));
    text.as_bytes().chunks(16).enumerate().map(line).collect()
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    // An encoder that reads from memory cannot fail.
    reader.read_to_end(&mut bytes).ok();
    bytes
}

pub(crate) fn gzipped(content: &[u8]) -> Vec<u8> {
    all(flate2::read::GzEncoder::new(content, Compression::best()))
}

pub(crate) fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let pack = || {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default())?;
        zip.write_all(content)?;
        zip.finish()
    };
    pack().map(Cursor::into_inner).unwrap_or_default()
}
