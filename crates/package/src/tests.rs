//! Packages as people make them.

use std::io::{Cursor, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::{Exposure, Package, PackageError, Upload};

const SKILL: &str = "---\nname: demo\ndescription: Does a thing.\n---\n# Demo\n";

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        match bytes.strip_prefix(b"->") {
            Some(target) => {
                archive.add_symlink(*name, str::from_utf8(target).unwrap(), SimpleFileOptions::default()).unwrap()
            }
            None => {
                archive.start_file(*name, SimpleFileOptions::default()).unwrap();
                archive.write_all(bytes).unwrap();
            }
        }
    }
    archive.finish().unwrap().into_inner()
}

fn read_archive(bytes: Vec<u8>) -> Result<Package, PackageError> {
    Package::read(&Upload::from_parts(vec![("upload".to_owned(), bytes)])?)
}

/// Content that starts with `->` makes a link.
fn read(entries: &[(&str, &str)]) -> Result<Package, PackageError> {
    read_archive(zip(&entries.iter().map(|(name, text)| (*name, text.as_bytes())).collect::<Vec<_>>()))
}

fn paths(package: &Package) -> Vec<&str> {
    package.files.keys().map(String::as_str).collect()
}

#[track_caller]
fn assert_refused(result: Result<Package, PackageError>, reason: &str) {
    let message = result.err().expect("a refusal").to_string();
    assert!(message.contains(reason), "{message:?} lacks {reason:?}");
}

fn with_operation(manifest: &str, input: &str, output: &str) -> Result<Package, PackageError> {
    let manifest = format!("[operations.go]\nrun = ['true']\ninput = 'in.json'\noutput = './out.json'\n{manifest}");
    read(&[("SKILL.md", SKILL), ("skillkeep.toml", &manifest), ("in.json", input), ("out.json", output)])
}

#[test]
fn the_skill_is_found_at_any_depth_and_litter_is_ignored() {
    for folder in ["", "demo/", "repo-main/skills/demo/", "demo\\", "./demo/"] {
        let (skill, script, litter) =
            (format!("{folder}SKILL.md"), format!("{folder}a\\b.py"), format!("{folder}.DS_Store"));
        let package =
            read(&[(&skill, SKILL), (&script, "#!/bin/sh"), (&litter, ""), ("__MACOSX/x/SKILL.md", "")]).unwrap();
        assert_eq!(paths(&package), ["SKILL.md", "a/b.py"], "{folder}");
        assert!(package.files["a/b.py"].executable);
        assert_eq!(package.warnings(), [""; 0]);
    }
}

#[test]
fn utf8_names_need_no_flag() {
    let mut bytes = zip(&[("SKILL.md", SKILL.as_bytes()), ("XX.md", b"")]);
    for at in 0..bytes.len() - 4 {
        if bytes[at..].starts_with(b"XX.md") {
            bytes[at..at + 2].copy_from_slice("é".as_bytes());
        }
    }
    assert_eq!(paths(&read_archive(bytes).unwrap()), ["SKILL.md", "é.md"]);
}

#[test]
fn a_tar_gz_with_a_hard_link_is_read_and_a_cut_one_is_refused() {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(SKILL.len() as u64);
    archive.append_data(&mut header, "demo/SKILL.md", SKILL.as_bytes()).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Link);
    archive.append_link(&mut header, "demo/docs/copy.md", "demo/SKILL.md").unwrap();
    let bytes = archive.into_inner().unwrap().finish().unwrap();
    assert_eq!(read_archive(bytes.clone()).unwrap().files["docs/copy.md"].text(), SKILL);
    assert_refused(read_archive(bytes[..bytes.len() - 6].to_vec()), "broken");
}

