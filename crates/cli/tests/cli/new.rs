//! `new` and `completions`. `.ci/new` builds and runs what the first writes.

use std::fs;

use crate::process::{failure, json, run};

/// The text of a new project's files.
fn project(flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my-game");
    let written = json(&format!("new {{}} {flags}"), &[path.to_str().unwrap()]);
    let files = written["files"].as_array().unwrap().iter();
    files.map(|file| fs::read_to_string(path.join(file.as_str().unwrap())).unwrap()).collect()
}

#[test]
fn each_mode_has_its_own_netcode_and_the_page_only_if_asked() {
    let marks = ["HostedMatch<", "Pacing::ROLLBACK", "Pacing::Adaptive", "file:", "name = \"my-game\"", "{{"];
    for (flags, has) in [
        ("", [true, false, false, false, true, false]),
        ("--mode rollback --web", [false, true, false, true, true, false]),
        ("--mode lockstep", [false, false, true, false, true, false]),
    ] {
        let text = project(flags).replace("@type {{", "");
        assert_eq!(marks.map(|mark| text.contains(mark)), has, "{flags}");
    }
}

#[test]
fn the_tutorial_quotes_the_projects() {
    let tutorial =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial.md")).unwrap();
    let (text, blocks) = (project("") + &project("--mode rollback"), tutorial.split("```rust\n").skip(1));
    let blocks = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    assert!(blocks.len() > 5);
    blocks.iter().for_each(|block| assert!(text.contains(block), "{block}"));
}

#[test]
fn a_bad_name_a_full_folder_or_a_wrong_checkout_is_refused_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::create_dir(path("full")).unwrap();
    fs::write(path("full/Cargo.toml"), "mine").unwrap();
    for (name, flags, cause) in [
        ("2d", "", "cannot name a package"),
        ("a\"b", "", "cannot name a package"),
        ("server", "", "needs the name"),
        ("full", "", "is there already"),
        ("fine", "--tickwire .", "is no checkout"),
    ] {
        assert!(failure(&format!("new {{}} {flags}"), &[&path(name)]).contains(cause), "{name}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(path("full/Cargo.toml")).unwrap(), "mine");
}

#[test]
fn it_tells_its_version_and_completes_its_flags() {
    let said = |words| String::from_utf8(run(words, &[]).stdout).unwrap();
    assert_eq!(said("--version"), concat!("tickwire ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["completions bash", "completions zsh", "completions fish", "completions powershell"] {
        assert!(said(shell).contains("sandbox-payments"), "{shell}");
    }
}
