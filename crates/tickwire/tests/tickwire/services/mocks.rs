//! Other services, on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair};

use super::*;

#[derive(Clone, Debug)]
pub(super) struct Heard {
    /// The method, the path and the query.
    pub(super) line: String,
    pub(super) bearer: String,
    pub(super) body: String,
}

impl Heard {
    pub(super) fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }
}

type Answers = BTreeMap<String, (u16, Value)>;

/// It answers a request by the longest line that it begins with, and else with 404.
pub(super) struct Web {
    pub(super) url: String,
    state: Arc<Mutex<(Answers, Vec<Heard>)>>,
}

impl Web {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = web.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                let head = Vec::from_iter(
                    (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
                );
                let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or("");
                let body = std::io::read_to_string(
                    (&mut stream).take(header("content-length: ").parse().unwrap_or(0)),
                )
                .unwrap();
                let line = head[0].trim_end_matches(" HTTP/1.1").to_owned();
                let (answers, heard) = &mut *state.lock().unwrap();
                let (status, answer) = answers
                    .iter()
                    .rfind(|(start, _)| line.starts_with(*start))
                    .map_or((404, json!({})), |it| it.1.clone());
                heard.push(Heard { line, bearer: header("authorization: Bearer ").into(), body });
                let answer = if answer.is_null() { String::new() } else { answer.to_string() };
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}",
                    answer.len()
                )
                .unwrap();
            }
        });
        web
    }

    pub(super) fn answer(&self, line: &str, status: u16, body: Value) {
        self.state.lock().unwrap().0.insert(line.into(), (status, body));
    }

    /// Takes the requests that have these words.
    pub(super) fn heard(&self, words: &str) -> Vec<Heard> {
        self.state.lock().unwrap().1.extract_if(.., |heard| heard.line.contains(words)).collect()
    }
}

/// Returns its address, and each conversation that it has had.
pub(super) fn smtp() -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, letters) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let result = (format!("smtp://{}", listener.local_addr().unwrap()), letters.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut all, mut is_data) = (stream.unwrap(), String::new(), false);
            stream.write_all(b"220 here\r\n").unwrap();
            for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                all += &format!("{line}\n");
                is_data = line == "DATA" || is_data && line != ".";
                (line == ".").then(|| letters.lock().unwrap().push(all.clone()));
                _ = stream.write_all(if line == "DATA" {
                    b"354 go on\r\n"
                } else if is_data {
                    b""
                } else {
                    b"250 ok\r\n"
                });
            }
        }
    });
    result
}

/// A key of P-256.
pub(super) struct Signer {
    pkcs8: Vec<u8>,
    pub(super) jwk: Value,
}

impl Signer {
    pub(super) fn new(id: &str) -> Self {
        let random = ring::rand::SystemRandom::new();
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap().as_ref().to_vec();
        let point = EcdsaKeyPair::from_pkcs8(&P256, &pkcs8, &random).unwrap().public_key().as_ref().to_vec();
        let [x, y] = [&point[1..33], &point[33..]].map(|part| URL_SAFE_NO_PAD.encode(part));
        Self { pkcs8, jwk: json!({ "kty": "EC", "crv": "P-256", "kid": id, "x": x, "y": y }) }
    }

    pub(super) fn pem(&self) -> String {
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", STANDARD.encode(&self.pkcs8))
    }

    pub(super) fn sign(&self, claims: &Value) -> String {
        let header = jsonwebtoken::Header {
            kid: Some(text(&self.jwk["kid"]).into()),
            ..jsonwebtoken::Header::new(jsonwebtoken::Algorithm::ES256)
        };
        jsonwebtoken::encode(&header, claims, &jsonwebtoken::EncodingKey::from_ec_der(&self.pkcs8)).unwrap()
    }
}

/// The claims of a token, which this key must have signed.
pub(super) fn verified(token: &str, key: &jsonwebtoken::DecodingKey) -> Value {
    let mut rules = jsonwebtoken::Validation::new(jsonwebtoken::decode_header(token).unwrap().alg);
    (rules.validate_exp, rules.validate_aud) = (false, false);
    jsonwebtoken::decode(token, key, &rules).unwrap().claims
}
