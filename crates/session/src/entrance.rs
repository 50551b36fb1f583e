//! What a process needs in order to be watched: the agent's library, and an address for the collector's memory.

use crate::agent::{self, Agent};
use anyhow::{Context, Result};
use leakline_platform::attach::{Door, DoorFile, Home};
use leakline_platform::files::{cache_folders, make_private_folder};
use leakline_platform::shared_memory::SharedMemory;
use leakline_platform::threads;
use std::io;
use std::path::{Path, PathBuf};

/// Stands in an address for the path of the memory, where all processes are to come through the door.
const NO_PATH: &str = "-";

/// The way in for the processes of one user that have the same files. The paths are those that they know.
pub struct Entrance {
    pub agent: PathBuf,
    /// The door, until it is served.
    door: Option<Door>,
    door_path: Option<PathBuf>,
    /// It is removed through its home, so it comes first.
    _door_file: Option<DoorFile>,
    _home: Option<Home>,
}

impl Entrance {
    /// For processes that have leakline's own user and files. Nearly all of those can do without the door.
    pub fn own(agent: Agent, memory: &SharedMemory) -> Result<Entrance> {
        let agent = agent.install()?;
        let open_in = |folder: PathBuf| {
            let path = make_private_folder(&folder).ok()?.join(memory.name());
            Some((open_door(path.parent()?, memory).ok()?, path))
        };
        let (opened, door_path) = cache_folders(agent::FOLDER).into_iter().find_map(open_in).unzip();
        let (door, _door_file) = opened.unzip();
        Ok(Entrance { agent, door, door_path, _door_file, _home: None })
    }

    pub fn in_home(home: Home, agent: Agent, memory: &SharedMemory) -> Result<Entrance> {
        let fill = |folder: &Path| anyhow::Ok((agent.write_into(folder)?, open_door(folder, memory)?));
        let place = home.inner_path.clone();
        let (name, (door, file)) = home.work_in(fill).with_context(|| format!("can't write to {}", place.display()))?;
        let (agent, door_path) = (place.join(name), Some(place.join(memory.name())));
        Ok(Entrance { agent, door: Some(door), door_path, _door_file: Some(file), _home: Some(home) })
    }

    /// The value of [`leakline_wire::session::VARIABLE`].
    pub fn address(&self, memory: &SharedMemory) -> String {
        self.with_door(memory.address())
    }

    /// The same for processes that must all be admitted at the door.
    pub fn address_of_door(&self, memory: &SharedMemory) -> String {
        self.with_door(format!("{NO_PATH} {}", memory.name()))
    }

    fn with_door(&self, start: String) -> String {
        match self.door_path.as_ref().and_then(|path| path.to_str()) {
            Some(path) => format!("{start} {path}"),
            None => start,
        }
    }

    /// Starts the thread that answers at the door.
    pub fn serve(&mut self, admits: impl Fn(u32) -> bool + Send + 'static) -> io::Result<()> {
        self.door.take().map_or(Ok(()), |door| threads::spawn(move || door.serve(admits)))
    }
}

/// The path of the door in an address.
pub fn door_in(address: &str) -> Option<&Path> {
    address.splitn(3, ' ').nth(2).map(Path::new)
}

/// A leakline that is killed leaves its door behind, so those that nobody answers at are cleared away.
fn open_door(folder: &Path, memory: &SharedMemory) -> io::Result<(Door, DoorFile)> {
    agent::delete_unused(folder);
    Door::open(&folder.join(memory.name()), memory)
}
