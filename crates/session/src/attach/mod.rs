//! A program that is running already. It gets an [`invitation`], and then so does its [`family`].

mod family;
mod invitation;

use crate::agent::Agent;
use crate::facts;
use crate::program::name_for;
use crate::subject::{Running, Subject};
use anyhow::{Context, Result, ensure};
use family::Family;
use invitation::Host;
use leakline_platform::attach::{Injection, check_offered};
use leakline_platform::own::Interruption;
use leakline_platform::process;
use leakline_platform::shared_memory::SharedMemory;
use leakline_recording::{Attachment, Exit, Run};
use std::io::Write;

/// The process that the user has named.
pub struct Process {
    pub(crate) pid: u32,
    command: Vec<String>,
}

impl Process {
    /// `id` is that of the process, or of one of its threads.
    pub fn find(id: u32) -> Result<Process> {
        check_offered().with_context(|| format!("can't attach to {id}"))?;
        let pid = process::process_of_thread(id).filter(|&pid| process::is_running(pid));
        let pid = pid.with_context(|| format!("can't attach to {id}: no such process is running"))?;
        ensure!(pid != std::process::id(), "can't attach to {id}: that is leakline itself");
        Ok(Process { pid, command: process::command(pid) })
    }

    fn attach(&self, agent: Agent, memory: &SharedMemory) -> Result<Attached> {
        let mut host = Host::new(self.pid, agent, memory)?;
        let (invitation, interruption) = (host.invitation_for(self.pid)?, Interruption::catch()?);
        let attached =
            Attached { pid: self.pid, injection: invitation.send()?, family: Family::new(host), interruption };
        // A dormant process joins at its next allocation, which may be long in coming.
        if attached.injection.is_none() {
            announce(self.pid);
        }
        attached.family.follow(self.pid)?;
        Ok(attached)
    }
}

impl Subject for Process {
    fn facts(&self) -> Run {
        let environment = process::environment(self.pid);
        let age_seconds = process::age(self.pid).unwrap_or_default().as_secs();
        let run = facts::of(self.command.clone(), |name| environment.get(name).cloned());
        Run { attached: Some(Attachment { pid: self.pid, age_seconds }), ..run }
    }

    fn name(&self) -> String {
        // A server may have written a title over its arguments.
        let name = name_for(&self.command);
        name.split([' ', ':']).next().filter(|word| !word.is_empty()).unwrap_or("run").into()
    }

    fn begin(&self, agent: Agent, memory: &SharedMemory) -> Result<Box<dyn Running>> {
        Ok(Box::new(self.attach(agent, memory).with_context(|| cannot_attach(self.pid))?))
    }
}

fn announce(pid: u32) {
    let _ = writeln!(std::io::stderr(), "leakline: watching {pid}. Ctrl-C gives the report, and leaves it running.");
}

fn cannot_attach(pid: u32) -> String {
    format!("can't attach to {pid}")
}

struct Attached {
    pid: u32,
    /// The call that the process was sent on, until its agent is ready.
    injection: Option<Injection>,
    family: Family,
    interruption: Interruption,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.family.close();
    }
}

/// How a process that is not leakline's child has ended can't be known.
pub(crate) fn exit_of(pid: u32) -> Exit {
    if process::is_running(pid) { Exit::Running } else { Exit::Unknown }
}

impl Running for Attached {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn exit(&mut self) -> Result<Exit> {
        self.injection.iter().try_for_each(invitation::check).with_context(|| cannot_attach(self.pid))?;
        Ok(exit_of(self.pid))
    }

    fn note_ready(&mut self) {
        if self.injection.take().is_some() {
            announce(self.pid);
        }
    }

    fn is_let_go(&self) -> bool {
        self.interruption.signal().is_some()
    }

    fn release(&mut self) -> Vec<String> {
        self.family.close()
    }
}
