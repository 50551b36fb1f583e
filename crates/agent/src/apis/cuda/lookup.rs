//! Which row of the table a name stands for.

use super::Cuda;
use super::calls::is_success;
use super::pools::pjrt;
use crate::intercept::Pointers;
use crate::intercept::{Call, Function, HasOlder, HasTable, stub};
use crate::os::Module;
use std::ffi::{CStr, CString};

/// The functions whose arguments moved in their second version, with the release that brought it.
const MOVED_IN: [(&[u8], usize); 4] = [
    (b"cuGraphAddNode", 12030),
    (b"cuMemPrefetchAsync", 12020),
    (b"cuMemcpyBatchAsync", 13000),
    (b"cuMemcpy3DBatchAsync", 13000),
];
/// Before this release, pointers and sizes had 32 bits.
const WIDENED_IN: usize = 3020;
/// `cuGetProcAddress` came with this release.
const LOOKED_UP_SINCE: usize = 11030;
/// The flags of `cuGetProcAddress`, which say what the null stream stands for.
const LEGACY_STREAM: usize = 1;
const PER_THREAD_DEFAULT_STREAM: usize = 2;

/// The row whose name is these parts put together.
fn function_spelled(parts: [&[u8]; 3]) -> Option<&'static Function> {
    const LONGEST_NAME: usize = 64;
    let (mut name, mut length) = ([0; LONGEST_NAME], 0);
    for part in parts {
        name.get_mut(length..length + part.len())?.copy_from_slice(part);
        length += part.len();
    }
    Cuda.table().named(name.get(..length)?)
}

/// The row for what `cuGetProcAddress` gives a caller that was built for this release.
fn function_in(release: usize, name: &[u8], is_per_thread: bool) -> Option<&'static Function> {
    let was_widened = name.starts_with(b"cuMem") || name.starts_with(b"cuArray");
    let moved_in = MOVED_IN.iter().find(|(moved, _)| *moved == name).map(|&(_, release)| release);
    let second_fits = release >= moved_in.unwrap_or(if was_widened { WIDENED_IN } else { 0 });
    let versions: &[&[u8]] = if second_fits { &[b"_v2", b""] } else { &[b""] };
    let variants: &[&[u8]] = if is_per_thread { &[b"_ptsz", b"_ptds", b""] } else { &[b""] };
    for variant in variants {
        for version in versions {
            if let Some(function) = function_spelled([name, version, variant]) {
                return Some(function);
            }
        }
    }
    None
}

/// `cuGetProcAddress`, which takes a name without its version and picks the variant.
pub fn get_address(call: &mut Call) -> usize {
    let status = call.forward();
    let [name, out, _, flags, ..] = *call.arguments;
    if is_success(status) && name != 0 && out != 0 {
        // SAFETY: the call has succeeded, and so has read the name to its end and has written a pointer to `out`.
        let (name, out) = unsafe { (CStr::from_ptr(name as _).to_bytes(), &mut *(out as *mut usize)) };
        let function = function_in(call.arguments.int(2), name, flags & PER_THREAD_DEFAULT_STREAM != 0);
        if let Some(function) = function {
            *out = stub::wrap(function, *out);
        }
    }
    status
}

impl HasOlder for Cuda {
    fn find_older_pointers(&self, pointers: &mut Pointers) {
        find_looked_up(pointers);
        pjrt::find_older_table(pointers);
    }
}

/// Asks the driver for every address that it can have given to a runtime of any release.
fn find_looked_up(pointers: &mut Pointers) -> Option<()> {
    /// A release's number is its major one times 1000, and its minor one times this.
    const MINOR_STEP: usize = 10;
    type GetAddress = extern "C" fn(*const libc::c_char, &mut usize, i32, usize) -> i32;
    let mut newest = LOOKED_UP_SINCE as i32;
    // SAFETY: these are the signatures of the two functions, which may be called before the driver has been started.
    let get_address = unsafe {
        if let Some(get_release) = Module::first_definition(c"cuDriverGetVersion") {
            std::mem::transmute::<usize, extern "C" fn(&mut i32) -> i32>(get_release)(&mut newest);
        }
        std::mem::transmute::<usize, GetAddress>(Module::first_definition(c"cuGetProcAddress")?)
    };
    let plain_name = |function: &&Function| function.name.to_bytes().split(|&byte| byte == b'_').next();
    let mut names: Vec<&[u8]> = Cuda.table().functions.iter().filter_map(plain_name).collect();
    names.dedup();
    let later_releases = (LOOKED_UP_SINCE..=newest as usize).step_by(MINOR_STEP).filter(|release| release % 1000 < 100);
    // A runtime may also ask for the release in which a function's present form came.
    let releases: Vec<usize> = later_releases.chain([WIDENED_IN, 4000, 7000, 10000]).collect();
    for name in names {
        let (spelled, mut known) = (CString::new(name).ok()?, Vec::new());
        for (&release, flags) in
            releases.iter().flat_map(|one| [(one, LEGACY_STREAM), (one, PER_THREAD_DEFAULT_STREAM)])
        {
            let mut address = 0;
            if get_address(spelled.as_ptr(), &mut address, release as i32, flags) == 0
                && !known.contains(&address)
                && let Some(function) = function_in(release, name, flags == PER_THREAD_DEFAULT_STREAM)
            {
                known.push(address);
                pointers.add(function, address);
            }
        }
    }
    Some(())
}