#[test]
fn siblings_make_a_bundle_and_a_nested_skill_is_a_file() {
    let other = SKILL.replace("demo", "other");
    let package =
        read(&[("kit/demo/SKILL.md", SKILL), ("kit/demo/A/SKILL.md", "x"), ("kit/other/skill.md", &other)]).unwrap();
    assert_eq!(package.card.name, "kit");
    assert_eq!(
        package.members.iter().map(|member| member.mount()).collect::<Vec<_>>(),
        ["/skills/demo", "/skills/other"]
    );
    let reopened = Package::from_stored_zip(&package.to_zip().unwrap()).unwrap();
    assert_eq!((paths(&reopened), &reopened.card.name), (paths(&package), &package.card.name));
    assert_refused(read(&[("a/SKILL.md", SKILL), ("b/SKILL.md", SKILL)]), "is taken");
}

#[test]
fn every_spelling_of_the_header_reads_like_the_clean_one() {
    let utf16: Vec<u8> = format!("\u{feff}{SKILL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{SKILL}"),
        SKILL.replace('\n', "\r\n"),
        SKILL.replace("\n# Demo\n", ""),
        SKILL.replace("Does a thing.", ">\n  Does a\n  thing."),
        SKILL.replace("Does a thing.", "\"Does a thing.\"").replace("name", "Name"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let package = read_archive(zip(&[("Skill.md", &bytes)])).unwrap();
        assert_eq!((package.card.name.as_str(), package.card.description.as_str()), ("demo", "Does a thing."));
        assert_eq!(package.warnings(), [""; 0]);
    }
}

#[test]
fn oddities_are_warnings() {
    let long = "x".repeat(1_025);
    for (from, to, description, warning) in [
        ("Does a thing.", "Use when: the user asks", "Use when: the user asks", "not valid YAML"),
        ("name: demo", "name: demo\nargument-hint: <f> [window: 3]", "Does a thing.", "argument-hint"),
        ("Does a thing.", &long, &long, "1,024"),
        ("name: demo", "name: My Demo", "Does a thing.", "lower-case"),
        ("name: demo", "name: other", "Does a thing.", "unlike its folder"),
        ("# Demo", "See FORMS.md.", "Does a thing.", "says FORMS.md, but the file is forms.md"),
    ] {
        let package = read(&[("demo/SKILL.md", &SKILL.replace(from, to)), ("demo/forms.md", "")]).unwrap();
        assert_eq!(package.card.description, description);
        assert!(package.warnings().concat().contains(warning), "{:?}", package.warnings());
    }
}

#[test]
fn links_inside_are_copied_and_others_are_refused_by_name() {
    let with = |name, content| read(&[("d/SKILL.md", SKILL), ("d/ref/a", "A"), ("secret", "S"), (name, content)]);
    assert_eq!(with("d/b", "->ref/a").unwrap().files["b"].bytes, b"A");
    assert_eq!(with("d/x/docs", "->../ref").unwrap().files["x/docs/a"].bytes, b"A");
    for target in ["->/etc/passwd", "->../secret", "->../../etc"] {
        assert_refused(with("d/out", target), "link d/out leaves");
    }
    assert_refused(with("d/loop", "->loop"), "d/loop goes round");
    assert_refused(with("d/ref/up", "->.."), "d/ref/up goes round");
    assert_refused(with("d/gone", "->nothing"), "d/gone leads nowhere");
    assert_refused(with("d/../../x", ""), "d/../../x leaves");
    assert_refused(with("d/ref", ""), "both a file and a folder");
}

#[test]
fn what_is_past_a_limit_is_refused_with_the_limit() {
    for nesting in ["[".repeat(5_000), format!("\n  {}x", "- ".repeat(5_000))] {
        assert_refused(read(&[("SKILL.md", &SKILL.replace("Does a thing.", &nesting))]), "limit of 32 levels");
    }
    let names: Vec<String> = (0..2_001).map(|number| number.to_string()).collect();
    assert_refused(read(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>()), "2,000 files");
    assert_refused(read_archive(vec![0; 51 << 20]), "50 MB packed");
    let endless = Upload::default().add_file("bomb", std::io::repeat(0), false);
    assert!(matches!(endless, Err(PackageError::TooLarge(message)) if message.contains("200 MB unpacked")));
}

