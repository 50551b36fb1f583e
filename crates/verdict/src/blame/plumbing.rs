//! Code that allocates for others, and so is never at fault.

use crate::Names;
use leakline_model::symbol_names::{split_signature, without_variant};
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
                .is_some_and(|name| is_plumbing_function(names, name) || is_api_runtime(names, name))
            || frame.file.as_deref().is_some_and(|file| names.plumbing_files.has(file))
    };
    let frames = recording.frames.iter().zip(super::shell::frames(recording, names));
    frames.map(|(frame, is_shells)| is_shells || is_plumbing(frame)).collect()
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

/// Whether a function is a part of a device API's runtime, which is usually linked into its caller.
pub fn is_api_runtime(names: &Names, name: &str) -> bool {
    let (bare, _) = split_signature(name);
    let unversioned = without_variant(bare);
    names.apis.iter().any(|api| api.runtime_api.has(unversioned) || api.runtime_functions.has(bare))
}

fn is_plumbing_function(names: &Names, name: &str) -> bool {
    let (bare, has_parameters) = split_signature(name);
    // A Rust method's name comes after a bracket. Only C++ spells out a function's parameters.
    let bare = bare.trim_start_matches('<');
    name.starts_with("operator new")
        || names.plumbing_functions.has(bare)
        || !has_parameters && names.rust_plumbing_functions.has(bare)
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

    #[test]
    fn a_cpp_namespace_with_the_name_of_a_rust_crate_is_the_users() {
        for name in ["core::Engine::load(int)", "void alloc::grow<int>(int*)", "core::Set::operator<(core::Set) const"]
        {
            assert!(!is_plumbing_function(name), "{name}");
        }
        assert!(is_plumbing_function("core::ptr::drop_in_place<fn(u8) -> (u8, u8)>"));
        assert!(
            is_plumbing_function("cl::Buffer::Buffer(unsigned long)") && !is_plumbing_function("cl::Solver::step()")
        );
    }

    #[test]
    fn only_the_runtimes_own_functions_are_cudas() {
        let is_runtime = |name| super::is_api_runtime(crate::Names::built_in(), name);
        let own = ["cudaMalloc", "cudaMemcpyAsync_ptsz", "cudaError cudaMallocManaged<float>(float**, unsigned long)"];
        assert!(own.into_iter().all(is_runtime));
        assert!(!["cudaUpload", "cudaUpload(float*)", "cudaMallocChecked(unsigned long)"].into_iter().any(is_runtime));
    }
}
