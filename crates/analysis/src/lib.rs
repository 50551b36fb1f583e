//! What follows from judged recordings: the figures behind the pictures ([`views`]), the comparison of two runs
//! ([`diff`]), and one judgement for the ranks of a job ([`ranks`]).
//!
//! Loops, findings and blame all come from the verdict. Nothing here looks for them again.

#![forbid(unsafe_code)]

pub mod diff;
pub mod ranks;
pub mod views;
