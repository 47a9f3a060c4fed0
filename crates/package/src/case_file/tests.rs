use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::CaseFile;
use crate::Schema;

fn schema() -> Schema {
    let properties = json!({
        "unique_ports": {"type": "integer"},
        "ratio": {"type": "number", "maximum": 1},
        "amount": {"type": "number"},
        "asset": {"$ref": "#/$defs/asset"},
        "planned": {"type": "boolean"},
        "code": {"type": "string"},
        "due": {"type": "string", "format": "date"},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        "host": {"type": "object", "properties": {"age": {"type": "integer"}}},
    });
    let defs = json!({"asset": {"enum": ["server", "domain_controller", "none"]}});
    Schema::parse("case.json", &json!({"properties": properties, "$defs": defs}).to_string()).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<CaseFile, String> {
    CaseFile::read(bytes.as_ref(), Some(&schema()), 3).map_err(|error| error.to_string())
}

#[test]
fn digits_are_not_lost_in_silence() {
    assert!(read("unique_ports\tamount\n12.000\t2\n").err().unwrap().contains("mark of thousands"));
    let codes = CaseFile::read(b"zip,w\n02134,1\n90210,2\n", None, 3).unwrap();
    assert_eq!(codes.cases, [json!({"zip": "02134", "w": 1}), json!({"zip": "90210", "w": 2})]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_cases() {
    let expected = [
        json!({"unique_ports": 1200, "ratio": 0.5, "asset": "domain_controller", "planned": true}),
        json!({"unique_ports": 7, "asset": "none", "planned": false}),
    ];
    let clean = "unique_ports,ratio,asset,planned\n1200,0.5,domain_controller,true\n7,,none,false\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap().cases, expected);
    for text in [
        clean,
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        "[Draft] Alerts, March;;\n\nUnique Ports;RATIO ;Asset;Planned;;\n1.200;0,5;Domain Controller;WAHR;;\n;;;\n7;n/a;None;FALSCH",
        "sep=|\nunique-ports|ratio|asset|planned|Ticket\n1 200|50%|domain_controller|Yes|T-1\n7.0|-|none|No|T-2\n",
        "planned, asset, ratio, unique_ports\n1, domain_controller, .5,\"1,200\"\nplanned, asset, ratio, unique_ports\n0, none,, 7\n",
        &format!("{}\r\n\r\n{:#}", expected[0], expected[1]),
        &format!("{:#}", json!(expected)),
    ] {
        assert_eq!(read(text).unwrap().cases, expected, "{text}");
    }
}

#[test]
fn a_cell_becomes_what_its_field_takes() {
    for (heading, cell, expected) in [
        ("code", "007", json!({"code": "007"})),
        ("code", "NA", json!({"code": "NA"})),
        ("amount", "\"($1,234.50)\"", json!({"amount": -1234.5})),
        ("amount", "1.234", json!({"amount": 1.234})),
        ("amount", "−1E3", json!({"amount": -1000})),
        ("tags", "A; b", json!({"tags": ["a", "b"]})),
        ("host.age", "3", json!({"host": {"age": 3}})),
    ] {
        assert_eq!(read(format!("{heading}\n{cell}")).unwrap().cases, [expected]);
    }
    for date in ["2026/3/31", "31.03.2026", "3/31/2026", "31-Mar-2026", "\"March 31, 2026\"", "2026-03-31 00:00:00"] {
        assert_eq!(read(format!("due\n{date}")).unwrap().cases, [json!({"due": "2026-03-31"})]);
    }
}

#[test]
fn a_fault_is_named_by_line_and_column() {
    for (text, message) in [
        (
            "Title\r\n\r\nAmount\r\n5\r\n\r\n\"1,234\"",
            "Line 6, column \"Amount\", is not valid: \"1,234\" could have a decimal",
        ),
        ("amount;code\n1.234;a", "Line 2, column \"amount\""),
        ("amount\n5%", "share of 1 or of 100"),
        ("due\n01/02/2026", "its day or its month first"),
        ("amount,code\n1,5,a", "Line 2 is not valid: it has more cells"),
        ("amount,code\n1,\"a\n2,b\n", "Line 2 is not valid: it opens a quote"),
        ("amount,uniqe_ports\n1,2", "Rename it \"unique_ports\""),
        ("amount,Amount\n1,2", "the same field"),
        ("ticket,amount\nTotal", "no value for any field"),
        ("1,2\n3,4", "It has no header"),
        ("amount\n", "no cases"),
        ("amount\n1\n2\n3\n4", "limit of 3 cases"),
        ("{}\n\n{\"a\": }", "starts on line 3 is not JSON: expected value at line 3 column 7"),
    ] {
        let error = read(text).err().unwrap_or_default();
        assert!(error.contains(message), "{text:?}: {error}");
    }
    assert!(read(b"code\nZ\xfcrich").err().unwrap().contains("UTF-8"));
}

#[test]
fn results_go_back_in_the_same_form_and_stay_text() {
    let results = [json!({"score": -0.5, "code": "=1+1"}), json!({"more": {"flags": [1]}})];
    let written = |text: &str| {
        let (name, bytes) = read(text).unwrap().with_results(&results);
        (name, String::from_utf8(bytes).unwrap())
    };
    let table = "\u{feff}Ticket;Amount;Code;result.code;more.flags;score\n'@é;-1,5;;'=1+1;;-0,5\nb;2;;;[1];\n";
    assert_eq!(written("Ticket;Amount;Code\n@é;-1,5\nb;2"), ("results.csv", table.into()));
    assert_eq!(written("{}\n{}"), ("results.jsonl", format!("{}\n{}\n", results[0], results[1])));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_read_or_refused(text in r#"(amount|host\.age|due|tags|[,;\t\n\r"{}\[\]é%.-]|[0-9]){0,24}"#) {
        CaseFile::rows_in(&text, 3);
        if let Ok(file) = read(&text) {
            prop_assert!(!file.with_results(&vec![Value::Null; file.cases.len()]).1.is_empty());
        }
    }

    #[test]
    fn a_number_is_read_as_written_in_either_notation(whole in -9_999_999..9_999_999_i64, cents in 1..100_u8, is_comma: bool) {
        let digits = whole.abs().to_string();
        let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()));
        let (thousands, decimal) = if is_comma { (".", ',') } else { (",", '.') };
        let text = format!("amount;code\n{}{}{decimal}{cents:02};a", if whole < 0 { "-" } else { "" }, groups.join(thousands));
        prop_assert_eq!(read(text).unwrap().cases[0]["amount"].as_f64(), format!("{whole}.{cents:02}").parse().ok());
    }
}
