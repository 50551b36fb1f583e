//! The code of a notebook's kernel, or of another shell that runs cells. It only calls the user's code, and its threads
//! are nobody's loop.

use crate::Names;
use leakline_recording::{Frame, Module, Recording};

/// For each frame of the recording, whether it is a shell's. If no shell ran, none is.
pub fn frames(recording: &Recording, names: &Names) -> Vec<bool> {
    let is_in_shell = |module: &Module| module.package.as_deref().is_some_and(|name| names.shell_packages.has(name));
    let runs_cells = |frame: &Frame| {
        frame.function.as_deref().is_some_and(|name| names.shell_functions.has(name))
            && frame.module.is_some_and(|module| is_in_shell(&recording.modules[module as usize]))
    };
    let has_shell = recording.frames.iter().any(runs_cells);
    let is_shells = |module: &Module| {
        is_in_shell(module)
            || names.shell_helpers.has(module.package.as_deref().unwrap_or(module.name()))
            || names.shell_scripts.has(&module.path)
    };
    let modules: Vec<bool> = recording.modules.iter().map(|module| has_shell && is_shells(module)).collect();
    recording.frames.iter().map(|frame| frame.module.is_some_and(|module| modules[module as usize])).collect()
}
