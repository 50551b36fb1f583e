//! The agent exports some functions that an older glibc does not have. A program that asks whether one exists, or
//! brings its own, must get what it would without the agent.

use super::elf::Exports;
use std::ffi::CStr;

/// The hooked functions that came after glibc 2.17.
const NEWER: &[&CStr] = &[
    c"close_range",
    c"closefrom",
    c"execveat",
    c"fcntl64",
    c"memfd_create",
    c"pidfd_open",
    c"pthread_clockjoin_np",
    c"reallocarray",
    c"thrd_create",
    c"thrd_detach",
    c"thrd_join",
];

/// Gives each of those that glibc lacks to the library that defines it, or else withdraws it. It is for start-up.
pub fn withdraw_what_glibc_lacks() -> Option<()> {
    let agent = Exports::of_agent()?;
    let is_glibc =
        |module: Exports| [c"gnu_get_libc_version", c"pthread_attr_getstack"].iter().any(|name| module.has(name));
    for name in NEWER {
        if !Exports::after_agent().any(|module| module.has(name) && is_glibc(module)) {
            agent.withdraw(name, Exports::after_agent().find_map(|module| module.find(name)));
        }
    }
    Some(())
}
