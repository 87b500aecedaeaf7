//! The echo for clients that do not embed the transport.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueEnum};
use tickwire::net::{Door, DoorEvent, DoorOptions, KcpFec, KcpOptions, KcpSeal, LineOptions};

use super::Tally;

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    /// nodelay 0, interval 40, resend 0, with a congestion window
    Normal,
    /// nodelay 0, interval 30, resend 2, with none
    Fast,
    /// nodelay 1, interval 10, resend 2, with none
    Turbo,
}

#[derive(Args)]
#[command(next_help_heading = "For kcp://")]
pub(super) struct Kcp {
    /// How soon it sends again
    #[arg(long, value_name = "PRESET", default_value = "turbo", ignore_case = true)]
    kcp_preset: Preset,
    /// Parity: off, kcp-go's DATA+PARITY such as 10+3, or auto, which follows the loss if the client is a door too
    #[arg(long, value_name = "FEC", default_value = "off")]
    kcp_fec: KcpFec,
    /// Stream mode, with each message behind its length in four bytes, high byte first
    #[arg(long)]
    kcp_stream: bool,
    /// kcp-go's cipher `none`, which is a CRC
    #[arg(long, conflicts_with = "kcp_key")]
    kcp_crc: bool,
    /// kcp-go's AES-GCM, under the 16 or 32 bytes that are in this file
    #[arg(long, value_name = "FILE")]
    kcp_key: Option<PathBuf>,
}

impl Kcp {
    pub(super) fn open(&self, addresses: &[String], lines: LineOptions) -> anyhow::Result<Door> {
        let (mut options, list) = (DoorOptions::default(), addresses.join(","));
        options.kcp = match self.kcp_preset {
            Preset::Normal => KcpOptions::normal(),
            Preset::Fast => KcpOptions::fast(),
            Preset::Turbo => KcpOptions::turbo(),
        };
        (options.lines, options.kcp.fec, options.kcp.stream) = (lines, self.kcp_fec, self.kcp_stream);
        if let Some(path) = &self.kcp_key {
            let mut key = Vec::new();
            let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut key));
            read.with_context(|| format!("cannot use the key file {path:?}"))?;
            options.kcp.seal = KcpSeal::AesGcm(key);
        } else if self.kcp_crc {
            options.kcp.seal = KcpSeal::Crc;
        }
        Door::open(&list, options).with_context(|| format!("cannot listen on {list:?}"))
    }
}

pub(super) fn answer(door: &mut Door, event: DoorEvent, tally: &mut Tally) {
    match event {
        DoorEvent::Opened { .. } => tally.clients += 1,
        DoorEvent::Message { line, data, .. } if door.send(line, &data).is_ok() => tally.echoed += 1,
        DoorEvent::Message { line, .. } => {
            // A gap would break the promise of order.
            tally.refused += 1;
            door.close(line);
        }
        _ => {}
    }
}
