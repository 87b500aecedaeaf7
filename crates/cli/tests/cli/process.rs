use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Command, Output, Stdio};

use serde_json::Value;

pub(crate) const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/chase.csv");

/// `words` is split at spaces, and then each `{}` becomes the next of `paths`.
pub(crate) fn command(words: &str, paths: &[&str]) -> Command {
    let (mut command, mut paths) = (Command::new(env!("CARGO_BIN_EXE_tickwire")), paths.iter());
    command
        .args(words.split_whitespace().map(|word| if word == "{}" { paths.next().unwrap() } else { word }));
    command
}

pub(crate) fn run(words: &str, paths: &[&str]) -> Output {
    command(words, paths).output().unwrap()
}

pub(crate) fn json(words: &str, paths: &[&str]) -> Value {
    let output = run(&format!("{words} --json"), paths);
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn failure(words: &str, paths: &[&str]) -> String {
    let output = run(words, paths);
    assert!(!output.status.success(), "{words}");
    String::from_utf8(output.stderr).unwrap()
}

/// A command that listens. It is killed when dropped.
pub(crate) struct Listener {
    pub(crate) child: Child,
    pub(crate) address: String,
    pub(crate) stderr: BufReader<ChildStderr>,
}

impl Listener {
    pub(crate) fn start(words: &str, paths: &[&str]) -> Self {
        Self::spawn(command(&format!("{words} --listen 127.0.0.1:0"), paths))
    }

    pub(crate) fn spawn(mut command: Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("listening on ").expect(&line).into();
        Self { child, address, stderr }
    }

    pub(crate) fn next_address(&mut self) -> String {
        self.says("listening on ")["listening on ".len()..].into()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap()), signal)
            .unwrap();
    }

    /// Ends it as Ctrl-C does, and returns its JSON.
    #[cfg(unix)]
    pub(crate) fn stop(mut self) -> Value {
        self.signal(nix::sys::signal::SIGINT);
        serde_json::from_reader(self.child.stdout.take().unwrap()).unwrap()
    }

    /// The next line of its log that has these words.
    pub(crate) fn says(&mut self, words: &str) -> String {
        (&mut self.stderr).lines().map(Result::unwrap).find(|line| line.contains(words)).expect(words)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
