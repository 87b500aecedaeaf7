//! A command: who may give it, with what, and its row in the audit log.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::str::FromStr;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tickwire_client::Failure;
use tickwire_server::Hub;

use super::shift::{Shift, add};
use super::{Grade, Shared, shared};
use crate::api::{check_text, malformed};
use crate::store::internal;

/// What an operator has filled in.
#[derive(Clone, Debug)]
pub struct Arguments {
    operator: String,
    values: BTreeMap<String, String>,
}

impl Arguments {
    /// Who has given the command.
    pub fn operator(&self) -> &str {
        &self.operator
    }

    /// One, as a number or as text, say. It is an error if it is empty or does not fit.
    pub fn get<T: FromStr>(&self, name: &str) -> Result<T, Failure> {
        self.optional(name)?.ok_or_else(|| malformed(format_args!("{name} is needed")))
    }

    /// One that may be left empty.
    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parse =
            |text: &String| text.parse().map_err(|_| malformed(format_args!("{name} cannot be {text:?}")));
        self.values.get(name).filter(|text| !text.is_empty()).map(parse).transpose()
    }
}

type Run = Arc<dyn Fn(Hub, Arguments) -> BoxFuture<'static, Result<String, Failure>> + Send + Sync>;

/// Something that an operator can do. It gets a form on the page, and the route `POST /v1/admin/commands/NAME`.
#[derive(Clone, Serialize, JsonSchema)]
#[must_use]
pub struct Command {
    name: &'static str,
    summary: &'static str,
    grade: Grade,
    /// Each with a hint.
    arguments: Vec<(&'static str, &'static str)>,
    #[serde(skip)]
    run: Run,
    #[serde(skip)]
    is_answer_secret: bool,
}

impl Command {
    /// `name` has small letters, digits and underscores. `run` returns a line for the operator and for the audit log.
    pub fn new<F: Future<Output = Result<String, Failure>> + Send + 'static>(
        name: &'static str,
        grade: Grade,
        summary: &'static str,
        run: impl Fn(Hub, Arguments) -> F + Send + Sync + 'static,
    ) -> Self {
        let run = Arc::new(move |hub, arguments| run(hub, arguments).boxed());
        Self { name, summary, grade, arguments: Vec::new(), run, is_answer_secret: false }
    }

    /// Adds a field to its form.
    pub fn argument(mut self, name: &'static str, hint: &'static str) -> Self {
        self.arguments.push((name, hint));
        self
    }

    /// Keeps its answer out of the audit log.
    pub fn with_secret_answer(self) -> Self {
        Self { is_answer_secret: true, ..self }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Command").field(&self.name).field(&self.grade).finish()
    }
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    /// What has been done.
    text: String,
}

/// Its row is written first, so nothing is done that is not on record.
async fn give(shift: Shift, place: usize, given: BTreeMap<String, Value>) -> Result<Outcome, Failure> {
    let (hub, shared) = (&shift.call.hub, shared(&shift.call.hub)?);
    let Command { name, grade, arguments, run, is_answer_secret, .. } = &shared.commands[place];
    if *grade >= Grade::Manager && shift.operator.trusted_until <= hub.date().as_secs() {
        return shift.refuse(name, "that needs a one-time code".into()).await;
    }
    let mut values = BTreeMap::new();
    for (key, value) in given {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        if !arguments.iter().any(|(known, _)| *known == key) {
            return Err(malformed(format_args!(
                "it takes only {:?}",
                Vec::from_iter(arguments.iter().map(|it| it.0))
            )));
        }
        check_text(&key, &text, 0..=16 << 10)?;
        values.insert(key, text);
    }
    let number = shift.note(name, &serde_json::json!(values).to_string(), "begun").await?;
    let arguments = Arguments { operator: shift.operator.name.clone(), values };
    let done = AssertUnwindSafe(async { run(hub.clone(), arguments).await }).catch_unwind().await;
    let done = done.unwrap_or_else(|_| Err(internal("the command has panicked")));
    let outcome = match &done {
        Ok(_) if *is_answer_secret => "done".into(),
        Ok(text) => format!("done: {text}"),
        Err(failure) => format!("failed: {failure}"),
    };
    _ = shared
        .store
        .run("audit", move |tx| {
            tx.execute("UPDATE audit SET outcome = ? WHERE number = ?", (&outcome, number))
        })
        .await;
    done.map(|text| Outcome { text })
}

pub(super) fn add_routes(Shared { commands, api, .. }: &Shared) -> Result<(), String> {
    for (place, Command { name, summary, grade, arguments, .. }) in commands.iter().enumerate() {
        let path = format!("/v1/admin/commands/{name}");
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !is_plain || !(1..=64).contains(&name.len()) || api.has("POST", &path) {
            return Err(format!(
                "the command {name:?} is there twice, or its name is not 1 to 64 small letters, digits and underscores"
            ));
        }
        let summary = format!("{summary}. It takes {:?}", Vec::from_iter(arguments.iter().map(|it| it.0)));
        add(api, &format!("POST {path}"), (&summary, *grade), move |shift, given| give(shift, place, given));
    }
    add(
        api,
        "GET /v1/admin/commands",
        ("Lists the commands that the operator may give", Grade::Observer),
        async |shift: Shift, ()| {
            let shared = shared(&shift.call.hub)?;
            Ok(Vec::from_iter(
                shared.commands.iter().filter(|command| command.grade <= shift.operator.grade).cloned(),
            ))
        },
    );
    Ok(())
}
