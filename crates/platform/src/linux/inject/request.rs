//! What a thread on a detour is asked to do, and what came of it.

use super::libraries::Libraries;
use crate::attach::{Call, Failure};
use std::ffi::CStr;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem::offset_of;

/// The size of the process's copy of a [`Request`], with the loader's message after it.
pub const PAGE_BYTES: usize = 4096;
/// The outcome of a request whose library could not be loaded. Any other is what the function returned.
pub const NOT_LOADED: i32 = -1;

/// All that a detour needs to know. Its functions are given by their addresses in the process.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    pub label: u64,
    /// Where the detour is to put its copy of this.
    pub page: u64,
    pub outcome: u64,
    /// The library's function, if the library is there already.
    pub function: u64,
    pub errno_location: u64,
    /// Zero if the detour is to make the call itself.
    pub pthread_create: u64,
    pub pthread_detach: u64,
    pub dlopen: u64,
    pub dlopen_flags: u64,
    pub dlsym: u64,
    /// It may be zero.
    pub dlerror: u64,
    /// The signals to hold back meanwhile.
    pub signals: u64,
    pub name: [u8; 64],
    pub argument: [u8; 256],
    pub path: [u8; 1024],
}

fn c_string<const N: usize>(text: &[u8]) -> io::Result<[u8; N]> {
    let mut room = [0; N];
    let place = room[..N - 1].get_mut(..text.len());
    place.ok_or_else(|| io::Error::other("the path of the agent is too long"))?.copy_from_slice(text);
    Ok(room)
}

impl Request {
    pub fn new(libraries: &Libraries, call: Call) -> io::Result<Request> {
        /// glibc has every thread handle these two, and waits for that.
        const OF_GLIBC: u64 = 0b11 << 31;
        super::processor::check_support()?;
        let functions = &libraries.functions;
        Ok(Request {
            label: RandomState::new().hash_one(0),
            page: libraries.free_page,
            outcome: 0,
            function: functions.of_library,
            errno_location: functions.errno_location,
            pthread_create: functions.pthread_create,
            pthread_detach: functions.pthread_detach,
            dlopen: functions.dlopen,
            dlopen_flags: functions.dlopen_flags,
            dlsym: functions.dlsym,
            dlerror: functions.dlerror,
            signals: !OF_GLIBC,
            name: c_string(call.function.to_bytes())?,
            argument: c_string(call.argument.as_bytes())?,
            path: c_string(call.library.as_os_str().as_encoded_bytes())?,
        })
    }

    /// How it lies in the process. A thread that `is_alone` there makes the call itself.
    pub fn to_bytes(self, is_alone: bool) -> Vec<u8> {
        let request = Request { pthread_create: if is_alone { 0 } else { self.pthread_create }, ..self };
        // SAFETY: a request is integers without room between them.
        unsafe { std::mem::transmute::<Request, [u8; size_of::<Request>()]>(request) }.to_vec()
    }
}

/// What has gone wrong, by the process's copy of the request with this label.
pub fn failure_in(page: &[u8], label: u64) -> Option<Failure> {
    page.starts_with(&label.to_ne_bytes()).then_some(())?;
    match i32::from_ne_bytes(*page[offset_of!(Request, outcome)..].first_chunk()?) {
        0 => None,
        NOT_LOADED => {
            let message = CStr::from_bytes_until_nul(&page[size_of::<Request>()..]).unwrap_or_default();
            Some(Failure::NotLoaded(message.to_string_lossy().into_owned()))
        }
        status => Some(Failure::Returned(status)),
    }
}

/// The instructions of the detour. They may lie at any address.
pub fn detour() -> &'static [u8] {
    unsafe extern "C" {
        static leakline_detour: u8;
        static leakline_detour_end: u8;
    }
    let (start, end) = (&raw const leakline_detour, &raw const leakline_detour_end);
    // SAFETY: the two labels enclose a constant in the processor's file.
    unsafe { std::slice::from_raw_parts(start, end as usize - start as usize) }
}
