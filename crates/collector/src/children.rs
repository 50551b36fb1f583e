//! The processes and programs that the watched ones start, so that none is passed over in silence.

use crate::Collector;
use crate::process::Process;
use leakline_wire::session::Image;
use leakline_wire::unpack_text;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// A program that a watched process tried to run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    /// As it was given.
    pub name: PathBuf,
    /// The folder that the process was in.
    pub folder: PathBuf,
    /// Its `PATH`, if it had one.
    pub search_path: Option<OsString>,
}

impl Launch {
    pub(crate) fn from_text(text: &[u64]) -> Launch {
        let [name, folder, search_path] = unpack_text(text).map(OsString::from_vec);
        Launch {
            name: name.into(),
            folder: folder.into(),
            search_path: Some(search_path).filter(|path| !path.is_empty()),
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
    pub fn take_from(&mut self, other: &mut Children) {
        self.launches.extend(std::mem::take(&mut other.launches));
        self.pids.extend(std::mem::take(&mut other.pids));
    }
}

/// Whether there is such a process. It may have ended, and be waiting for its parent to notice.
pub(crate) fn exists(pid: u32) -> bool {
    let Ok(pid @ 1..) = i32::try_from(pid) else { return false };
    // SAFETY: signal 0 only asks.
    let status = unsafe { libc::kill(pid, 0) };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// Whether a process has not ended. One whose first thread alone has ended is called a zombie too.
pub(crate) fn is_running(pid: u32) -> bool {
    let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    exists(pid) && !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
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
        let silent = |&pid: &u32| {
            // They come after every image that an agent has numbered.
            let image = Image { number: u32::MAX - pid, pid };
            let mut process = Process::new(image, self.shared.heap, self.shared.exact_stacks, self.catalog.clone());
            let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
            process.executable = program.to_string_lossy().into_owned();
            process
        };
        self.children.pids.iter().filter(|&&pid| is_running(pid)).map(silent).collect()
    }
}
