//! `leakline doctor`: what is on this machine, and whether leakline can work here.

use crate::{AGENT, failure, internal};
use anyhow::{Context, Result, ensure};
use leakline_platform::program::{Invocation, Started, Termination};
use leakline_recording::{Api, Exit};
use leakline_report::{bytes, printable};
use std::env;
use std::io::{Write, stdout};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::slice::from_raw_parts;
use std::time::Duration;

/// Tells the doctor's child which API to list.
const API_VARIABLE: &str = "LEAKLINE_LIST_API";

fn row(label: &str, text: &str) {
    // A reader that has left early is no reason to fail.
    let _ = writeln!(stdout(), "{label:16}{}", printable(text));
}

pub fn doctor() -> Result<i32> {
    row("leakline", env!("CARGO_PKG_VERSION"));
    let agent = try_agent();
    match &agent {
        Ok(path) => row("Agent", &format!("loads, from {}", path.display())),
        Err(error) => row("Agent", &format!("does not load: {error:#}")),
    }
    let Ok(agent) = agent else { return Ok(failure::OWN) };
    for &api in Api::ALL.iter().filter(|api| api.kinds().next().is_some()) {
        match list_in_child(api, &agent)? {
            Termination::Status(0) => {}
            Termination::Status(status) => {
                row(api.title(), &format!("listing its devices failed with status {status}"))
            }
            Termination::Signal(signal) => {
                row(api.title(), &format!("listing its devices was ended by signal {signal}"))
            }
        }
    }
    Ok(0)
}

/// Each API gets a process of its own, since a broken driver can crash.
fn list_in_child(api: Api, agent: &Path) -> Result<Termination> {
    let path = env::current_exe()?;
    let command = [path.clone().into(), "internal".into(), "list-devices".into()];
    let variable = (API_VARIABLE, api.name());
    let mut child = Started::start(&Invocation { path: &path, command: &command, library: agent, variable })?;
    loop {
        match child.termination()? {
            Some(termination) => return Ok(termination),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn try_agent() -> Result<PathBuf> {
    let recording = internal::record("nothing")?;
    ensure!(recording.run.exit == Exit::Status(0), "a program with the agent in it failed");
    let saw_heap = recording.processes.iter().any(|process| !process.sites.is_empty());
    let need = if cfg!(windows) {
        "leave from the software that guards this machine"
    } else {
        "/proc, and an LD_PRELOAD that takes effect"
    };
    ensure!(saw_heap, "it reported nothing; it needs {need}");
    AGENT.install()
}

/// Prints what the agent finds of one API.
pub fn list_devices() -> Result<()> {
    type Show = extern "C" fn(*const u8, usize, *const u8, usize, u64);
    extern "C" fn show(label: *const u8, label_length: usize, text: *const u8, text_length: usize, size: u64) {
        // SAFETY: the agent passes two texts, each with its length.
        let parts = unsafe { [from_raw_parts(label, label_length), from_raw_parts(text, text_length)] };
        let [label, text] = parts.map(String::from_utf8_lossy);
        row(&label, &if size > 0 { format!("{text}, {}", bytes(size as f64)) } else { text.into() });
    }
    let wanted = env::var(API_VARIABLE)?;
    let api = Api::ALL.iter().find(|api| api.name() == wanted).context("no such API")?;
    // SAFETY: the agent was loaded as this process started, and is never unloaded. The function has this type in the
    // agent that is built into this program.
    unsafe {
        let agent = ManuallyDrop::new(libloading::Library::new(AGENT.install()?)?);
        agent.get::<extern "C" fn(u8, Show)>(b"leakline_survey")?(*api as u8, show);
    }
    Ok(())
}
