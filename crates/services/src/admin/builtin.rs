//! The commands that every server has.

use std::time::Duration;

use tickwire_client::protocol::RoomId;
use tickwire_client::social::Announced;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::Grade::{Manager, Owner, Support};
use super::operators::{Newcomer, remove};
use super::{Arguments, Command};
use crate::api::{Api, check_text, malformed};
use crate::brakes::{Brakes, Closed};
use crate::{Store, Tx, accounts, matchmaking, tables};

const PLAYER: &str = "their id";
const TOLD: &str = "what players are told";
const TESTERS: &str = "the ids of those who may pass, with commas between; or nobody";

fn not_found(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::NOT_FOUND, cause)
}

/// A mistyped id must not pass for a player.
async fn to_player(
    hub: Hub,
    arguments: Arguments,
    act: fn(&mut Tx<'_>, &str, &Arguments) -> Result<String, Failure>,
) -> Result<String, Failure> {
    let player: String = arguments.get("player")?;
    let is_online = hub.is_online(&player).await;
    let checked = Store::of(&hub)?.run(&player.clone(), move |tx| {
        let is_known = is_online
            || accounts::account(tx, &player)?.is_some()
            || accounts::standing(tx, &player)?.iter().any(Option::is_some);
        if is_known { act(tx, &player, &arguments) } else { Err(not_found("there is no such player")) }
    });
    checked.await
}

fn span(arguments: &Arguments) -> Result<(Duration, String), Failure> {
    match arguments.get::<String>("hours")? {
        word if word.eq_ignore_ascii_case("ever") => Ok((Duration::MAX, "for ever".into())),
        _ => {
            let hours: f64 = arguments.get("hours")?;
            let span = Duration::try_from_secs_f64(hours * 3600.0).ok().filter(|span| span.as_secs() > 0);
            Ok((span.ok_or_else(|| malformed("hours must be over 0"))?, format!("for {hours} hours")))
        }
    }
}

fn for_players() -> [Command; 7] {
    let kick = async |hub: Hub, arguments: Arguments| {
        let why = Failure::new(Code::FORBIDDEN, arguments.get::<String>("reason")?);
        hub.kick(&arguments.get::<String>("player")?, &why).await.map(|()| "kicked".into())
    };
    let mute = |tx: &mut Tx<'_>, player: &str, arguments: &Arguments| {
        let (span, words) = span(arguments)?;
        accounts::mute(tx, player, span, &arguments.get::<String>("reason")?)
            .map(|()| format!("muted {words}"))
    };
    let ban = |tx: &mut Tx<'_>, player: &str, arguments: &Arguments| {
        let (span, words) = span(arguments)?;
        accounts::ban(tx, player, span, &arguments.get::<String>("reason")?)
            .map(|()| format!("banned {words}"))
    };
    let unmute = |tx: &mut Tx<'_>, player: &str, _: &Arguments| {
        accounts::mute(tx, player, Duration::ZERO, "no more").map(|()| "unmuted".into())
    };
    let unban = |tx: &mut Tx<'_>, player: &str, _: &Arguments| {
        accounts::unban(tx, player).map(|()| "unbanned".into())
    };
    let announce = async |hub: Hub, arguments: Arguments| {
        let text: String = arguments.get("text")?;
        check_text("text", &text, 1..=1024)?;
        hub.tell_all(&Announced(text))?;
        Ok(format!("told {} players", super::figures::of_all(&hub).await?.get("players").unwrap_or(&0.0)))
    };
    let close_room = async |hub: Hub, arguments: Arguments| {
        hub.close_room(RoomId(arguments.get("room")?)).await.map(|()| "closed".into())
    };
    let timed = |command: Command| {
        command
            .argument("player", PLAYER)
            .argument("hours", "a number, or ever")
            .argument("reason", "what they are told")
    };
    [
        Command::new("kick", Support, "Ends a player's session", kick)
            .argument("player", PLAYER)
            .argument("reason", "what they are told"),
        timed(Command::new("mute", Support, "Keeps a player from chat", move |hub, it| {
            to_player(hub, it, mute)
        })),
        Command::new("unmute", Support, "Ends a mute", move |hub, it| to_player(hub, it, unmute))
            .argument("player", PLAYER),
        Command::new("announce", Support, "Tells all who are online", announce).argument("text", TOLD),
        timed(Command::new("ban", Manager, "Keeps a player out", move |hub, it| to_player(hub, it, ban))),
        Command::new("unban", Manager, "Ends a ban", move |hub, it| to_player(hub, it, unban))
            .argument("player", PLAYER),
        Command::new("close_room", Manager, "Ends a match", close_room).argument("room", "its id"),
    ]
}

