//! How much memory this machine has left for a run, for the forecasts of `top` and of the metrics.

use leakline_analysis::views::Room;
use leakline_platform::machine::{MemoryRoom, host_name, memory_room};
use leakline_platform::process::executable;
use leakline_recording::{Exit, Process, Recording};
use std::path::Path;

/// The room that a recording's program has. Gives nothing unless one of its processes is running on this machine.
pub fn host_room(recording: &Recording) -> Option<Room> {
    let run = &recording.run;
    let is_elsewhere = run.host.as_ref().is_some_and(|host| *host != host_name());
    if run.exit != Exit::Running || is_elsewhere {
        return None;
    }
    let local = recording.processes.iter().find(|process| is_running_here(process))?;
    let MemoryRoom { size_bytes, free_bytes } = memory_room(local.pid)?;
    Some(Room { size_bytes, free_bytes })
}

/// Its id alone could be that of another process, so the program must be the same too.
fn is_running_here(process: &Process) -> bool {
    executable(process.pid).is_some_and(|path| path == Path::new(&process.executable))
}
