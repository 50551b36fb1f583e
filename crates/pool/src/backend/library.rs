//! Opens a driver's library, and looks up its functions.

use crate::{Error, Result};

/// Declares `Api`, a table of functions, and `api()`, which fills it once. The library is never closed.
macro_rules! driver_api {
    ($api:literal in $file:literal; $(fn $name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case, reason = "these are the driver's names")]
        struct Api {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _library: libloading::Library,
        }

        fn unavailable(why: impl ToString) -> Error {
            Error::Unavailable { api: $api, why: why.to_string() }
        }

        fn api() -> Result<&'static Api> {
            static API: std::sync::OnceLock<Result<Api>> = std::sync::OnceLock::new();
            // SAFETY: a driver is made to be opened like this, and each signature is the one in its header.
            let open = || unsafe {
                let library = libloading::Library::new($file).map_err(unavailable)?;
                Ok(Api {
                    $($name: *library.get(stringify!($name).as_bytes()).map_err(unavailable)?,)*
                    _library: library,
                })
            };
            API.get_or_init(open).as_ref().map_err(Error::clone)
        }
    };
}

/// Calls a function of an `Api` that returns a status, and gives a `Result`.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $crate::backend::library::check(stringify!($name), ($api.$name)($($argument),*))
    };
}

pub(super) use {call, driver_api};

/// Both drivers say 0 for success.
pub fn check(call: &'static str, code: i32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Driver { call, code }) }
}

/// Turns the driver's ways to say that it is full into [`Error::OutOfMemory`].
pub fn or_out_of_memory(error: Error, codes: &[i32], bytes: usize) -> Error {
    match error {
        Error::Driver { code, .. } if codes.contains(&code) => Error::OutOfMemory { bytes },
        other => other,
    }
}