#[test]
fn a_broken_package_says_what_to_mend() {
    assert_refused(read(&[("SKILL.md", "# Demo")]), "---\nname: my-skill\ndescription:");
    assert_refused(read(&[("README.md", "")]), "no SKILL.md");
    assert_refused(read_archive(b"PK\x03\x04 cut short".to_vec()), "broken");
    assert_refused(read_archive(b"Rar!".to_vec()), "not a zip");
}

#[test]
fn a_manifest_that_could_leave_a_skill_open_is_refused() {
    let with = |name, content| read(&[("d/SKILL.md", SKILL), (name, content)]);
    assert_refused(with("d/skillkeep.toml", "exposur = 'sealed'"), "unknown field `exposur`");
    assert_refused(with("d/skillkeep.toml", "[runtime]\nexposure = 'sealed'"), "line 2");
    assert_refused(with("d/skillkeep.toml", "exposure = 'sealed'"), "at least one");
    assert_refused(with("d/skillkeep.toml", "secrets = ['0.7']"), "guessable");
    assert_refused(with("d/skillkeep.toml.txt", ""), "Name it skillkeep.toml");
    assert_refused(with("d/scripts/skillkeep.toml", ""), "misplaced");
    assert_refused(with("skillkeep.toml", ""), "misplaced");
}

#[test]
fn the_manifest_and_reference_cases_are_neither_mounted_nor_public() {
    let manifest = "exposure = 'sealed'\npublic = ['**']\n[runtime]\nmemory = '1GiB'\ntimeout = '10m'\n\
                    [operations.go]\nrun = ['true']\ninput = 's'\noutput = 's'\nreference_cases = 'cases'";
    let package = read(&[("SKILL.md", SKILL), ("skillkeep.toml", manifest), ("s", "{}"), ("cases", "{}")]).unwrap();
    assert_eq!(package.exposure, Exposure::Sealed);
    assert_eq!((package.runtime.memory.unwrap().0, package.runtime.timeout.unwrap().as_secs()), (1 << 30, 600));
    let visible = package.files.iter().filter(|(_, file)| file.mounted || file.public).map(|(path, _)| path);
    assert_eq!(visible.collect::<Vec<_>>(), ["SKILL.md", "s"]);
}

