//! Which processes of a tree are judged.

use crate::Names;
use leakline_recording::{Process, Recording, file_name};
use rustc_hash::FxHashMap;

pub fn uses_device(process: &Process) -> bool {
    process.sites.iter().any(|site| site.resource.is_device_object())
}

/// Whether a program only starts or builds others, and so is not judged unless it uses a device.
pub fn is_helper(executable: &str, is_root: bool) -> bool {
    is_named_helper(Names::built_in(), executable, is_root)
}

fn is_named_helper(names: &Names, executable: &str, is_root: bool) -> bool {
    // As in `x86_64-linux-gnu-ld.bfd`.
    let name = file_name(executable);
    let name = name.rsplit("linux-gnu-").next().and_then(|name| name.split(['.', '-']).next()).unwrap_or(name);
    names.launchers.has(name) || !is_root && names.toolchain.has(name)
}

/// The processes that are the user's program, as opposed to its shell wrapper and the tools that it calls.
pub fn judged_processes(recording: &Recording, names: &Names) -> Vec<usize> {
    let all = || recording.processes.iter().enumerate();
    // Whatever it is called, a program that turns into another is a launcher.
    let last: FxHashMap<u32, &str> = all().map(|(_, process)| (process.pid, &process.executable[..])).collect();
    let is_replaced = |process: &Process| process.is_root && last[&process.pid] != process.executable;
    let is_helper =
        |process: &Process| is_replaced(process) || is_named_helper(names, &process.executable, process.is_root);
    let is_tool = |process: &Process| {
        !process.is_root
            && !process.sites.iter().any(|site| site.resource == leakline_recording::Resource::Mark)
            && names.system_tools.has(&process.executable)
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