fn grant() -> Command {
    let grant = |tx: &mut Tx<'_>, player: &str, arguments: &Arguments| {
        let (item, amount, reason): (String, i64, String) =
            (arguments.get("item")?, arguments.get("amount")?, arguments.get("reason")?);
        tx.once(
            player,
            &format!("grant {}", arguments.get::<String>("request_id")?),
            format!("{amount} {item}").as_bytes(),
            |tx| {
                tx.grant(player, [(&item, amount)], &reason)?;
                Ok(format!("they now have {} of {item}", tx.holding(player, &item)?))
            },
        )
    };
    Command::new("grant", Manager, "Gives a player something, or takes it", move |hub, it| {
        to_player(hub, it, grant)
    })
    .argument("player", PLAYER)
    .argument("item", "such as coins")
    .argument("amount", "under 0 to take")
    .argument("reason", "what they are told")
    .argument("request_id", "any text; a repeat with the same gives nothing more")
}

fn decide() -> Command {
    let decide = async |hub: Hub, arguments: Arguments| {
        let (room, decision) = (
            arguments.get::<u64>("room")?,
            format!("{}: {}", arguments.operator(), arguments.get::<String>("decision")?),
        );
        check_text("the decision, with your name,", &decision, 1..=255)?;
        let sql = "UPDATE reports SET stage = 2, decision = ? WHERE room = ?";
        match Store::of(&hub)?.run("reports", move |tx| tx.execute(sql, (&decision, room))).await? {
            0 => Err(not_found("that match has no reports")),
            count => Ok(format!("decided {count} reports")),
        }
    };
    Command::new("decide_report", Support, "Closes the reports of a match", decide)
        .argument("room", "the match's id")
        .argument("decision", "for the record")
}

async fn set(
    hub: &Hub,
    words: &str,
    change: impl Fn(&mut Brakes) + Send + 'static,
) -> Result<String, Failure> {
    Store::of(hub)?.run("brakes", move |tx| Brakes::change(tx, &change)).await.map(|()| words.into())
}

fn message(arguments: &Arguments) -> Result<String, Failure> {
    let message: String = arguments.get("message")?;
    check_text("message", &message, 1..=1024).map(|()| message)
}

fn closed(arguments: &Arguments) -> Result<Closed, Failure> {
    let testers = arguments.optional::<String>("testers")?.unwrap_or_default();
    let testers =
        testers.split([',', ';', ' ']).filter(|tester| !tester.is_empty()).map(Into::into).collect();
    Ok(Closed { message: message(arguments)?, testers })
}

/// As the brakes name it.
fn route(hub: &Hub, arguments: &Arguments) -> Result<String, Failure> {
    let given: String = arguments.get("route")?;
    let is_http = given
        .split_once(' ')
        .zip(hub.kept::<Api>())
        .is_some_and(|((method, path), api)| api.has(method, path));
    let handlers = hub.handlers().into_iter().map(|(id, name)| (id.to_string(), name));
    match &Vec::from_iter(
        handlers.filter(|(id, name)| id.eq_ignore_ascii_case(&given) || name.eq_ignore_ascii_case(&given)),
    )[..]
    {
        [(id, _)] => Ok(id.clone()),
        [] if is_http => Ok(given
            .split_once(' ')
            .map_or(String::new(), |(method, path)| format!("{} {path}", method.to_uppercase()))),
        [] => Err(not_found(
            "a route is a message's name or id, or such as POST /v1/orders, as the API's description has it",
        )),
        _ => Err(malformed("several messages have that name; give the id")),
    }
}

