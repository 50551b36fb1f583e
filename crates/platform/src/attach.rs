//! Gets a library into a process that is running already, and reaches a process that is another user's or in a container.

pub use crate::system::door::{Door, DoorFile};
pub use crate::system::home::{Home, adopt_files_of, in_programs_files, real_path_in_programs_files};
pub use crate::system::inject::{Injection, check_offered, explain, inject};
pub use crate::system::switch::SharedPage;

use std::ffi::CStr;
use std::path::Path;

/// A call of a library's function `int (const char *)` that a process is to make.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The library, by the path that the process knows it by. It is not loaded again if one of its name is there.
    pub library: &'a Path,
    /// The name of the function.
    pub function: &'a CStr,
    /// Its argument.
    pub argument: &'a str,
}

/// What came of a [`Call`] that did not return zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The library could not be loaded, and this is what the system's loader said.
    NotLoaded(String),
    /// The function returned this.
    Returned(i32),
}

/// Why a process can't be made to make a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// The process has ended.
    Ended,
    /// The system does not allow it. The text says why and what to do, as clauses.
    Forbidden(String),
    /// The process is not of a kind that can, or is not in a state to. The text is as above.
    Unfit(String),
}
