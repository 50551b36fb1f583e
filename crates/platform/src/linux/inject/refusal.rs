//! Says why a process can't be made to make a call, and what its user can do about that.

use crate::attach::Hindrance;
use crate::linux::process::is_running;
use crate::linux::{executable, proc};
use procfs::process::Status;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

const CAP_SYS_PTRACE: u64 = 1 << 19;
const YAMA: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// Turns a process away that it would harm to stop, or that would not go on.
pub fn check_state(pid: u32) -> Result<(), Hindrance> {
    const STRICT_SECCOMP: u64 = 1;
    let status = proc::text(pid, "status").map_err(|_| Hindrance::Ended)?;
    let line = |label: &str| status.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default();
    let why = if let Some(tracer @ 1..) = proc::number_after(&status, "TracerPid:") {
        format!("process {tracer} is tracing it, as a debugger does; end that first")
    } else if line("State:").contains("stopped") {
        format!("it has been stopped; let it go on with `kill -CONT {pid}`")
    } else if !is_running(pid) {
        return Err(Hindrance::Ended);
    } else if line("State:").contains("zombie") {
        "its main thread has ended, and the system shows too little of such a process; start it with `leakline run`"
            .into()
    } else if proc::number_after(&status, "Seccomp:") == Some(STRICT_SECCOMP) {
        "it is in seccomp's strict mode, in which it can load nothing".into()
    } else if super::processor::has_shadow_stack(pid) {
        "it has a shadow stack, so it can't be made to call anything".into()
    } else {
        return Ok(());
    };
    Err(Hindrance::Unfit(why))
}

pub fn without_glibc(pid: u32) -> Hindrance {
    Hindrance::Unfit(match executable::obstacle(&proc::path(pid, "exe")) {
        Some(obstacle) => format!("it is {}, so the agent can't be loaded into it; {}", obstacle.what, obstacle.advice),
        None => "it does not use glibc, so the agent can't be loaded into it".into(),
    })
}

pub fn never_safe(patience: Duration) -> Hindrance {
    let seconds = patience.as_secs();
    Hindrance::Forbidden(format!(
        "for {seconds} s it was still starting, or each of its threads was in the C library, in a signal's handler or on a \
         small stack, where it is not safe to load a library; try again"
    ))
}

/// What the system goes by when it decides whether one process may trace another.
struct Circumstances {
    has_capability: bool,
    is_root: bool,
    is_same_user: bool,
    /// The process has changed its user, or has asked not to be traced.
    is_protected: bool,
    yama_scope: u64,
}

/// Puts an error that was met on the way into words.
pub fn explain(pid: u32, error: &io::Error) -> Hindrance {
    let statuses = [std::process::id(), pid].map(|pid| proc::parsed::<Status>(pid, "status"));
    let ([Some(own), Some(theirs)], io::ErrorKind::PermissionDenied) = (statuses, error.kind()) else {
        return check_state(pid).err().unwrap_or_else(|| Hindrance::Unfit(error.to_string()));
    };
    let circumstances = Circumstances {
        has_capability: own.capeff & CAP_SYS_PTRACE != 0,
        is_root: own.euid == 0,
        is_same_user: [theirs.ruid, theirs.euid, theirs.suid] == [own.euid; 3],
        is_protected: proc::path(pid, "mem").metadata().is_ok_and(|file| file.uid() != theirs.euid),
        yama_scope: std::fs::read_to_string(YAMA).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0),
    };
    check_state(pid).err().unwrap_or_else(|| Hindrance::Forbidden(circumstances.advice(pid)))
}

impl Circumstances {
    fn advice(&self, pid: u32) -> String {
        let with_sudo = format!("run `sudo leakline attach {pid}`");
        let in_container = "attach from the host, or start the container with `--cap-add SYS_PTRACE` (in Kubernetes, add \
                            SYS_PTRACE to `securityContext.capabilities`)";
        match *self {
            Circumstances { yama_scope: 3.., .. } => {
                "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot".into()
            }
            Circumstances { is_root: true, has_capability: false, .. } => {
                format!("leakline lacks the capability SYS_PTRACE, as root in a container does; {in_container}")
            }
            Circumstances { is_same_user: false, has_capability: false, .. } => {
                format!("it is another user's; {with_sudo}")
            }
            Circumstances { is_protected: true, has_capability: false, .. } => {
                format!("it has changed its user, or has asked not to be traced; {with_sudo}")
            }
            Circumstances { yama_scope: scope @ 1.., has_capability: false, .. } => format!(
                "kernel.yama.ptrace_scope is {scope}; {with_sudo}, or allow ptrace until the next boot with `sudo sysctl \
                 kernel.yama.ptrace_scope=0`"
            ),
            _ => format!("ptrace is refused here, by seccomp, AppArmor or SELinux; in a container, {in_container}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_for_a_refusal_has_its_own_advice() {
        let usual = || Circumstances {
            has_capability: false,
            is_root: false,
            is_same_user: true,
            is_protected: false,
            yama_scope: 0,
        };
        let cases = [
            (Circumstances { yama_scope: 1, ..usual() }, "sysctl kernel.yama.ptrace_scope=0"),
            (Circumstances { yama_scope: 3, is_root: true, has_capability: true, ..usual() }, "until the next boot"),
            (
                Circumstances { is_same_user: false, yama_scope: 1, ..usual() },
                "another user's; run `sudo leakline attach 7`",
            ),
            (Circumstances { is_root: true, yama_scope: 1, ..usual() }, "--cap-add SYS_PTRACE"),
            (Circumstances { is_protected: true, ..usual() }, "has changed its user"),
            (usual(), "seccomp"),
        ];
        for (circumstances, expected) in cases {
            assert!(circumstances.advice(7).contains(expected), "{}", circumstances.advice(7));
        }
    }
}
