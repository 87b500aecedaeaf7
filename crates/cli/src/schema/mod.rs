mod builtin;
mod c;
mod csharp;
mod names;
mod types;
mod typescript;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;
use tickwire::wire::{Field, Reader, SchemaFile, Variant};

use crate::report::Report;

const MAX_FILE_LEN: u64 = 256 << 20;

/// Work with the schema files that a game writes of its protocol
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire schema check released.json protocol.json\n  tickwire schema gen --lang csharp protocol.json"
)]
pub(crate) struct Schema {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Fail if a peer built from OLD cannot talk to one built from NEW, or if an id is reused
    #[command(after_help = "Example:\n  tickwire schema check released.json protocol.json")]
    Check {
        /// The schema file of the last release
        old: PathBuf,
        /// The one of today's code
        new: PathBuf,
    },
    /// Write a protocol's messages, types and calls in another language, as of its highest version
    #[command(after_help = "Example:\n  tickwire schema gen --lang csharp protocol.json --out Protocol.cs")]
    Gen {
        /// The schema file
        #[arg(required_unless_present = "builtin")]
        file: Option<PathBuf>,
        /// Take the server's own messages instead, which the bindings have already
        #[arg(long, conflicts_with = "file")]
        builtin: bool,
        /// The language
        #[arg(long)]
        lang: Language,
        /// The namespace in C#, or the prefix in C
        #[arg(long, default_value = "Game")]
        namespace: String,
        /// The file to write [default: print it]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    C,
    #[value(alias = "c#", alias = "cs")]
    Csharp,
    #[value(alias = "ts")]
    Typescript,
}

fn read(path: &Path) -> anyhow::Result<SchemaFile> {
    let read = || {
        let text = io::read_to_string(File::open(path)?.take(MAX_FILE_LEN + 1))?;
        ensure!(text.len() as u64 <= MAX_FILE_LEN, "it is over 256 MiB");
        Ok(text.parse()?)
    };
    read().with_context(|| format!("cannot read {path:?}"))
}

fn generate(
    file: Option<&Path>,
    lang: Language,
    namespace: &str,
    out: Option<&Path>,
) -> anyhow::Result<Report> {
    let is_name = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    ensure!(
        namespace.split('.').all(is_name),
        "the namespace {namespace:?} must be names of letters and digits, with dots between"
    );
    let (protocol, codes) = match file {
        Some(path) => (read(path)?, Vec::new()),
        None => (builtin::protocol()?.schema_file(), builtin::codes()),
    };
    for listing in protocol.listings() {
        let mut forms = listing.answer.into_iter().flatten().map(|it| &it.schema).chain([listing.schema]);
        forms
            .try_for_each(|form| {
                tickwire::wire::Schema::from_description(&mut Reader::new(&describe(form))).map(drop)
            })
            .with_context(|| format!("{:?} nests too deep, or has a limit that no type has", listing.name))?;
    }
    let code = match lang {
        Language::C => c::generate(&protocol, &codes, namespace),
        Language::Csharp => csharp::generate(&protocol, &codes, namespace),
        Language::Typescript => typescript::generate(&protocol, &codes),
    };
    let (count, text) = (protocol.listings().count(), code.trim_end());
    let Some(out) = out else {
        return Ok(Report {
            text: text.into(),
            json: json!({ "types": count, "code": code }),
            failure: None,
        });
    };
    std::fs::write(out, &code).with_context(|| format!("cannot write {out:?}"))?;
    Ok(Report {
        text: format!("wrote {count} messages and types to {out:?}"),
        json: json!({ "types": count }),
        failure: None,
    })
}

fn describe(schema: &tickwire::wire::Schema) -> Vec<u8> {
    let mut description = Vec::new();
    schema.describe(&mut description);
    description
}

/// A request's own error as it comes: the second variant of a `CallError`.
fn tagged(error: &Field) -> tickwire::wire::Schema {
    tickwire::wire::Schema::Enum(vec![
        Variant::new("Failed", Vec::new()),
        Variant::new("Game", vec![Field::new("0", error.schema.clone())]),
    ])
}

impl Schema {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (old, new) = match self.action {
            Action::Check { old, new } => (old, new),
            Action::Gen { file, lang, namespace, out, .. } => {
                return generate(file.as_deref(), lang, &namespace, out.as_deref());
            }
        };
        let breaks = read(&old)?.breaks_in(&read(&new)?);
        let text = if breaks.is_empty() { "compatible".into() } else { breaks.join("\n") };
        let failure =
            (!breaks.is_empty()).then(|| format!("{new:?} breaks peers that were built from {old:?}"));
        Ok(Report { text, json: json!({ "compatible": breaks.is_empty(), "breaks": breaks }), failure })
    }
}
