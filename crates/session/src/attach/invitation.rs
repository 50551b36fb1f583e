//! Asks one process after another to join. One that was started as dormant has its switch rung. Any other is made to load
//! the agent, which takes ptrace.

use crate::agent::{self, Agent};
use crate::entrance::{Entrance, door_in};
use anyhow::{Result, anyhow, bail, ensure};
use leakline_collector::switch::Switches;
use leakline_platform::attach::{self, Call, Door, Failure, Hindrance, Home, Injection};
use leakline_platform::control::has_ancestor;
use leakline_platform::shared_memory::SharedMemory;
use leakline_wire::attach::{ENTRY, Refusal};
use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The process has joined already, this session or another.
#[derive(Debug, thiserror::Error)]
#[error("another leakline is watching it")]
pub struct Watched;

/// Has an entrance ready for each user and container in a family of processes. Dropping it removes their doors.
pub struct Host {
    /// The process that the others descend from.
    root: u32,
    agent: Agent,
    pub memory: SharedMemory,
    /// By the folders of their [`Home`]s.
    entrances: BTreeMap<Option<PathBuf>, Entrance>,
}

/// What a process is to be told.
pub struct Invitation {
    pid: u32,
    agent: PathBuf,
    address: String,
    is_dormant: bool,
}

impl Host {
    pub fn new(root: u32, agent: Agent, memory: &SharedMemory) -> Result<Host> {
        attach::adopt_files_of(root).map_err(|error| in_words(attach::explain(root, &error)))?;
        Ok(Host { root, agent, memory: memory.try_clone()?, entrances: BTreeMap::new() })
    }

    pub fn invitation_for(&mut self, pid: u32) -> Result<Invitation> {
        let home = Home::of(pid, agent::FOLDER).map_err(|error| in_words(attach::explain(pid, &error)))?;
        let entrance = match self.entrances.entry(home.as_ref().map(|home| home.inner_path.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut entrance = match home {
                    Some(home) => Entrance::in_home(home, self.agent, &self.memory)?,
                    None => Entrance::own(self.agent, &self.memory)?,
                };
                entrance.serve(admitting_family_of(self.root))?;
                place.insert(entrance)
            }
        };
        // Forks share their switch, so the parent and the siblings of the process hear it too.
        let switches = Switches::of(pid);
        let is_dormant = !switches.is_empty();
        let address = if is_dormant { entrance.address_of_door(&self.memory) } else { entrance.address(&self.memory) };
        let is_answered = |door: &Path| Door::is_at(&attach::in_programs_files(door));
        let last_address = switches.last_address().filter(|last| *last != address);
        ensure!(!last_address.as_deref().and_then(door_in).is_some_and(is_answered), Watched);
        Ok(Invitation { pid, agent: entrance.agent.clone(), address, is_dormant })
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
    /// Gives the call that the process has been sent on, unless it is dormant.
    pub fn send(&self) -> Result<Option<Injection>> {
        if self.is_dormant {
            Switches::of(self.pid).ring(&self.address);
            return Ok(None);
        }
        let call = Call { library: &self.agent, function: ENTRY, argument: &self.address };
        attach::inject(self.pid, call).map(Some).map_err(in_words)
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

/// Fails if the call has.
pub fn check(injection: &Injection) -> Result<()> {
    match injection.failure() {
        None => Ok(()),
        Some(Failure::Returned(status)) if status == Refusal::Watched as i32 => bail!(Watched),
        Some(Failure::Returned(_)) => bail!("the agent could not start in it"),
        Some(Failure::NotLoaded(message)) => bail!("it could not load the agent ({message})"),
    }
}
