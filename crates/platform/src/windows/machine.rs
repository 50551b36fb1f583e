//! Facts about the machine.

use crate::machine::MemoryRoom;
use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX, OSVERSIONINFOW};

/// The program that shows a file in the application that the desktop chooses for it.
pub const FILE_OPENER: &str = "explorer.exe";

/// The size of a page of memory, which is the same on every x86-64 machine.
#[inline]
pub fn page_bytes() -> u64 {
    4096
}

/// The name of the machine.
pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// The system and its version, as a bug report would give them.
pub fn system_description() -> String {
    let mut version = OSVERSIONINFOW { dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32, ..Default::default() };
    // SAFETY: the call is given the size of what it fills. The usual call gives the version that a program was made for.
    unsafe { RtlGetVersion(&mut version) };
    format!("Windows {}.{}.{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber)
}

/// How much memory the machine can commit. An allocation past that fails, however little of it is resident.
pub fn memory_room(_pid: u32) -> Option<MemoryRoom> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call is given the size of what it fills.
    let is_known = unsafe { GlobalMemoryStatusEx(&mut status) } != 0;
    is_known.then_some(MemoryRoom { size_bytes: status.ullTotalPageFile, free_bytes: status.ullAvailPageFile })
}
