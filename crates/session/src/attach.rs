//! A program that is running already, with the processes that descend from it.
//!
//! One that was started as dormant has its switch rung. Any other is made to load the agent, which takes ptrace.

use crate::agent::{self, Agent};
use crate::entrance::{Entrance, door_in};
use crate::facts;
use crate::program::name_for;
use crate::subject::{Running, Subject};
use anyhow::{Context, Result, anyhow, bail, ensure};
use leakline_collector::switch::Switches;
use leakline_platform::attach::{self, Call, Door, Failure, Hindrance, Home, Injection};
use leakline_platform::control::has_ancestor;
use leakline_platform::own::Interruption;
use leakline_platform::process;
use leakline_platform::shared_memory::SharedMemory;
use leakline_platform::threads;
use leakline_recording::{Attachment, Exit, Run};
use leakline_wire::attach::{ENTRY, Refusal};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, mpsc};

const WATCHED: &str = "another leakline is watching it";

/// The process that the user has named.
pub struct Process {
    pub(crate) pid: u32,
    command: Vec<String>,
}

impl Process {
    /// `id` is that of the process, or of one of its threads.
    pub fn find(id: u32) -> Result<Process> {
        let pid = process::process_of_thread(id).filter(|&pid| process::is_running(pid));
        let pid = pid.with_context(|| format!("can't attach to {id}: no such process is running"))?;
        ensure!(pid != std::process::id(), "can't attach to {id}: that is leakline itself");
        Ok(Process { pid, command: process::command(pid) })
    }

    fn attach(&self, agent: Agent, memory: &SharedMemory) -> Result<Attached> {
        let pid = self.pid;
        attach::adopt_files_of(pid).map_err(|error| in_words(attach::explain(pid, &error)))?;
        let mut entrances = Entrances { root: pid, agent, memory, by_folder: BTreeMap::new() };
        let first = entrances.invitation_for(pid)?;
        let descendants = process::descendants(pid).into_iter().filter(|&other| other != std::process::id());
        let others: Vec<_> = descendants.map(|other| (other, entrances.invitation_for(other))).collect();

        let interruption = Interruption::catch()?;
        let injection = first.send(pid)?;
        // The first process may fill its rings meanwhile, so the collector must not wait for the others.
        let (sender, outcomes) = mpsc::channel();
        threads::spawn(move || {
            for (other, invitation) in others {
                let _ = sender.send((other, invitation.and_then(|invitation| invitation.send(other))));
            }
        })?;
        Ok(Attached { pid, injection, outcomes, interruption, _entrances: entrances.by_folder })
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

fn cannot_attach(pid: u32) -> String {
    format!("can't attach to {pid}")
}

/// The entrances of all the processes, by the folders of their [`Home`]s.
struct Entrances<'a> {
    root: u32,
    agent: Agent,
    memory: &'a SharedMemory,
    by_folder: BTreeMap<Option<PathBuf>, Entrance>,
}

/// What a process is told, and how.
struct Invitation {
    agent: PathBuf,
    address: String,
    is_dormant: bool,
}

impl Entrances<'_> {
    fn invitation_for(&mut self, pid: u32) -> Result<Invitation> {
        let home = Home::of(pid, agent::FOLDER).map_err(|error| in_words(attach::explain(pid, &error)))?;
        let folder = home.as_ref().map(|home| home.inner_path.clone());
        if !self.by_folder.contains_key(&folder) {
            let mut entrance = match home {
                Some(home) => Entrance::in_home(home, self.agent, self.memory)?,
                None => Entrance::own(self.agent, self.memory)?,
            };
            entrance.serve(admitting_family_of(self.root))?;
            self.by_folder.insert(folder.clone(), entrance);
        }
        let (entrance, switches) = (&self.by_folder[&folder], Switches::of(pid));
        let is_answered =
            |address: String| door_in(&address).is_some_and(|door| Door::is_at(&attach::in_programs_files(door)));
        ensure!(!switches.last_address().is_some_and(is_answered), WATCHED);
        // Forks share their switch, so the parent and the siblings of the process hear it too.
        let is_dormant = !switches.is_empty();
        let address = if is_dormant { entrance.address_of_door(self.memory) } else { entrance.address(self.memory) };
        Ok(Invitation { agent: entrance.agent.clone(), address, is_dormant })
    }
}

/// A process that has been admitted stays one of the family when its parent ends.
fn admitting_family_of(root: u32) -> impl Fn(u32) -> bool {
    let admitted = Mutex::new(BTreeSet::from([root]));
    move |pid| {
        let mut admitted = admitted.lock().unwrap_or_else(PoisonError::into_inner);
        admitted.contains(&pid) || has_ancestor(pid, root) && admitted.insert(pid)
    }
}

impl Invitation {
    fn send(&self, pid: u32) -> Result<Option<Injection>> {
        if self.is_dormant {
            Switches::of(pid).ring(&self.address);
            return Ok(None);
        }
        let call = Call { library: &self.agent, function: ENTRY, argument: &self.address };
        attach::inject(pid, call).map(Some).map_err(in_words)
    }
}

fn in_words(hindrance: Hindrance) -> anyhow::Error {
    match hindrance {
        Hindrance::Ended => anyhow!("it has ended"),
        Hindrance::Unfit(why) => anyhow!(why),
        Hindrance::Forbidden(why) => {
            anyhow!("{why}. Or start the program with `leakline run --dormant`, and attaching needs no ptrace")
        }
    }
}

fn check(injection: &Injection) -> Result<()> {
    match injection.failure() {
        None => Ok(()),
        Some(Failure::Returned(status)) if status == Refusal::Watched as i32 => bail!(WATCHED),
        Some(Failure::Returned(_)) => bail!("the agent could not start in it"),
        Some(Failure::NotLoaded(message)) => bail!("it could not load the agent ({message})"),
    }
}

struct Attached {
    pid: u32,
    /// The call that the first process was sent on, until its agent is ready.
    injection: Option<Injection>,
    /// What came of inviting each of the others.
    outcomes: mpsc::Receiver<(u32, Result<Option<Injection>>)>,
    interruption: Interruption,
    _entrances: BTreeMap<Option<PathBuf>, Entrance>,
}

/// How a process that is not leakline's child has ended can't be known.
pub(crate) fn exit_of(pid: u32) -> Exit {
    if process::is_running(pid) { Exit::Running } else { Exit::Unknown }
}

impl Running for Attached {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn has_process(&self, _: u32) -> bool {
        false
    }

    fn exit(&mut self) -> Result<Exit> {
        self.injection.iter().try_for_each(check).with_context(|| cannot_attach(self.pid))?;
        Ok(exit_of(self.pid))
    }

    fn note_ready(&mut self) {
        self.injection = None;
        let _ = writeln!(
            std::io::stderr(),
            "leakline: watching {}. Ctrl-C gives the report, and leaves it running.",
            self.pid
        );
    }

    fn is_let_go(&self) -> bool {
        self.interruption.signal().is_some()
    }

    fn release(&mut self) -> Vec<String> {
        let mut unwatched = Vec::new();
        for (pid, outcome) in self.outcomes.try_iter() {
            // One that was forked after the first had joined has come by itself, and so refuses.
            let error = outcome.and_then(|injection| injection.iter().try_for_each(check)).err();
            let error = error.filter(|error| error.to_string() != WATCHED);
            if let Some((error, program)) = error.zip(process::executable(pid)) {
                unwatched.push(format!("{}, which could not be attached to: {error:#}", program.display()));
            }
        }
        unwatched
    }
}
