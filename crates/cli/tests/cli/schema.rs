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

#[test]
fn a_request_whose_answer_changes_fails_the_check() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["bool", "f32"].map(|response| {
        let fields = format!(
            r#"[{{"name": "response", "schema": "{response}"}}, {{"name": "error", "schema": "bool"}}]"#
        );
        let text = RELEASED
            .replace(r#""forms""#, &format!(r#""answers": {{"1": {{"struct": {fields}}}}}, "forms""#));
        std::fs::write(folder.path().join(response), text).unwrap();
        folder.path().join(response).to_str().unwrap().to_owned()
    });
    assert!(
        run("schema check {} {}", &[&old, &new]).stdout.starts_with(b"in version 1, Hit.response was a bool")
    );
    assert!(
        json("schema gen --lang csharp {}", &[&new])["code"]
            .as_str()
            .unwrap()
            .contains("Task<float> HitAsync(")
    );
}

#[test]
fn names_in_generated_code_stay_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("protocol.json").to_str().unwrap().to_owned();
    std::fs::write(&path, RELEASED.replace("damage", r#"9 lives\"; */\n}"#).replace("Hit", "class")).unwrap();
    let code = |words: &str| {
        json(&format!("schema gen {{}} {words}"), &[&path])["code"].as_str().unwrap().to_owned()
    };
    let (csharp, c) = (code("--lang csharp --namespace my.event"), code("--lang c"));
    assert!(
        ["namespace @my.@event", "struct Class :", "public int Item9Lives;"]
            .iter()
            .all(|part| csharp.contains(part)),
        "{csharp}"
    );
    assert!(c.contains("#define GAME_CLASS_ROUTE 0x01000001u\n// (9_lives_______: integer)\n"), "{c}");
    let typescript = code("--lang typescript");
    assert!(typescript.contains("export type Class = { item9Lives: number };"), "{typescript}");
    assert!(failure("schema gen {} --lang c --namespace a;b", &[&path]).contains("letters and digits"));
}

#[test]
fn a_schema_file_has_256_mebibytes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    // It is all zeros, so one that is read to its end is refused for that.
    for (len, cause) in [(256 << 20, "not a schema file"), ((256 << 20) + 1, "over 256 MiB")] {
        file.as_file().set_len(len).unwrap();
        let error = failure("schema check {} {}", &[path, path]);
        assert!(error.contains(cause), "{error}");
    }
}
