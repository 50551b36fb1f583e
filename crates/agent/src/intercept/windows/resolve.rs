//! Finds the function for a call that has come through a name which the agent exports.

use crate::arch::Caller;
use crate::os::Module;
use std::ffi::CStr;

/// Only a program that asks every module for a name gets here, so any other definition will do.
pub fn real(name: &'static CStr, _caller: Caller) -> Option<usize> {
    Module::first_definition(name)
}
