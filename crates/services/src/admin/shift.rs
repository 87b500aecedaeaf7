//! An operator's login. Its token goes in a header and never in a cookie, so no other site can make a browser send it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};

use super::operators::{Grade, audit, new_code};
use super::shared;
use crate::Tx;
use crate::accounts::{Throttle, judge, mail};
use crate::api::{Api, Call, Done, Entrant, check_text};
use crate::secret::{fingerprint, random_hex};

const TRUST_SECONDS: u64 = 15 * 60;
const MAX_TRIES: u8 = 5;
const LETTERS: Throttle =
    Throttle { name: "operators' codes", most: [100, 20, 20], span: Duration::from_hours(1) };

/// The operator who has made a request.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Operator {
    pub(super) name: String,
    email: String,
    pub(super) grade: Grade,
    /// Until when their dangerous commands need no further code, in seconds since 1970.
    pub(super) trusted_until: u64,
    /// When their login ends.
    ends_at: u64,
}

pub(super) struct Shift {
    pub(super) call: Call,
    pub(super) operator: Operator,
    token: String,
}

impl Shift {
    /// Runs a transaction with a row of the audit log, and returns that row's number too.
    pub(super) async fn audited<T: Send + 'static>(
        &self,
        [act, arguments, outcome]: [&str; 3],
        mut work: impl FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<(u64, T), Failure> {
        let row =
            [&self.operator.name, &self.call.from.to_string(), act, arguments, outcome].map(String::from);
        let both =
            move |tx: &mut Tx<'_>| Ok((audit(tx, [&row[0], &row[1]], &row[2], &row[3], &row[4])?, work(tx)?));
        shared(&self.call.hub)?.store.run("audit", both).await
    }

    pub(super) async fn note(&self, act: &str, arguments: &str, outcome: &str) -> Result<u64, Failure> {
        self.audited([act, arguments, outcome], |_| Ok(())).await.map(|(number, ())| number)
    }

    pub(super) async fn refuse<T>(&self, act: &str, why: String) -> Result<T, Failure> {
        self.note(act, "", &format!("refused: {why}")).await.and(Err(Failure::new(Code::FORBIDDEN, why)))
    }
}

/// A request whose token has not been checked.
struct Claim(Call, String);

impl Entrant for Claim {
    const NEEDS_TOKEN: bool = true;

    fn enter(call: Call) -> Result<Self, Failure> {
        call.bearer().map(fingerprint).map(|token| Self(call, token))
    }
}

/// Adds a route for a grade. Every route but the login's is added by this.
pub(super) fn add<
    In: DeserializeOwned + JsonSchema + Send + 'static,
    Out: Serialize + JsonSchema + Send + 'static,
    F,
