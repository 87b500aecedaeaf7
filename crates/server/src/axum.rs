//! Routes of your own on either side of HTTP, with axum 0.8.

use std::net::IpAddr;

use ::axum::Router;

use crate::{App, Hub, Role};

/// Where a request comes from, behind any trusted proxies. Each request has it among its extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientAddress(pub IpAddr);

/// Lets an [`App`] take routes. It is not for other crates to implement.
pub trait Routes {
    /// Adds routes to the players' side. `routes` is called once every module has started.
    fn http(self, routes: impl Fn(&Hub) -> Router + Send + Sync + 'static) -> Self;

    /// The same on the operators' side.
    fn admin_http(self, routes: impl Fn(&Hub) -> Router + Send + Sync + 'static) -> Self;
}

impl Routes for App {
    fn http(mut self, routes: impl Fn(&Hub) -> Router + Send + Sync + 'static) -> Self {
        self.hooks.routes.push(Box::new(routes));
        self
    }

    fn admin_http(mut self, routes: impl Fn(&Hub) -> Router + Send + Sync + 'static) -> Self {
        self.hooks.admin_routes.push(Box::new(routes));
        self
    }
}

impl Hub {
    pub(crate) fn routes(&self, for_admins: bool) -> Router {
        let (hooks, role) = (&self.0.app.hooks, if for_admins { Role::Admin } else { Role::Login });
        let all = if for_admins { &hooks.admin_routes } else { &hooks.routes };
        all.iter()
            .filter(|_| self.settings().roles.contains(&role))
            .fold(Router::new(), |all, routes| all.merge(routes(self)))
    }
}
