//! What follows from judged recordings. Reports put these figures into words, and work none out themselves.
//!
//! - [`topics`] says what a report is about, and which of that the user should see.
//! - [`totals`] adds up findings.
//! - [`views`] has the figures behind the pictures.
//! - [`diff`] compares two runs.
//! - [`ranks`] makes one judgement for the ranks of a job.
//!
//! Loops, findings and blame all come from the verdict. Nothing here looks for them again.

#![forbid(unsafe_code)]

pub mod diff;
pub mod ranks;
pub mod topics;
pub mod totals;
pub mod views;
