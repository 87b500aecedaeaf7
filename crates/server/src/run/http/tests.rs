//! One connection, in memory and on virtual time.

use std::net::Ipv4Addr;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use super::*;
use crate::limits::{ms, on_virtual_time};

const REQUEST: &str = "GET / HTTP/1.1\r\n\r\n";

fn connect() -> DuplexStream {
    let (near, far) = duplex(1024);
    tokio::spawn(converse(far, Ipv4Addr::LOCALHOST.into(), Router::new().route("/", get(async || ()))));
    near
}

/// The answer's status, unless the connection is closed with none.
async fn send(stream: &mut DuplexStream, text: &str) -> Option<u16> {
    _ = stream.write_all(text.as_bytes()).await;
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") {
        answer.push(stream.read_u8().await.ok()?);
    }
    str::from_utf8(&answer[9..12]).ok()?.parse().ok()
}

#[test]
fn a_requests_head_has_ten_seconds() {
    on_virtual_time(async {
        for (wait, status) in [(9990, Some(200)), (10_010, None)] {
            let (mut stream, (first, rest)) = (connect(), REQUEST.split_at(5));
            stream.write_all(first.as_bytes()).await.unwrap();
            sleep(ms(wait)).await;
            assert_eq!(send(&mut stream, rest).await, status);
        }
    });
}

#[test]
fn a_requests_head_is_only_so_long() {
    on_virtual_time(async {
        for (len, status) in [(32 << 10, 200), ((32 << 10) + 1, 431)] {
            let head = format!("GET / HTTP/1.1\r\na: {}\r\n\r\n", "x".repeat(len - 23));
            assert_eq!((head.len(), send(&mut connect(), &head).await), (len, Some(status)));
        }
    });
}

#[test]
fn a_connection_takes_requests_for_five_minutes() {
    on_virtual_time(async {
        let mut stream = connect();
        for wait in [5000; 59].into_iter().chain([4900]) {
            sleep(ms(wait)).await;
            assert_eq!(send(&mut stream, REQUEST).await, Some(200));
        }
        sleep(ms(200)).await;
        assert_eq!(send(&mut stream, REQUEST).await, None);
    });
}
