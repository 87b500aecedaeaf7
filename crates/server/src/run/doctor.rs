//! What the system has really granted.

use std::{fmt, fs};

use socket2::{Domain, Socket, Type};
use tickwire_net::{LineOptions, Options};

use crate::{App, Settings, StartError};

/// Beside one for each client of a stream.
const SPARE_DESCRIPTORS: u64 = 1024;

/// One limit of the system, beside what a server asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// Of what.
    pub name: &'static str,
    /// What the server asks for.
    pub wanted: u64,
    /// What it gets.
    pub granted: u64,
    /// The setting to change, if that is less.
    pub remedy: Option<String>,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, wanted, granted, remedy } = self;
        match remedy {
            Some(remedy) => write!(
                f,
                "{name}: the system grants {granted}, and the settings ask for {wanted}; to raise it: {remedy}"
            ),
            None => write!(f, "{name}: {granted}, which is enough"),
        }
    }
}

pub(super) fn descriptors_wanted(settings: &Settings) -> u64 {
    let is_stream = |address: &String| {
        ["tcp:", "ws:", "wss:"].iter().any(|prefix| address.to_lowercase().starts_with(prefix))
    };
    let has_streams = settings.listen.iter().chain(&settings.door).any(is_stream);
    SPARE_DESCRIPTORS
        + if has_streams { u64::from(settings.max_players) + u64::from(settings.max_queue) } else { 0 }
}

impl App {
    /// Checks settings as a start would, short of listening, making keys and opening the database. Then it asks the system for what that
    /// server would, and reads back what it gives.
    pub fn doctor(&self, settings: &Settings) -> Result<Vec<Check>, StartError> {
        settings.check().map_err(super::unworkable).and_then(|()| settings.lines())?;
        self.hooks.check(settings)?;
        grants(settings)
    }
}

pub(super) fn grants(settings: &Settings) -> Result<Vec<Check>, StartError> {
    let check = |name, wanted, granted, remedy: String| Check {
        name,
        wanted,
        granted,
        remedy: (granted < wanted).then_some(remedy),
    };
    let wanted = descriptors_wanted(settings);
    let remedy = format!(
        "ulimit -n {wanted}, or LimitNOFILE={wanted} in a systemd unit; or lower max_players and max_queue"
    );
    let mut checks = vec![check("descriptors", wanted, rlimit::increase_nofile_limit(wanted)?, remedy)];

    let (socket, wanted) = (Socket::new(Domain::IPV4, Type::DGRAM, None)?, Options::default().socket_buffer);
    // Some systems refuse what Linux cuts short.
    _ = [socket.set_recv_buffer_size(wanted), socket.set_send_buffer_size(wanted)];
    let buffers = [
        ("receive buffer", "rmem_max", socket.recv_buffer_size()?),
        ("send buffer", "wmem_max", socket.send_buffer_size()?),
    ];
    for (name, key, size) in buffers {
        // Linux reports twice what it has granted.
        let granted = size >> u32::from(cfg!(target_os = "linux"));
        checks.push(check(name, wanted as u64, granted as u64, format!("sysctl -w net.core.{key}={wanted}")));
    }
    if let Some(granted) =
        fs::read_to_string("/proc/sys/net/core/somaxconn").ok().and_then(|text| text.trim().parse().ok())
    {
        let wanted = LineOptions::BACKLOG.into();
        checks.push(check(
            "listen backlog",
            wanted,
            granted,
            format!("sysctl -w net.core.somaxconn={wanted}"),
        ));
    }
    Ok(checks)
}

/// The datagrams that Linux has dropped at the UDP sockets of these ports, for want of buffer.
pub(super) fn kernel_drops(ports: &[u16]) -> Option<u64> {
    let tables =
        fs::read_to_string("/proc/net/udp").ok()? + &fs::read_to_string("/proc/net/udp6").unwrap_or_default();
    let drops = |line: &str| {
        let mut columns = line.split_whitespace();
        let port = u16::from_str_radix(columns.nth(1)?.split_once(':')?.1, 16).ok()?;
        columns.last()?.parse::<u64>().ok().filter(|_| ports.contains(&port))
    };
    Some(tables.lines().filter_map(drops).sum())
}
