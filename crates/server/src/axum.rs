//! Routes of your own on the players' side of HTTP, with axum 0.8.

use std::net::IpAddr;

use ::axum::Router;

use crate::{App, Hub};

/// Where a request comes from, behind any trusted proxies. Each request has it among its extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientAddress(pub IpAddr);

impl App {
    /// Adds routes. `routes` is called once every module has started.
    pub fn http(mut self, routes: impl Fn(&Hub) -> Router + Send + Sync + 'static) -> Self {
        self.hooks.routes.push(Box::new(routes));
        self
    }
}

impl Hub {
    pub(crate) fn routes(&self) -> Router {
        self.0.app.hooks.routes.iter().fold(Router::new(), |all, routes| all.merge(routes(self)))
    }
}
