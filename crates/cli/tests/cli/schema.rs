use crate::process::*;

/// A file of format 1.
const RELEASED: &str = r#"{"tickwire_schema": 1, "lowest_version": 1, "highest_version": 1, "messages": [
    {"id": "0x01_00_0001", "name": "Hit", "forms": {"1": {"struct": [
        {"name": "damage", "schema": {"ranged": {"min": 0, "max": 100, "clamp": false}}}]}}}]}"#;

#[test]
fn a_breaking_change_fails_the_check_and_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    let old = write("old", format!("\u{feff}{}", RELEASED.replace('\n', "\r\n")));
    let renamed = write("renamed", RELEASED.replace("damage", "harm"));
    assert_eq!(json("schema check {} {}", &[&old, &renamed])["compatible"], true);

    let output = run("schema check {} {}", &[&old, &write("wider", RELEASED.replace("100", "200"))]);
    assert!(!output.status.success());
    assert!(output.stdout.starts_with(b"in version 1, Hit.damage was 0..=100, and is 0..=200"));
    let later = write("later", RELEASED.replace("schema\": 1", "schema\": 2"));
    assert!(failure("schema check {} {}", &[&old, &later]).contains("format version 2"));
    assert!(failure("schema check {} {}", &[&old, SAMPLE]).contains("not a schema file"));
}