>(
    api: &Api,
    line: &str,
    (summary, grade): (&str, Grade),
    handler: impl Fn(Shift, In) -> F + Copy + Send + Sync + 'static,
) where
    F: Future<Output = Result<Out, Failure>> + Send + 'static,
{
    api.add(line, &format!("{summary}. Grade: {grade}"), move |Claim(call, token), body| async move {
        let sql = "SELECT shifts.name, email, grade, trusted_until, ends_at FROM shifts JOIN operators ON operators.name = shifts.name
            WHERE token = ? AND ends_at > ?";
        let own = token.clone();
        let operator = shared(&call.hub)?.store.read(move |tx| tx.first(sql, (&own, tx.now()))).await?;
        let shift = Shift { call, operator: operator.ok_or_else(|| Failure::new(Code::NOT_LOGGED_IN, "the login has ended"))?, token };
        match shift.operator.grade >= grade {
            true => handler(shift, body).await,
            false => shift.refuse(&shift.call.route, format!("that needs the grade {grade}")).await,
        }
    });
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Credentials {
    name: String,
    password: String,
}

#[derive(Serialize, JsonSchema)]
struct OperatorLogin {
    /// For `Authorization: Bearer`.
    access_token: String,
}

async fn log_in(call: Call, Credentials { name, password }: Credentials) -> Result<OperatorLogin, Failure> {
    let (shared, name, access_token) =
        (shared(&call.hub)?, name.trim().to_lowercase(), random_hex(&call.hub));
    check_text("a name", &name, 1..=64)?;
    let own = name.clone();
    let stored =
        shared.store.read(move |tx| tx.first("SELECT password FROM operators WHERE name = ?", &own)).await?;
    let is_known = stored.is_some();
    let judged = judge(
        &call.hub,
        call.from,
        &format!("operator {name}"),
        stored.map(|(hash,)| hash),
        password.trim().into(),
    )
    .await;
    let (token, seconds) = (fingerprint(&access_token), u64::from(shared.section.login_hours.get()) * 3600);
    let hash = match judged {
        Err(failure) if failure.code != Code::NOT_LOGGED_IN => return Err(failure),
        judged => judged.ok(),
    };
    let is_right = shared.store.run("audit", move |tx| {
        // Unless they have been removed since.
        let sql = "INSERT INTO shifts (token, name, trusted_until, ends_at) SELECT ?, name, 0, ? FROM operators WHERE name = ? AND password = ?";
        let is_right = tx.execute(sql, (&token, tx.now() + seconds, &name, &hash))? > 0;
        // A name that is nobody's may be a password, typed in the wrong place.
        let who = [if is_known { &name } else { "(unknown)" }, &call.from.to_string()];
        audit(tx, who, "log in", "", if is_right { "done" } else { "refused: the password is wrong" }).map(|_| is_right)
    });
    is_right
        .await?
        .then_some(OperatorLogin { access_token })
        .ok_or_else(|| Failure::new(Code::NOT_LOGGED_IN, "the name or the password is wrong"))
}

async fn send_code(shift: Shift, (): ()) -> Result<Done, Failure> {
    let (hub, Operator { name, email, .. }) = (&shift.call.hub, shift.operator.clone());
    crate::accounts::check_mail(hub).map_err(|it| {
        Failure::new(it.code, format!("{it}. `tickwire operator code NAME` prints a code too"))
    })?;
    LETTERS.take(hub, shift.call.from, &name).await?;
    let (_, code) = shift.audited(["ask for a code", "", "made"], move |tx| new_code(tx, &name)).await?;
    let text = format!(
        "Your code is {code}.\n\nIt works once, within ten minutes.\nIf you did not ask for it, somebody has your password.\n"
    );
    mail(hub, &email, "Your code for the admin page", text).await.map(|()| Done {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneTimeCode {
    code: String,
}

async fn take_code(shift: Shift, OneTimeCode { code }: OneTimeCode) -> Result<Done, Failure> {
    let (name, token) = (shift.operator.name.clone(), shift.token.clone());
    let is_right = shared(&shift.call.hub)?.store.run("audit", move |tx| {
        tx.execute("UPDATE operators SET tries = tries + 1 WHERE name = ?", &name)?;
        let sql = "UPDATE operators SET code_ends_at = 0 WHERE name = ? AND code = ? AND tries <= ? AND code_ends_at > ?";
        let is_right = tx.execute(sql, (&name, fingerprint(code.trim()), MAX_TRIES, tx.now()))? > 0;
        let sql = "UPDATE shifts SET trusted_until = ? WHERE token = ?";
        is_right.then(|| tx.execute(sql, (tx.now() + TRUST_SECONDS, &token))).transpose().map(|_| is_right)
    });
    match is_right.await? {
        true => shift.note("enter a code", "", "done").await.map(|_| Done {}),
        false => shift.refuse("enter a code", "the code is wrong, or has ended".into()).await,
    }
}

pub(super) fn add_routes(api: &Api) {
    api.add("POST /v1/admin/login", "Logs an operator in", log_in);
    add(api, "GET /v1/admin/login", ("Says who is logged in", Grade::Observer), async |shift: Shift, ()| {
        Ok(shift.operator)
    });
    add(api, "DELETE /v1/admin/login", ("Logs out", Grade::Observer), async |shift: Shift, ()| {
        let token = shift.token.clone();
        shift
            .audited(["log out", "", "done"], move |tx| {
                tx.execute("DELETE FROM shifts WHERE token = ?", &token)
            })
            .await
            .map(|_| Done {})
    });
    add(api, "POST /v1/admin/code", ("Mails a one-time code to the operator", Grade::Manager), send_code);
    add(
        api,
        "POST /v1/admin/trust",
        ("Takes that code, and allows dangerous commands for 15 minutes", Grade::Manager),
        take_code,
    );
}
