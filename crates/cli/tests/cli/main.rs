//! The command as a user runs it, on loopback.

mod carriers;
#[cfg(unix)]
mod cluster;
mod demo;
mod formats;
mod kcp;
mod lab;
mod measure;
mod new;
mod paths;
mod ping;
mod process;
mod proxy;
mod schema;
mod serve;
mod services;
mod stream;
mod token;
