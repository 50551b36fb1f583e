//! The limits that the user can set: a [`budget`] for device memory, and a cap on the commands in flight on each of
//! the [`lanes`]. Neither knows a device API.
//!
//! The budget runs only when it is set and only inside device calls, so it may use [`locked`] tables.

pub mod budget;
pub mod lanes;
pub mod locked;