fn brakes() -> [Command; 7] {
    let close_logins = async |hub: Hub, arguments: Arguments| {
        let closed = closed(&arguments)?;
        set(&hub, "logins are closed; those who are in stay", move |brakes| {
            brakes.logins = Some(closed.clone())
        })
        .await
    };
    let open_logins = async |hub: Hub, _| set(&hub, "logins are open", |brakes| brakes.logins = None).await;
    let close_queue = async |hub: Hub, arguments: Arguments| {
        let (mode, closed, modes) =
            (arguments.get::<String>("mode")?, closed(&arguments)?, matchmaking::modes(&hub));
        modes
            .contains(&mode)
            .then_some(())
            .ok_or_else(|| not_found(format_args!("there is no such mode; there are {modes:?}")))?;
        set(&hub, "the queue is closed", move |brakes| _ = brakes.queues.insert(mode.clone(), closed.clone()))
            .await
    };
    let open_queue = async |hub: Hub, arguments: Arguments| {
        let mode: String = arguments.get("mode")?;
        crate::brakes::current(&hub)
            .queues
            .get(&mode)
            .ok_or_else(|| not_found("no queue of that name is closed"))?;
        set(&hub, "the queue is open", move |brakes| _ = brakes.queues.remove(&mode)).await
    };
    let switch_off = async |hub: Hub, arguments: Arguments| {
        let (route, message) = (route(&hub, &arguments)?, message(&arguments)?);
        set(&hub, "the route is off", move |brakes| _ = brakes.routes.insert(route.clone(), message.clone()))
            .await
    };
    let switch_on = async |hub: Hub, arguments: Arguments| {
        let route = route(&hub, &arguments)?;
        set(&hub, "the route is on", move |brakes| _ = brakes.routes.remove(&route)).await
    };
    let least_version = async |hub: Hub, arguments: Arguments| {
        let least = Some(arguments.get::<u64>("version")?)
            .filter(|least| *least > 0)
            .map(|least| message(&arguments).map(|it| (least, it)));
        let least = least.transpose()?;
        set(&hub, "it holds from the next login", move |brakes| brakes.least_version.clone_from(&least)).await
    };
    let route = "a message's name or id, or such as POST /v1/orders";
    [
        Command::new("close_logins", Manager, "Lets nobody more log in", close_logins)
            .argument("message", TOLD)
            .argument("testers", TESTERS),
        Command::new("open_logins", Manager, "Lets all log in again", open_logins),
        Command::new("close_queue", Manager, "Ends and refuses the searches of a mode", close_queue)
            .argument("mode", "its name")
            .argument("message", TOLD)
            .argument("testers", TESTERS),
        Command::new("open_queue", Manager, "Opens it again", open_queue).argument("mode", "its name"),
        Command::new("switch_off", Manager, "Refuses one of the players' routes", switch_off)
            .argument("route", route)
            .argument("message", TOLD),
        Command::new("switch_on", Manager, "Serves it again", switch_on).argument("route", route),
        Command::new("least_version", Manager, "Refuses older clients", least_version)
            .argument("version", "of the game's protocol, or 0 for any")
            .argument("message", TOLD),
    ]
}

fn for_operators() -> [Command; 2] {
    let add = async |hub: Hub, arguments: Arguments| {
        let (name, email, grade) = (
            arguments.get::<String>("name")?,
            arguments.get::<String>("email")?,
            arguments.get::<String>("grade")?.parse()?,
        );
        let new = hub.work(move || Newcomer::new(&name, &email, grade)).await??;
        Store::of(&hub)?
            .run("audit", move |tx| new.store(tx).map(|()| format!("their password is {}", new.password)))
            .await
    };
    let dismiss = async |hub: Hub, arguments: Arguments| {
        let name: String = arguments.get("name")?;
        Store::of(&hub)?.run("audit", move |tx| remove(tx, &name).map(|()| "removed".into())).await
    };
    let add = Command::new("add_operator", Owner, "Adds an operator, and shows their password once", add)
        .with_secret_answer();
    [
        add.argument("name", "to log in with")
            .argument("email", "for their codes")
            .argument("grade", "observer, support, manager or owner"),
        Command::new("remove_operator", Owner, "Removes one, and ends their logins", dismiss)
            .argument("name", "theirs"),
    ]
}

pub(super) fn commands(hub: &Hub, store: &Store) -> Vec<Command> {
    let reload = async |hub: Hub, _| {
        tables::reload(&hub).await.map(|version| format!("the tables are at version {version}"))
    };
    let optional = [
        store.has("payments").then(grant),
        store.has("results").then(decide),
        tables::current(hub)
            .is_ok()
            .then(|| Command::new("reload_tables", Manager, "Loads the tables' folder now", reload)),
    ];
    for_players()
        .into_iter()
        .chain(optional.into_iter().flatten())
        .chain(brakes())
        .chain(hub.cluster().into_iter().flat_map(|_| super::nodes::commands()))
        .chain(for_operators())
        .collect()
}
