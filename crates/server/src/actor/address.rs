//! How a request reaches an actor, at this node or another.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use tickwire_client::{Answer, CallError, Code, Failure, Request};
use tickwire_cluster::{Role, decode, encode};
use tickwire_wire::{Version, Wire};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{Actor, Handles, Letter, letter, live};
use crate::cluster::{Order, Tenure, elsewhere, name_for};
use crate::dialect::malformed;
use crate::router::panicked;
use crate::{App, Hub};

const MAX_MAIL: usize = 1024;
const MAX_ACTORS: usize = 1 << 20;
const MAX_NAME_LEN: usize = 128;

/// An actor's name, the version that the request is in, the request, and whether it is to be answered.
type Asking = (String, Version, Bytes, bool);
/// Whether it is an error, and its bytes.
type Answered = (bool, Bytes);

/// The way to an actor, which need not be running.
pub struct Address<A> {
    hub: Hub,
    name: Arc<str>,
    actor: PhantomData<fn() -> A>,
}

/// Without its modules, which another version of the game may have renamed.
fn short_name<A>() -> &'static str {
    type_name::<A>().rsplit("::").next().unwrap_or_default()
}

fn errand_for<A, R: Request>() -> String {
    format!("actor {} {}", short_name::<A>(), R::ROUTE)
}

fn written(value: &impl Wire, version: Version) -> Result<Bytes, Failure> {
    let mut bytes = Vec::new();
    value.encode(version, &mut bytes)?;
    Ok(bytes.into())
}

impl App {
    /// Declares that an actor takes a request, so that any node of a cluster can pass it on.
    pub fn actor<A: Handles<R>, R: Request>(self) -> Self {
        let serve = |hub: Hub, body: Bytes| async move {
            let (name, version, request, is_call): Asking = decode(&body)?;
            let (address, request) =
                (hub.actor::<A>(&name), R::decode(version, &request).map_err(malformed)?);
            let cluster = hub.membership().filter(|_| !hub.gives_way()).ok_or_else(elsewhere)?;
            let (tenure, (reply, answer)) =
                (cluster.hold(&address.claim()).await?.tenure, oneshot::channel());
            address.send(letter(request, is_call.then_some(reply)), Some(tenure))?;
            let answered: Answered = match is_call.then_some(answer) {
                None => Answered::default(),
                Some(answer) => match timeout(hub.patience(), answer)
                    .await
                    .map_err(|_| address.late::<R>())?
                    .map_err(panicked)?
                {
                    Ok(response) => (false, written(&response, version)?),
                    Err(error) => (true, written(&error, version)?),
                },
            };
            encode(&answered)
        };
        self.add_errand(errand_for::<A, R>(), Box::new(move |hub, body| serve(hub, body).boxed()))
    }
}

impl Hub {
    /// The actor of this type and name, of up to 128 bytes.
    pub fn actor<A: Actor>(&self, name: &str) -> Address<A> {
        Address { hub: self.clone(), name: name.into(), actor: PhantomData }
    }
}

impl<A: Actor> Address<A> {
    /// Asks it, and waits up to half of a handler's [deadline](crate::Settings::deadline_seconds). With 1,024 waiting it is refused as busy.
    pub async fn call<R: Request>(&self, request: R) -> Answer<R>
    where
        A: Handles<R>,
    {
        let Some((version, order)) = self.order(&request, true)? else {
            let (reply, answer) = oneshot::channel();
            self.send(letter(request, Some(reply)), None)?;
            return timeout(self.hub.patience(), answer)
                .await
                .map_err(|_| self.late::<R>())?
                .map_err(panicked)?;
        };
        match decode::<Answered>(&self.pass_on(order).await?)? {
            (false, response) => Ok(Wire::decode(version, &response).map_err(malformed)?),
            (true, error) => Err(CallError::decode(version, &error).map_err(malformed)?),
        }
    }

    /// The same without waiting or an answer, as from a room. Those of one node keep their order.
    pub fn tell<R: Request>(&self, request: R) -> Result<(), Failure>
    where
        A: Handles<R>,
    {
        let Some((_, order)) = self.order(&request, false)? else {
            return self.send(letter(request, None), None);
        };
        let address = self.clone();
        let job = async move {
            _ = address.pass_on(order).await.inspect_err(|_| address.hub.count("dropped", "for_actor", 1))
        };
        self.hub.line_up(self.claim(), job.boxed())
    }

