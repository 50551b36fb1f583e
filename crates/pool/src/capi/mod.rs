//! The C interface. `include/leakline_pool.h` documents each function, and what its caller must promise.
//!
//! An object is a `Box` of the Rust type. A pointer that comes in is typed as an optional reference or box, so the
//! header's promise that it is null or valid is stated by the signature, and null is always checked.

mod pool;
mod torch;
mod window;

use crate::{Error, Result};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// An `llpool_status`: an index into [`NAMES`].
type Status = c_int;

/// Where a result goes.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

const NAMES: [&CStr; 10] = [
    c"LLPOOL_OK",
    c"LLPOOL_OVER_BUDGET",
    c"LLPOOL_OUT_OF_MEMORY",
    c"LLPOOL_UNAVAILABLE",
    c"LLPOOL_DRIVER_ERROR",
    c"LLPOOL_INVALID",
    c"LLPOOL_ABANDONED",
    c"LLPOOL_PANICKED",
    c"LLPOOL_JOB_FAILED",
    c"LLPOOL_TIMED_OUT",
];

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

fn status_of(error: &Error) -> Status {
    match error {
        Error::OverBudget { .. } => 1,
        Error::OutOfMemory { .. } => 2,
        Error::Unavailable { .. } => 3,
        Error::Driver { .. } => 4,
        Error::Invalid(_) => 5,
        Error::Abandoned => 6,
        Error::Panicked => 7,
        Error::Job { .. } => 8,
        Error::TimedOut => 9,
    }
}

/// Lets no panic out.
fn caught<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::Panicked))
}

fn status(call: impl FnOnce() -> Result<()>) -> Status {
    let Err(error) = caught(call) else { return 0 };
    // This fails only while the thread is ending.
    LAST_ERROR.try_with(|last| last.replace(CString::new(error.to_string()).unwrap_or_default())).ok();
    status_of(&error)
}

fn give<T>(out: Out<'_, T>, make: impl FnOnce() -> Result<T>) -> Status {
    status(|| {
        required(out)?.write(make()?);
        Ok(())
    })
}

fn create<T>(out: Out<'_, Box<T>>, make: impl FnOnce() -> Result<T>) -> Status {
    give(out, || make().map(Box::new))
}

fn destroy<T>(object: Option<Box<T>>) {
    catch_unwind(AssertUnwindSafe(|| drop(object))).ok();
}

fn required<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or(Error::Invalid("an argument that is needed is null"))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_status_name(status: Status) -> *const c_char {
    NAMES.get(status as usize).copied().unwrap_or(c"an unknown status").as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn llpool_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::{NAMES, status};

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(NAMES[status(|| panic!("on purpose")) as usize], c"LLPOOL_PANICKED");
    }
}
