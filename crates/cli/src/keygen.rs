use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::json;
use tickwire::net::{generate_key, generate_signing_key};

use crate::report::Report;

/// Make a server key: a secret half for `--key`, and a public half for clients' `--server-key`
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire keygen --out server.key")]
pub(crate) struct Keygen {
    /// Write the secret half to this new file, for its owner alone [default: print it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Make a key that signs tokens instead: a secret half for `tickwire token`, and a public half for
    /// servers' `--signer`
    #[arg(long)]
    signing: bool,
}

impl Keygen {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (secret, public) = if self.signing {
            let key = generate_signing_key();
            (key.to_secret_text(), key.public_key().to_string())
        } else {
            let key = generate_key();
            (key.to_secret_text(), key.public_key().to_string())
        };
        let Some(path) = self.out else {
            let text = format!("secret key {secret}\npublic key {public}");
            return Ok(Report {
                text,
                json: json!({ "secret_key": secret, "public_key": public }),
                failure: None,
            });
        };
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = options
            .open(&path)
            .and_then(|mut file| writeln!(file, "{secret}").and_then(|()| file.sync_all()));
        written.with_context(|| format!("cannot write the new file {path:?}"))?;
        let json = json!({ "file": path.to_string_lossy(), "public_key": public });
        Ok(Report { text: format!("public key {public}"), json, failure: None })
    }
}
