//! The macro behind the list of APIs.

/// Each line is `folder::Api;` or `folder::Api, each thread has Part;`. It numbers the functions of all APIs, gives the
/// list to the layers below, and defines `Parts`.
macro_rules! apis {
    ($($folder:ident::$api:ident $(, each thread has $part:ident)?;)*) => {
        impl $crate::intercept::ApiList for $crate::thread::Agent {
            const ALL: &'static [&'static dyn $crate::intercept::DeviceApi] = &[$(&$folder::$api),*];
        }

        $crate::thread::parts! {
            /// What the APIs keep for each thread.
            pub struct Parts {
                $($($folder: $folder::$part,)?)*
            }
        }

        $crate::apis::list::apis!(@number 1, $($folder::$api,)*);
    };
    (@number $first:expr, $folder:ident::$api:ident, $($rest:tt)*) => {
        impl $folder::$api {
            pub const FIRST_NUMBER: usize = $first;
        }
        $crate::apis::list::apis!(@number $folder::$api::FIRST_NUMBER + $folder::$api::FUNCTION_COUNT, $($rest)*);
    };
    (@number $end:expr,) => {
        const _: () = assert!($end - 1 <= $crate::stack::MAX_FUNCTION_NUMBER, "the APIs have too many functions");
    };
}
pub(super) use apis;