    fn claim(&self) -> String {
        name_for("actor", format!("{} {}", short_name::<A>(), self.name))
    }

    fn late<R: Request>(&self) -> Failure {
        Failure::new(
            Code::DEADLINE,
            format!("{self:?} did not answer {} in {:?}", R::NAME, self.hub.patience()),
        )
    }

    /// `None` if there is no cluster. It is in the newest version that all game nodes have.
    fn order<R: Request>(&self, request: &R, is_call: bool) -> Result<Option<(Version, Order)>, Failure> {
        let errand = errand_for::<A, R>();
        if self.name.len() > MAX_NAME_LEN {
            return Err(malformed("an actor's name is over 128 bytes"));
        } else if !self.hub.0.app.errands.contains_key(&errand) {
            return Err(Failure::new(
                Code::INTERNAL,
                format!("the server lacks App::actor::<{}, {}>()", short_name::<A>(), R::NAME),
            ));
        }
        let Some(nodes) = self.hub.membership().map(|cluster| cluster.lease.nodes()) else { return Ok(None) };
        let newest =
            nodes.iter().filter(|node| node.roles.contains(&Role::Game)).map(|node| node.reach.protocol[1]);
        let version =
            newest.fold(*self.hub.0.app.protocol.versions().end(), Version::min).max(*R::VERSIONS.start());
        let asking: Asking = (self.name.to_string(), version, written(request, version)?, is_call);
        Ok(Some((version, Order { errand, whom: None, body: encode(&asking)? })))
    }

    async fn pass_on(&self, order: Order) -> Result<Bytes, Failure> {
        self.hub.ask_holder(&self.claim(), order, self.hub.patience(), || self.hub.volunteer()).await
    }

    fn send(&self, letter: Letter<A>, tenure: Option<Arc<Tenure>>) -> Result<(), Failure> {
        let (key, inboxes) = ((TypeId::of::<A>(), self.name.clone()), &mut self.hub.0.actors.lock().inboxes);
        if inboxes.len() >= MAX_ACTORS && !inboxes.contains_key(&key) {
            return Err(Failure::new(Code::FULL, "the server has all the actors that it takes"));
        }
        let inbox = inboxes.entry(key).or_insert_with(|| {
            let (inbox, mail) = mpsc::channel(MAX_MAIL);
            self.hub.spawn_chore(live::<A>(self.hub.clone(), self.name.clone(), mail, tenure));
            Box::new(inbox)
        });
        let inbox: &mpsc::Sender<Option<Letter<A>>> =
            (&**inbox as &dyn Any).downcast_ref().expect("the key has its type");
        inbox
            .try_send(Some(letter))
            .map_err(|_| Failure::new(Code::BUSY, format!("{self:?} has 1,024 requests waiting")))
    }
}

impl<A> Clone for Address<A> {
    fn clone(&self) -> Self {
        Self { hub: self.hub.clone(), name: self.name.clone(), actor: PhantomData }
    }
}

impl<A> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", short_name::<A>(), self.name)
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use super::*;
    use crate::ActorContext;
    use crate::testing::TestServer;

    struct Idler;

    impl Actor for Idler {
        async fn start(_: &mut ActorContext<Self>) -> Result<Self, Failure> {
            Ok(Self)
        }
    }

    #[test]
    fn a_server_has_only_so_many_actors() {
        let test = TestServer::new(App::new(), 1);
        // These stand for actors of another type, and have no tasks.
        let (inbox, _mail) = mpsc::channel::<Option<Letter<Idler>>>(1);
        for number in 0..1_048_575 {
            let key = (TypeId::of::<()>(), number.to_string().into());
            test.hub().0.actors.lock().inboxes.insert(key, Box::new(inbox.clone()));
        }
        let refusal = |name| {
            let nothing: Letter<Idler> = Box::new(|_, _| Box::pin(async {}));
            test.hub().actor::<Idler>(name).send(nothing, None).err().map(|why| why.code)
        };
        assert_eq!(["a", "b", "a"].map(refusal), [None, Some(Code::FULL), None]);
    }
}
