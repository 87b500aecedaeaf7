//! A new password, by a code that is sent by mail.

use std::sync::Arc;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Message, SmtpTransport, Transport};
use schemars::JsonSchema;
use serde::Deserialize;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::identities::{EMAIL, owner};
use super::throttle::Throttle;
use super::{Section, Shared, bars, passwords, shared};
use crate::api::{Api, Call, Done};
use crate::chores::Turns;
use crate::secret::{fingerprint, random_hex};
use crate::store::internal;

const CODE_SECONDS: u64 = 15 * 60;
/// Of one code, from all addresses. The database counts them, so no restart gives more.
const MAX_TRIES: u8 = 50;
const TRIES: Throttle =
    Throttle { name: "codes", most: [500, 10, 100], span: Duration::from_secs(CODE_SECONDS) };
const LETTERS: Throttle = Throttle { name: "letters", most: [100, 3, 12], span: Duration::from_hours(1) };

pub(super) struct Post {
    transport: SmtpTransport,
    from: Mailbox,
    turns: Turns,
}

impl Post {
    pub(super) fn new(section: &Section) -> Result<Self, &'static str> {
        let form =
            "accounts.smtp is smtps://USER:PASSWORD@HOST, or smtp://USER:PASSWORD@HOST:587?tls=required";
        Ok(Self {
            transport: SmtpTransport::from_url(&section.smtp.0)
                .map_err(|_| form)?
                .timeout(Some(Duration::from_secs(10)))
                .build(),
            from: section
                .mail_from
                .parse()
                .map_err(|_| "accounts.mail_from must be such as \"My Game <help@game.example>\"")?,
            turns: Turns::new("mail", 4, 1024),
        })
    }
}

pub(crate) async fn mail(hub: &Hub, to: &str, subject: &str, text: String) -> Result<(), Failure> {
    let shared = shared(hub)?;
    let post = shared.post.as_ref().ok_or_else(no_post)?;
    let (id, to) = (
        format!("<{}@{}>", random_hex(hub), post.from.email.domain()),
        Mailbox::new(None, to.parse().map_err(internal)?),
    );
    let letter = Message::builder().from(post.from.clone()).to(to).message_id(Some(id)).subject(subject);
    let (letter, transport) =
        (letter.header(ContentType::TEXT_PLAIN).body(text).map_err(internal)?, post.transport.clone());
    let unsent = |error| Failure::new(Code::UNAVAILABLE, format!("the letter could not be sent: {error}"));
    post.turns.take(hub, move || transport.send(&letter).map(drop).map_err(unsent)).await
}

pub(crate) fn check_mail(hub: &Hub) -> Result<(), Failure> {
    shared(hub)?.post.as_ref().map(drop).ok_or_else(no_post)
}

fn no_post() -> Failure {
    Failure::new(Code::NOT_FOUND, "the server sends no mail; its settings need accounts.smtp")
}

/// The letter has no word of the player's, so nobody can make it carry theirs to a stranger.
async fn mail_code(shared: Arc<Shared>, email: String) -> Result<(), Failure> {
    let code = format!("{:010}", shared.hub.random() % 10_000_000_000);
    let (subject, hash) = (email.clone(), fingerprint(&code));
    let noted = shared.store.run(&email, move |tx| {
        let Some((player, _)) = owner(tx, EMAIL, &subject)? else { return Ok(0) };
        let sql = "REPLACE INTO resets (player, email, code, tries, ends_at) VALUES (?, ?, ?, 0, ?)";
        tx.execute(sql, (player, &subject, &hash, tx.now() + CODE_SECONDS))
    });
    if noted.await? == 0 {
        return Ok(());
    }
    let text = format!(
        "Your code is {code}.\n\nEnter it in the game within 15 minutes to set a new password.\nIf you did not ask for it, there is nothing to do.\n"
    );
    mail(&shared.hub, &email, "Your code for a new password", text).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forgotten {
    email: String,
}

/// It answers before it looks, so neither its answer nor its time tells who has an account.
async fn ask(call: Call, Forgotten { email }: Forgotten) -> Result<Done, Failure> {
    let (shared, email) = (shared(&call.hub)?, passwords::address(&email)?);
    check_mail(&call.hub)?;
    LETTERS.take(&call.hub, call.from, &email).await?;
    call.hub.spawn_chore(async move {
        let sent = mail_code(shared.clone(), email).await;
        if let Err(failure) = sent {
            shared.hub.count("mail_failures", "", 1);
            tracing::error!(cause = failure.text, "a code could not be mailed");
        }
    });
    Ok(Done {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reset {
    email: String,
    /// The ten digits in the letter.
    code: String,
    /// The new one.
    password: String,
}

async fn reset(call: Call, Reset { email, code, password }: Reset) -> Result<Done, Failure> {
    let (shared, email) = (shared(&call.hub)?, passwords::address(&email)?);
    TRIES.take(&call.hub, call.from, &email).await?;
    let hash = passwords::hash(&shared, call.from, password).await?;
    // A wrong try is committed too, so it is no error within the transaction.
    let is_right = shared.store.run(&email.clone(), move |tx| {
        let Some((player, _)) = owner(tx, EMAIL, &email)? else { return Ok(false) };
        tx.execute("UPDATE resets SET tries = tries + 1 WHERE player = ?", &player)?;
        let sql =
            "DELETE FROM resets WHERE player = ? AND email = ? AND code = ? AND tries <= ? AND ends_at > ?";
        if tx.execute(sql, (&player, &email, fingerprint(code.trim()), MAX_TRIES, tx.now()))? == 0 {
            return Ok(false);
        }
        tx.execute(
            "UPDATE identities SET password = ? WHERE provider = ? AND subject = ?",
            (&hash, EMAIL, &email),
        )?;
        // Whoever had the old password may have linked a way in of their own.
        tx.execute("DELETE FROM identities WHERE player = ? AND provider != ?", (&player, EMAIL))?;
        bars::revoke(tx, &player).map(|()| true)
    });
    is_right
        .await?
        .then_some(Done {})
        .ok_or_else(|| Failure::new(Code::FORBIDDEN, "the code is wrong, or has ended; ask for another"))
}

pub(super) fn add_routes(api: &Api) {
    api.add("POST /v1/password/forgotten", "Mails a code, if the address has an account", ask);
    api.add(
        "POST /v1/password/reset",
        "Sets a new password by that code, logs all sessions out and unlinks all other identities",
        reset,
    );
}
