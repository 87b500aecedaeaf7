use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::report::Report;

/// Each path in the project, with its text. A manifest and dotted names have others in the template, or cargo would not pack it.
macro_rules! files {
    ($($path:literal = $source:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../template/", $source)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const COMMON: Files = files![
    ".gitignore" = "gitignore",
    "Cargo.toml" = "manifest.toml",
    "README.md" = "README.md",
    "src/bin/server.rs" = "server_main.rs",
    "src/lib.rs" = "lib.rs",
    "src/main.rs" = "main.rs",
    "src/rules.rs" = "rules.rs",
    "tests/play.rs" = "tests.rs",
];
const HOSTED: Files = files![
    "src/entities.rs" = "hosted/entities.rs",
    "src/player.rs" = "hosted/player.rs",
    "src/server.rs" = "hosted/server.rs",
];
const RELAYED: Files = files!["src/player.rs" = "relayed/player.rs", "src/server.rs" = "relayed/server.rs"];
/// A file that is here a second time gets this text after its own.
const WEB: Files = files![
    "Cargo.toml" = "web/manifest.toml",
    "README.md" = "web/README.md",
    "examples/web.rs" = "web/web.rs",
    "index.html" = "web/index.html",
    "main.js" = "web/main.js",
    "package.json" = "web/package.json",
];
/// Cargo refuses these, or they are the project's other targets and its dependency.
const TAKEN_NAMES: [&str; 7] = ["build", "deps", "examples", "incremental", "server", "test", "tickwire"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// A server runs the game, and clients predict
    Authoritative,
    /// Only inputs travel, and each machine waits for them
    Lockstep,
    /// Only inputs travel, and each machine guesses and goes back
    Rollback,
}

/// Write a small game, with its server, login, matchmaking and a test on a bad link
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire new coins --mode rollback\n  cd coins && cargo run")]
pub(crate) struct New {
    /// The folder to make. Its last part names the package
    name: PathBuf,
    #[arg(long, value_enum, default_value_t = Mode::Authoritative)]
    mode: Mode,
    /// Add a page that plays it in a browser
    #[arg(long)]
    web: bool,
    /// A checkout of tickwire to depend on [default: the one that this command was built from, or else this version's packages]
    #[arg(long, value_name = "DIR")]
    tickwire: Option<PathBuf>,
}

fn is_checkout(folder: &Path) -> bool {
    folder.join("crates/tickwire/Cargo.toml").is_file()
}

impl New {
    fn package(&self) -> anyhow::Result<&str> {
        let name = self.name.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_plain = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
        ensure!(is_plain, "{name:?} cannot name a package: use a letter, and then letters, digits, - and _");
        ensure!(
            !TAKEN_NAMES.contains(&name),
            "cargo or the project needs the name {name:?} for something else"
        );
        Ok(name)
    }

    /// How cargo and npm find tickwire. A JSON string is a TOML one too.
    fn sources(&self) -> anyhow::Result<[String; 2]> {
        let own = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).filter(|own| is_checkout(own));
        let Some(checkout) = self.tickwire.as_deref().or(own) else {
            let version = json!(env!("CARGO_PKG_VERSION"));
            return Ok([format!("version = {version}"), version.to_string()]);
        };
        ensure!(is_checkout(checkout), "{checkout:?} is no checkout of tickwire: it has no crates/tickwire");
        let checkout = std::path::absolute(checkout)?;
        let checkout = checkout.to_str().with_context(|| format!("{checkout:?} is not UTF-8"))?;
        let [rust, web] =
            [json!(format!("{checkout}/crates/tickwire")), json!(format!("file:{checkout}/bindings/web"))];
        Ok([format!("path = {rust}"), web.to_string()])
    }

    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (package, [rust, web], folder) = (self.package()?, self.sources()?, &self.name);
        let is_free = fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{folder:?} is there already, and is no empty folder");

        let is_hosted = self.mode == Mode::Authoritative;
        let parts = [COMMON, if is_hosted { HOSTED } else { RELAYED }, if self.web { WEB } else { &[] }];
        let mut files = std::collections::BTreeMap::<&str, String>::new();
        parts.concat().into_iter().for_each(|(path, text)| files.entry(path).or_default().push_str(text));
        let changes = [
            ("mod entities;\n", if is_hosted { "mod entities;\n" } else { "" }),
            (
                "Pacing::ROLLBACK",
                if self.mode == Mode::Lockstep { "Pacing::Adaptive" } else { "Pacing::ROLLBACK" },
            ),
            ("{{name}}", package),
            ("\"{{npm}}\"", &web),
            ("{{cargo}}", &rust),
        ];
        for (path, text) in &files {
            let (path, text) = (
                folder.join(path),
                changes.iter().fold(text.clone(), |text, (old, new)| text.replace(old, new)),
            );
            let written =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {path:?}"))?;
        }
        let text = format!(
            "wrote {folder:?}. In it, `cargo run` plays against a bot, `cargo test` tests it, and README.md says the rest"
        );
        let json = json!({ "folder": folder.to_string_lossy(), "files": Vec::from_iter(files.keys()) });
        Ok(Report { text, json, failure: None })
    }
}
