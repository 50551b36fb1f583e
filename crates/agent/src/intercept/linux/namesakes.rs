//! Variables that have the name of a hooked function.
//!
//! A library that looks an API's functions up often keeps each address in a variable with the function's name. The
//! loader binds such a name to the agent, which comes first, and the library would then write into the agent's code.

use crate::intercept::api::function_named;
use crate::os::{self, Exports, Module};
use std::ffi::CStr;

/// Gives a module its variables back. It must be relocated, and its constructors must not have run.
pub(super) fn unbind(module: &Module) {
    let Some(agent) = Module::at(unbind as *const () as usize) else { return };
    let is_in_agent = |address: usize| agent.bytes_from(address).is_some();
    for import in module.exports().imports().filter(|import| import.is_variable && is_in_agent(import.target())) {
        if let Some(variable) = function_named(import.name).and_then(|_| variable_for(module.exports(), import.name)) {
            // SAFETY: the module's start-up code is running, so it is relocated. It expects this variable there.
            os::keeping_errno(|| unsafe { import.point_at(variable, module) });
        }
    }
}

/// The variable of this name that a module means: its own, or if it has none, the first other one.
fn variable_for(module: Exports, name: &CStr) -> Option<usize> {
    module.find_variable(name).or_else(|| Module::find_map(|other| other.exports().find_variable(name)))
}

/// Whether what `dlsym` has found for a name is a variable.
pub(super) fn is_variable(name: &CStr, address: usize) -> bool {
    Module::at(address).and_then(|module| module.exports().find_variable(name)) == Some(address)
}