#[test]
fn operations_check_their_schemas_and_round_to_their_grids() {
    assert_refused(with_operation("", r#"{"$ref": "other.json"}"#, "{}"), "leaves the file");
    assert_refused(with_operation("", "{}", r#"{"format": "file"}"#), "allow_unbounded");
    assert_refused(with_operation("input_grid = { typo = 1 }", "{}", "{}"), "\"typo\"");

    let schema = r#"{"properties": {"x": {"type": "number"}}, "required": ["x"]}"#;
    let package = with_operation("input_grid = { x = 0.1 }\noutput_grid = { x = 10 }", schema, schema).unwrap();
    let operation = &package.operations[0];
    assert_eq!(operation.check_cases(&[json!({"x": 1}), json!({})]).unwrap_err().param(), "cases[1].x");
    let mut case = json!({"x": 0.31});
    operation.round_case(&mut case);
    assert_eq!(case, json!({"x": 0.3}));
    assert_eq!(operation.parse_results(b"{\"x\": 87.5}\r\n\n", 1).unwrap(), [json!({"x": 90})]);
    for stdout in ["", "{\"x\":1}\n{\"x\":1}", "{\"x\":\"text\"}", "debug"] {
        assert!(operation.parse_results(stdout.as_bytes(), 1).is_err(), "{stdout}");
    }
}

#[test]
fn file_fields_are_found_wherever_the_schema_puts_them() {
    for draft in ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"] {
        let schema = json!({
            "$schema": draft,
            "definitions": {"f": {"type": "string", "format": "file"}},
            "properties": {
                "list": {"items": {"$ref": "#/definitions/f"}},
                "either": {"anyOf": [{"type": "null"}, {"$ref": "#/definitions/f"}]},
                "format": {"type": "string", "title": "file"},
            },
            "additionalProperties": {"type": "string", "format": "file"},
        });
        let package = with_operation("", &schema.to_string(), "{}").unwrap();
        let case = json!({"list": ["a", "b"], "either": "c", "format": "file", "more": "d"});
        assert_eq!(package.operations[0].input.file_fields(&case), ["/either", "/list/0", "/list/1", "/more"]);
    }
}

#[test]
fn requirements_are_names_and_versions_only() {
    let with = |text| read(&[("SKILL.md", SKILL), ("requirements.txt", text)]);
    let package = with("\u{feff}# tools\r\nscapy >= 2.6, <3  # why\r\n\r\na[b]==1.*; python_version < '3.12'").unwrap();
    assert_eq!(package.runtime.python, ["a[b]==1.*; python_version < '3.12'", "scapy >= 2.6, <3"]);
    for line in ["--index-url http://x.invalid", "-e .", "a @ http://x.invalid/a", "./a", "a.tar.gz", "a --hash=x"] {
        assert_refused(with(line), "requirements.txt, line 1");
    }
}

#[test]
fn needs_leave_out_what_the_package_holds_or_declares() {
    let script = "#!/usr/bin/env ruby\nimport os, numpy as np\nfrom PIL import Image\nimport helper, yaml\nsubprocess.run(['tshark'])";
    let instructions = format!("{SKILL}```bash\nqpdf --check a.pdf\n```\n```python\nimport scapy.all\n```");
    let files =
        [("SKILL.md", &*instructions), ("a.py", script), ("helper.py", ""), ("requirements.txt", "Pillow\nPyYAML")];
    let needs = read(&files).unwrap().needs();
    assert_eq!(Vec::from_iter(needs.imports), ["numpy", "os", "scapy"]);
    assert_eq!(Vec::from_iter(needs.programs), ["qpdf", "ruby", "tshark"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn accepted_paths_stay_inside_and_survive_storage(name in "[ab./\\\\]{1,10}", content in "(->)?[ab./]{0,8}") {
        if let Ok(package) = read(&[("SKILL.md", SKILL), ("b/c", "B"), (&name, &content)]) {
            prop_assert!(package.files.keys().flat_map(|path| path.split('/')).all(|part| !matches!(part, "" | "." | "..")));
            let reopened = Package::from_stored_zip(&package.to_zip().unwrap()).unwrap();
            prop_assert_eq!(paths(&reopened), paths(&package));
        }
    }

    #[test]
    fn no_other_header_line_hides_the_name(value in "[ -~]{0,40}") {
        let package = read(&[("SKILL.md", &format!("---\nname: demo\nextra: {value}\n---"))]).unwrap();
        prop_assert_eq!(package.card.name, "demo");
    }

    #[test]
    fn a_damaged_archive_never_gives_other_content(at in 0_usize..150, byte: u8) {
        let mut bytes = zip(&[("SKILL.md", SKILL.as_bytes())]);
        bytes[at] = byte;
        if let Ok(package) = read_archive(bytes) {
            prop_assert_eq!(&package.files[&package.members[0].instructions].bytes, SKILL.as_bytes());
        }
    }
}

#[test]
fn a_script_that_needs_standard_input_or_its_own_folder_would_not_work_shielded() {
    for (prose, code, works) in [
        ("Run `python3 run.py <file>`.", "open(Path(__file__).parent / 'rates.json')", true),
        ("Run `cat cases | python3 run.py`.", "", false),
        ("Run `python3 run.py < cases.json`.", "", false),
        ("Run `python3 run.py`.", "open('rates.json')", false),
    ] {
        let prose = format!("---\nname: a\n---\n{prose}");
        let files = [("SKILL.md", prose.as_str()), ("run.py", code), ("rates.json", "{}")];
        let upload = Upload::from_parts(files.map(|(name, text)| (name.to_owned(), text.into())).into()).unwrap();
        assert_eq!(Package::read(&upload).unwrap().shielding().works, works, "{prose} {code}");
    }
}
