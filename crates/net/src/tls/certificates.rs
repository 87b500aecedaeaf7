//! A server's certificate: self-made and renewed, or from files and reloaded.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::{TlsError, provider};
use crate::random::since_1970;

const DAY: Duration = Duration::from_hours(24);
/// How long a self-made one is shown. It is valid for some days more at each end, for clocks that are wrong, and
/// browsers accept none that is valid for over 14.
const TERM: Duration = DAY.saturating_mul(6);
const MARGIN: Duration = DAY.saturating_mul(3);
const RELOAD: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct State {
    /// The one that is shown, and for self-made ones the next.
    keys: Vec<Arc<CertifiedKey>>,
    /// When its term began, or the files were read.
    since: Duration,
    error: Option<TlsError>,
}

#[derive(Debug, Default)]
pub(super) struct Certificates {
    /// The chain and the key.
    files: Option<[PathBuf; 2]>,
    state: Mutex<State>,
}

fn make(term_start: Duration) -> Arc<CertifiedKey> {
    let make = || {
        let (mut params, key) =
            (rcgen::CertificateParams::new(["localhost".into()])?, rcgen::KeyPair::generate()?);
        params.not_before = rcgen::date_time_ymd(1970, 1, 1) + term_start - MARGIN;
        params.not_after = params.not_before + MARGIN + TERM + MARGIN;
        let (chain, key) =
            (vec![params.self_signed(&key)?.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        Ok::<_, Box<dyn std::error::Error>>(CertifiedKey::from_der(chain, key, &provider())?)
    };
    make().expect("ring makes P-256 keys").into()
}

fn load([chain, key]: &[PathBuf; 2]) -> Result<Arc<CertifiedKey>, TlsError> {
    let blame = |path: &Path, cause: &dyn Display| TlsError { path: path.into(), cause: cause.to_string() };
    let unread = |path, wanted: &str, error| match error {
        pem::Error::NoItemsFound => blame(path, &format!("it holds no {wanted} in PEM")),
        error => blame(path, &error),
    };
    let read = |path| std::fs::read_to_string(path).map_err(|error| blame(path, &error));
    let [chain_text, key_text] = [read(chain)?, read(key)?].map(|text| text.replace('\u{feff}', ""));
    let certificates = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(chain_text.as_bytes()))
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unread(chain, "certificate", error))?;
    let secret = PrivateKeyDer::from_pem_slice(key_text.as_bytes())
        .map_err(|error| unread(key, "unencrypted key", error))?;
    CertifiedKey::from_der(certificates, secret, &provider()).map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            blame(key, &format!("it is not the key of the first certificate in {chain:?}"))
        }
        rustls::Error::InvalidCertificate(_) => blame(chain, &error),
        error => blame(key, &error),
    })
}

impl Certificates {
    pub(super) fn from_files(files: [PathBuf; 2]) -> Result<Self, TlsError> {
        let state = State { keys: vec![load(&files)?], since: since_1970(), error: None };
        Ok(Self { files: Some(files), state: state.into() })
    }

    /// Those of this time since 1970, and what is wrong with the files.
    pub(super) fn at(&self, now: Duration) -> (Vec<Arc<CertifiedKey>>, Option<TlsError>) {
        let mut state = self.state.lock().expect("nothing panics with it");
        let State { keys, since, error } = &mut *state;
        match &self.files {
            Some(_) if now.abs_diff(*since) < RELOAD => {}
            Some(files) => (*since, *error) = (now, load(files).map(|key| *keys = vec![key]).err()),
            None if keys.is_empty() || now >= *since + 2 * TERM || now + MARGIN < *since => {
                (*keys, *since) = (vec![make(now), make(now + TERM)], now);
            }
            None if now >= *since + TERM => {
                *since += TERM;
                *keys = vec![keys[1].clone(), make(*since + TERM)];
            }
            None => {}
        }
        (keys.clone(), error.clone())
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.at(since_1970()).0.into_iter().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it holds this date as X.509 writes one.
    fn has_date(key: &CertifiedKey, date: &str) -> bool {
        key.cert[0].windows(13).any(|bytes| bytes == format!("{date}000000Z").as_bytes())
    }

    #[test]
    fn a_self_made_certificate_gives_way_to_the_one_that_was_announced() {
        let certificates = Certificates::default();
        // Days from 2030-01-01.
        let on = |day: u32| certificates.at(DAY * (21_915 + day)).0;
        let first = on(10);
        assert!(has_date(&first[0], "300108") && has_date(&first[0], "300120"));
        assert_eq!(on(15)[0].cert, first[0].cert);
        let second = on(17);
        assert_eq!(second[0].cert, first[1].cert);
        assert!(has_date(&second[0], "300114") && has_date(&second[1], "300201"));
        // After a long quiet, and after the clock is set back.
        assert!(has_date(&on(40)[0], "300207") && has_date(&on(3)[0], "300101"));
    }
}
