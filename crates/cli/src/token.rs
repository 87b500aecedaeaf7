use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use tickwire::net::mint_token;
use tickwire::transport::{Claims, PublicKey, SigningKey};

use crate::args::{read_key, seconds};
use crate::report::Report;

/// Mint a connect token, with which one player opens one session
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire keygen --signing --out signing.key\n  \
    tickwire token --key signing.key --audience mygame --player alice --server-key tw1-...")]
pub(crate) struct Token {
    /// The signing key's file, from `tickwire keygen --signing --out`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The game or group of servers that it is for
    #[arg(long, value_name = "NAME")]
    audience: String,
    /// Who the player is
    #[arg(long, value_name = "ID")]
    player: String,
    /// The server's public key. Give up to four while keys are changed
    #[arg(long, value_name = "KEY", required = true)]
    server_key: Vec<PublicKey>,
    /// How long it is good for, from 1 to 3600
    #[arg(long, value_name = "S", value_parser = seconds, default_value = "60")]
    seconds: Duration,
    /// Anything else that the server should know. The player can read it
    #[arg(long, value_name = "TEXT")]
    data: Option<String>,
    /// Also print the secret with which a client of the plain door signs critical requests, by the server's door.key
    #[arg(long, value_name = "FILE")]
    door_key: Option<PathBuf>,
}

impl Token {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let key: SigningKey = read_key(&self.key)?;
        let mut claims = Claims::new(&self.audience, &self.player, self.server_key);
        claims.data = self.data.unwrap_or_default().into();
        let token = mint_token(&key, claims, self.seconds)?;
        let mut text = token.to_secret_text();
        let mut json =
            json!({ "token": text, "expires": token.expires(), "signer": key.public_key().to_string() });
        if let Some(path) = &self.door_key {
            let secret = tickwire::server::door_secret(&read_key(path)?, &token);
            text = format!("{text}\n{secret}");
            json["door_secret"] = secret.into();
        }
        Ok(Report { text, json, failure: None })
    }
}
