//! Sends the agent to a child that has been made suspended.

use super::file::MAX_PATH_BYTES;
use super::{loader, process};
use crate::os::pages::Pages;
use windows_sys::Win32::Foundation::{CloseHandle, HANDLE};
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_QUERY, TokenIsAppContainer};
use windows_sys::Win32::System::Threading::{
    GetProcessMitigationPolicy, OpenProcessToken, ProcessSignaturePolicy, QueryFullProcessImageNameW,
};

/// Whether a process may load only signed libraries, or may not read the user's files. It would fail to start if it had
/// to import the agent.
fn is_sandboxed(child: HANDLE) -> bool {
    /// The bits of the policy that demand a signature of Microsoft's or of its store.
    const NEEDS_SIGNATURE: u32 = 0b111;
    let (mut policy, mut is_contained, mut token, mut used) = (0u32, 0u32, std::ptr::null_mut(), 0);
    // SAFETY: each call is given the size of what it fills, and the token is closed only if it was opened.
    unsafe {
        GetProcessMitigationPolicy(child, ProcessSignaturePolicy, (&raw mut policy).cast(), size_of::<u32>());
        if OpenProcessToken(child, TOKEN_QUERY, &mut token) != 0 {
            GetTokenInformation(
                token,
                TokenIsAppContainer,
                (&raw mut is_contained).cast(),
                size_of::<u32>() as u32,
                &mut used,
            );
            CloseHandle(token);
        }
    }
    policy & NEEDS_SIGNATURE != 0 || is_contained != 0
}

/// Returns whether the child will load the agent.
///
/// # Safety
/// The handle must be that of a process which was made suspended, and has not been resumed.
pub unsafe fn send_agent(child: HANDLE) -> bool {
    let Some(own) = process::parcel().filter(|_| !is_sandboxed(child)) else { return false };
    // SAFETY: the caller vouches for the process.
    unsafe { leakline_preload::send(child, own.library(), own.note().to_bytes()) }.is_ok()
}

/// The path of a child's program.
pub fn path_of(child: HANDLE, room: &mut [u8]) -> Option<&[u8]> {
    let mut length = MAX_PATH_BYTES as u32;
    // SAFETY: zero is a u16, and the call is given the length of the room.
    unsafe {
        let mut wide = Pages::<u16>::zeroed(MAX_PATH_BYTES)?;
        let is_known = QueryFullProcessImageNameW(child, 0, wide.as_mut_ptr(), &mut length) != 0;
        is_known.then(|| loader::recorded_path(&wide[..length as usize], room))
    }
}
