//! Points the imports of each module at the hooks, before any of its code has run.

use super::lookup::replacement;
use crate::os::{Module, loader};
use crate::record::{session, shield};
use leakline_wire::Gap;

/// Binds the modules that are loaded, and those to come. It is for the agent's entry point.
pub fn bind_all_modules() -> Option<()> {
    Module::find_map(|module| {
        bind(&module);
        None::<()>
    });
    loader::follow(|start| {
        shield::own(|| Module::at(start).map_or_else(|| session::report(Gap::LostEvents), |module| bind(&module)));
    })
}

fn bind(module: &Module) {
    if module.is_base_library() || module.exports().is_agent() {
        return;
    }
    for import in module.exports().imports() {
        // Until the loader has filled a word in, it is the offset of a name.
        let is_linked = import.target() > u32::MAX as usize || Module::at(import.target()).is_some();
        let is_bound = match replacement(import.name, import.target()) {
            // SAFETY: the replacement passes every call on.
            Some(hook) => unsafe { import.point_at(hook, module) }.is_some(),
            None => is_linked || !super::lookup::is_hooked(import.name),
        };
        if !is_bound {
            session::report(Gap::LostEvents);
        }
    }
}
