//! Where the collector's shared memory is, as [`VARIABLE`] says it.

use crate::os::{self, File};
use leakline_wire::attach::DORMANT;
use leakline_wire::session::{MAX_ADDRESS_BYTES, VARIABLE};
use std::ffi::CStr;

const START: usize = VARIABLE.len() + "=".len();

/// The whole entry that gives a session's address in an environment.
#[derive(Clone, Copy)]
pub struct Address([u8; START + MAX_ADDRESS_BYTES]);

/// The shared memory, open for a moment.
pub struct Opened {
    pub file: File,
    /// The id by which the collector knows this process, if the memory came through its door.
    pub outer_pid: Option<u32>,
}

/// The values of [`VARIABLE`] in the process's environment. A dormant program's child may have a second one.
fn values_in_environment() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: this runs at start-up, before the program could be changing its environment in another thread.
    unsafe { os::strings(os::environment()) }.filter_map(|entry| os::value_of(entry, VARIABLE))
}

/// Whether the process was started as a dormant one. It is for start-up.
pub fn is_dormant() -> bool {
    values_in_environment().any(|value| value == DORMANT.as_bytes())
}

impl Address {
    /// `value` may go on after a zero byte.
    pub fn new(value: &[u8]) -> Option<Address> {
        let value = value.split(|&byte| byte == 0).next().filter(|value| value.len() < MAX_ADDRESS_BYTES)?;
        let mut entry = [0; START + MAX_ADDRESS_BYTES];
        for (place, &byte) in entry.iter_mut().zip(VARIABLE.as_bytes().iter().chain(b"=").chain(value)) {
            *place = byte;
        }
        Some(Address(entry))
    }

    /// It is for start-up.
    pub fn from_environment() -> Option<Address> {
        Address::new(values_in_environment().find(|&value| value != DORMANT.as_bytes())?)
    }

    pub fn entry(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    /// The path, the name and the door. The last may have spaces in it.
    fn parts(&self) -> [&[u8]; 3] {
        let mut parts = self.entry().to_bytes()[START..].splitn(3, |&byte| byte == b' ');
        std::array::from_fn(|_| parts.next().unwrap_or_default())
    }

    /// The name of the shared memory.
    pub fn name(&self) -> &[u8] {
        self.parts()[1]
    }

    pub fn open(&self) -> Option<Opened> {
        // In a pid namespace of its own, the process and the collector would each take the other for dead. The door tells
        // it which id to go by.
        if let Some(file) = self.open_by_path().filter(|_| os::has_the_pid_that_others_see()) {
            return Some(Opened { file, outer_pid: None });
        }
        let (file, pid) = os::door::knock(Some(self.parts()[2]).filter(|door| !door.is_empty())?)?;
        Some(Opened { file, outer_pid: Some(pid) })
    }

    pub fn open_by_path(&self) -> Option<File> {
        let [path, name, _] = self.parts();
        let mut link = [0; 64];
        link.get_mut(..path.len())?.copy_from_slice(path);
        let link = CStr::from_bytes_until_nul(&link).ok().filter(|_| !name.is_empty())?;
        File::open_shared_memory(link, name)
    }
}
