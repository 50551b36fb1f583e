//! Which processes of a tree are judged.

use leakline_recording::{Process, Recording, file_name};
use rustc_hash::FxHashMap;

/// Programs that only start others.
const LAUNCHERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "fish", "busybox", "env", "make", "timeout", "xargs", "time", "nice", "nohup",
];
/// Where the system keeps the tools that scripts and libraries call in passing.
const SYSTEM_FOLDERS: &[&str] =
    &["/usr/bin/", "/bin/", "/usr/sbin/", "/sbin/", "/usr/lib/gcc/", "/usr/libexec/", "/usr/lib/llvm"];
/// Programs that build others. Growing with their input is their job.
const TOOLCHAIN: &[&str] = &[
    "cc1", "cc1plus", "collect2", "lto1", "as", "ld", "lld", "gcc", "clang", "nvcc", "cicc", "ptxas", "rustc", "cargo",
];

pub fn uses_device(process: &Process) -> bool {
    process.sites.iter().any(|site| site.resource.is_device_object())
}

/// Whether a program only starts or builds others, and so is not judged unless it uses a device.
pub fn is_helper(executable: &str, is_root: bool) -> bool {
    // As in `x86_64-linux-gnu-ld.bfd`.
    let name = file_name(executable);
    let name = name.rsplit("linux-gnu-").next().and_then(|name| name.split(['.', '-']).next()).unwrap_or(name);
    LAUNCHERS.contains(&name) || !is_root && TOOLCHAIN.contains(&name)
}

/// The processes that are the user's program, as opposed to its shell wrapper and the tools that it calls.
pub fn judged_processes(recording: &Recording) -> Vec<usize> {
    let all = || recording.processes.iter().enumerate();
    // Whatever it is called, a program that turns into another is a launcher.
    let last: FxHashMap<u32, &str> = all().map(|(_, process)| (process.pid, &process.executable[..])).collect();
    let is_replaced = |process: &Process| process.is_root && last[&process.pid] != process.executable;
    let is_helper = |process: &Process| is_replaced(process) || is_helper(&process.executable, process.is_root);
    let is_tool = |process: &Process| {
        !process.is_root
            && !process.sites.iter().any(|site| site.resource == leakline_recording::Resource::Mark)
            && SYSTEM_FOLDERS.iter().any(|folder| process.executable.starts_with(folder))
    };
    let candidates = || all().filter(|(_, process)| uses_device(process) || !is_helper(process));
    let main = candidates().max_by_key(|(_, process)| (uses_device(process), !is_tool(process), process.events));
    let busiest = candidates().map(|(_, process)| process.events).max();
    let is_main = |process: &Process| {
        main.is_some_and(|(_, main)| {
            main.executable == process.executable
                || !uses_device(main) && Some(process.events) == busiest && main.is_root
        })
    };
    candidates()
        .filter(|(_, process)| uses_device(process) || !is_tool(process) || is_main(process))
        .map(|(index, _)| index)
        .collect()
}
