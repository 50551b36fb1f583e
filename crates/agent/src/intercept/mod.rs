//! How calls of device APIs reach the agent, and how they go on from there.
//!
//! A [`DeviceApi`] has a [`Table`] of [`Function`]s. A call arrives through an exported name, whose real function is
//! found by [`resolve`], or through a [`stub`] that was handed out in place of a pointer: by the system's folder here, or
//! by the API's own way to ask for an address. Then [`dispatch`] gives the function's handler a [`Call`], which it
//! forwards, and whose events it sends through a [`Recorder`].
//!
//! This layer names no API. It gets them from the [`ApiList`].

mod api;
mod call;
mod checked;
pub mod dispatch;
mod hooks;
#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod native;
mod older;
mod recorder;
pub mod stub;
mod survey;
mod table;
pub mod unknown;

pub use api::{ApiList, DeviceApi, HasOlder, HasTable, Wrapper, apis};
pub use call::{Call, Function, Returned};
pub use checked::{Plain, checked_read};
pub(crate) use hooks::function_table;
pub use native::*;
pub use older::Pointers;
pub use recorder::{Recorder, Release};
pub use survey::{Survey, text_in};
pub use table::{Table, index_length, index_of_names};
