//! Code that allocates for others, and so is never at fault.

use crate::Names;
use leakline_recording::{Frame, FrameKind, Module, Origin, Recording};

/// Whether a module is a part of a Python package that only makes objects for its callers, or only calls them.
pub fn is_wrapper(names: &Names, module: &Module) -> bool {
    module.package.as_deref().is_some_and(|package| names.wrapper_packages.has(package))
}

/// For each frame of the recording, whether it is plumbing.
pub fn plumbing(recording: &Recording, names: &Names) -> Vec<bool> {
    let modules: Vec<bool> = recording.modules.iter().map(|module| is_plumbing_module(names, module)).collect();
    let is_plumbing = |frame: &Frame| {
        frame.kind == FrameKind::Api
            || is_generated(names, frame)
            || frame.module.is_none_or(|module| modules[module as usize])
            || frame
                .function
                .as_deref()
                .is_some_and(|name| is_plumbing_function(names, name) || is_cuda_runtime(names, name))
            || frame.file.as_deref().is_some_and(|file| names.plumbing_files.has(file))
    };
    recording.frames.iter().map(is_plumbing).collect()
}

/// Whether it is Python code that other code wrote, as `dataclass` does, and so has no file.
fn is_generated(names: &Names, frame: &Frame) -> bool {
    match frame.file.as_deref().filter(|_| frame.kind == FrameKind::Python) {
        // This is also the name of what `python -c` runs.
        Some("<string>") => frame.function.as_deref().is_some_and(|name| names.generated_python_functions.has(name)),
        Some(file) => names.generated_python_files.has(file) && !names.typed_python_files.has(file),
        None => false,
    }
}

fn is_plumbing_module(names: &Names, module: &Module) -> bool {
    matches!(module.origin, Origin::Interpreter | Origin::Standard)
        || is_wrapper(names, module)
        || names.plumbing_modules.has(module.name())
}

/// Whether a function is a part of CUDA's runtime, which is usually linked into its caller.
pub fn is_cuda_runtime(names: &Names, name: &str) -> bool {
    let bare = without_return_type(name);
    bare.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        || names.cuda_runtime_functions.has(bare)
}

fn is_plumbing_function(names: &Names, name: &str) -> bool {
    // A template's name comes after its return type, and a Rust method's after a bracket.
    let bare = without_return_type(name).trim_start_matches('<');
    name.starts_with("operator new") || names.plumbing_functions.has(bare)
}

fn without_return_type(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (index, byte) in name.bytes().enumerate() {
        match byte {
            b'<' => depth += 1,
            b'>' => depth -= 1,
            b'(' if depth == 0 => break,
            b' ' if depth == 0 && !name[..index].ends_with("operator") => start = index + 1,
            _ => {}
        }
    }
    &name[start..]
}

#[cfg(test)]
mod tests {
    fn is_plumbing_function(name: &str) -> bool {
        super::is_plumbing_function(crate::Names::built_in(), name)
    }

    #[test]
    fn a_function_is_judged_by_its_name_and_not_its_return_type() {
        assert!(is_plumbing_function("void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int&&)"));
        assert!(is_plumbing_function("operator new(unsigned long)"));
        assert!(is_plumbing_function("<alloc::vec::Vec<T> as core::clone::Clone>::clone"));
        assert!(!is_plumbing_function("std::vector<int, std::allocator<int> > load<int>(std::string const&)"));
        assert!(!is_plumbing_function("upload_image(Rig*)"));
    }
}
