//! The processes and programs that the watched ones start, so that none is passed over in silence.

use crate::Collector;
use crate::process::Process;
use leakline_platform::files::os_string;
use leakline_platform::process::{executable, exists, is_running};
use leakline_wire::session::Image;
use leakline_wire::unpack_text;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

/// A program that a watched process tried to run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    /// Its name or path, as the process gave it.
    pub name: PathBuf,
    /// The folder that the process was in.
    pub folder: PathBuf,
    /// The `PATH` of the process, if it had one.
    pub search_path: Option<OsString>,
    /// Whether it is known to run without the agent.
    pub is_without_agent: bool,
}

impl Launch {
    pub(crate) fn from_text(text: &[u64]) -> Launch {
        let [name, folder, search_path] = unpack_text(text).map(os_string);
        Launch {
            name: name.into(),
            folder: folder.into(),
            search_path: Some(search_path).filter(|path| !path.is_empty()),
            is_without_agent: false,
        }
    }
}

/// What has been started since the collector last asked.
#[derive(Default)]
pub(crate) struct Children {
    pub launches: BTreeSet<Launch>,
    pub pids: BTreeSet<u32>,
}

impl Children {
    /// Moves all of `other`'s entries here.
    pub fn take_from(&mut self, other: &mut Children) {
        self.launches.extend(std::mem::take(&mut other.launches));
        self.pids.extend(std::mem::take(&mut other.pids));
    }
}

impl Collector {
    /// The programs that the watched processes have tried to run since the last call.
    pub fn take_launches(&mut self) -> BTreeSet<Launch> {
        std::mem::take(&mut self.children.launches)
    }

    /// Whether a watched process, or a child that has not been heard from, is still running.
    pub fn has_running_processes(&self) -> bool {
        self.process_ids().union(&self.children.pids).any(|&pid| is_running(pid))
    }

    /// Keeps the ids only of the children that are there and have not been heard from.
    pub(crate) fn forget_known_children(&mut self) {
        let known = self.process_ids();
        self.children.pids.retain(|&pid| !known.contains(&pid) && exists(pid));
    }

    /// A process with no events for each child that is running and has not been heard from.
    pub(crate) fn silent_children(&mut self) -> Vec<Process> {
        self.forget_known_children();
        let mut silent = Vec::new();
        for &pid in self.children.pids.iter().filter(|&&pid| is_running(pid)) {
            // These images come after every one that an agent has numbered.
            let image = Image { number: u32::MAX - pid, pid };
            let mut process = Process::new(image, self.shared.heap, self.shared.exact_stacks, self.catalog.clone());
            process.executable = executable(pid).unwrap_or_default().to_string_lossy().into_owned();
            silent.push(process);
        }
        silent
    }
}
