//! Starts a program with a library preloaded.

use super::{executable, relay};
use crate::program::{Invocation, Termination};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

/// A program that leakline has started. Signals to leakline are passed on to it, so that leakline lives to report.
pub struct Started(Child);

fn command_for(&Invocation { path, command: words, library, variable: (name, value) }: &Invocation) -> Command {
    let mut preload = OsString::from(library);
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        preload.push(":");
        preload.push(others);
    }
    let mut command = Command::new(path);
    command.arg0(&words[0]).args(&words[1..]).env("LD_PRELOAD", preload).env(name, value);
    command
}

fn explained(error: io::Error, Invocation { path, .. }: &Invocation) -> io::Error {
    match error.kind() {
        io::ErrorKind::NotFound if path.exists() => io::Error::new(error.kind(), executable::why_not_found(path)),
        _ => error,
    }
}

/// Runs a program in leakline's place, with its process id. It returns only if that fails, as [`Started::start`] does.
pub fn become_program(invocation: &Invocation) -> io::Error {
    explained(relay::exec(command_for(invocation)), invocation)
}

impl Started {
    /// Starts a program. Only one can run at a time, since a signal is passed on to the latest.
    ///
    /// Call this before any other thread is started. With the first one glibc takes two signals for itself, and the
    /// program would inherit that.
    ///
    /// If the file is there and the error is [`io::ErrorKind::NotFound`] all the same, its text says what is missing.
    pub fn start(invocation: &Invocation) -> io::Result<Started> {
        relay::spawn(command_for(invocation)).map(Started).map_err(|error| explained(error, invocation))
    }

    /// The id of its process.
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// How it ended, or nothing if it has not. This does not wait.
    pub fn termination(&mut self) -> io::Result<Option<Termination>> {
        let Some(status) = self.0.try_wait()? else { return Ok(None) };
        Ok(status.code().map(Termination::Status).or(status.signal().map(Termination::Signal)))
    }

    /// Passes no more signals on. They are dropped from here on, since more of the one that ended the program may
    /// follow. Ctrl-\ still quits.
    pub fn stop_relaying(&mut self) {
        relay::stop();
    }
}
