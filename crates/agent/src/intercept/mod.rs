//! How calls of device APIs reach the agent, and how they go on from there.
//!
//! A [`DeviceApi`] has a [`Table`] of [`Function`]s. A call arrives through an exported name, whose real function is
//! found by [`resolve`], or through a [`stub`] that was handed out in place of a pointer: by [`dlsym`], by the API's
//! own way to ask for an address, or by [`deep`] to a plugin that the loader binds past the agent. Then [`dispatch`]
//! gives the function's handler a [`Call`], which it forwards, and whose events it sends through a [`Recorder`].
//!
//! In an agent that was loaded into a running program, [`late`] does the loader's part.
//!
//! This layer names no API. It gets them from the [`ApiList`].

mod api;
mod call;
mod checked;
pub mod deep;
pub mod dispatch;
mod dlsym;
mod hooks;
pub mod late;
mod namesakes;
mod recorder;
pub mod resolve;
pub mod stub;
mod survey;
mod table;
pub mod unknown;

pub use api::{ApiList, DeviceApi, HasOlder, HasTable, Wrapper, apis};
pub use call::{Call, Function, Returned};
pub use checked::{Plain, checked_read};
pub(crate) use hooks::function_table;
pub use recorder::{Recorder, Release};
pub use survey::{Survey, text_in};
pub use table::{Table, index_length, index_of_names};
