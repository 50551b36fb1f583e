//! Code that allocates for others, and so is never at fault.

use leakline_recording::{Frame, FrameKind, Module, Origin, Recording};

/// Starts of module names.
const MODULES: &[&str] = &[
    // The C and C++ runtimes
    "libc.so",
    "ld-linux",
    "libm.so",
    "libdl.so",
    "libpthread.so",
    "librt.so",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libgfortran",
    "libgomp",
    "libomp",
    "libiomp",
    "linux-vdso",
    // Allocators
    "libjemalloc",
    "libtcmalloc",
    "libmimalloc",
    "libtbbmalloc",
    "libleakline_pool",
    // Loaders, and calls across languages
    "libOpenCL",
    "libcudart",
    "libc10",
    "libtorch",
    "libffi",
];

/// Starts of function names: standard libraries and API wrappers that are compiled into their callers.
const FUNCTIONS: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "operator new",
    "operator delete",
    "cl::",
    "boost::compute::",
    "alloc::",
    "core::",
    "hashbrown::",
    "__rust",
    "__rdl_",
    "cl3::",
    "opencl3::",
    "ocl::",
    "ocl_core::",
    "leakline_marks::",
    "leakline_pool::",
    "llpool_",
    "leakline_pool_alloc",
    "leakline_pool_free",
    "pybind11::",
    "nanobind::",
    "_Py",
    "PyObject_",
    "PyMem_",
    "PyType_",
];

/// Python packages that make objects for their callers, or only call them.
const WRAPPERS: &[&str] = &[
    "numpy",
    "pyopencl",
    "torch",
    "cupy",
    "cupy_backends",
    "pycuda",
    "jax",
    "jaxlib",
    "jax_plugins",
    "cuda",
    "cffi",
    "_cffi_backend",
    "leakline",
    "_pytest",
    "pytest",
    "pluggy",
];

/// Whether a module is a part of one of those packages.
pub fn is_wrapper(module: &Module) -> bool {
    module.package.as_deref().is_some_and(is_wrapper_package)
}

/// Whether a Python package only makes objects for its callers, or only calls them.
pub fn is_wrapper_package(package: &str) -> bool {
    WRAPPERS.contains(&package)
}

/// Parts of source paths.
const FILES: &[&str] = &["/include/c++/", "/include/CL/", "/rustc/", "/bits/", "/leakline.h", "/crates/pool/src/"];

/// For each frame of the recording, whether it is plumbing.
pub fn plumbing(recording: &Recording) -> Vec<bool> {
    let modules: Vec<bool> = recording.modules.iter().map(is_plumbing_module).collect();
    let is_plumbing = |frame: &Frame| {
        frame.kind == FrameKind::Api
            || is_generated(frame)
            || frame.module.is_none_or(|module| modules[module as usize])
            || frame.function.as_deref().is_some_and(|name| is_plumbing_function(name) || is_cuda_runtime(name))
            || frame.file.as_deref().is_some_and(|file| FILES.iter().any(|part| file.contains(part)))
    };
    recording.frames.iter().map(is_plumbing).collect()
}

/// Whether it is Python code that other code wrote, as `dataclass` does, and so has no file.
fn is_generated(frame: &Frame) -> bool {
    const TYPED_BY_PEOPLE: &[&str] = &["<stdin", "<ipython", "<python-input"];
    match frame.file.as_deref().filter(|_| frame.kind == FrameKind::Python) {
        // This is also the name of what `python -c` runs.
        Some("<string>") => frame.function.as_deref().is_some_and(|name| name.ends_with("__") || name == "<lambda>"),
        Some(file) => file == "__init__" || file.starts_with('<') && !starts_with_any(file, TYPED_BY_PEOPLE),
        None => false,
    }
}

fn is_plumbing_module(module: &Module) -> bool {
    matches!(module.origin, Origin::Interpreter | Origin::Standard)
        || is_wrapper(module)
        || starts_with_any(module.name(), MODULES)
}

/// Whether a function is a part of CUDA's runtime, which is usually linked into its caller.
pub fn is_cuda_runtime(name: &str) -> bool {
    let bare = without_return_type(name);
    bare.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        || starts_with_any(bare, &["libcudart_static", "__cuda", "cudart::", "__device_stub"])
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn is_plumbing_function(name: &str) -> bool {
    // A template's name comes after its return type, and a Rust method's after a bracket.
    let bare = without_return_type(name).trim_start_matches('<');
    name == "_start" || starts_with_any(name, &["operator new"]) || starts_with_any(bare, FUNCTIONS)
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
    use super::is_plumbing_function;

    #[test]
    fn a_function_is_judged_by_its_name_and_not_its_return_type() {
        assert!(is_plumbing_function("void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int&&)"));
        assert!(is_plumbing_function("operator new(unsigned long)"));
        assert!(is_plumbing_function("<alloc::vec::Vec<T> as core::clone::Clone>::clone"));
        assert!(!is_plumbing_function("std::vector<int, std::allocator<int> > load<int>(std::string const&)"));
        assert!(!is_plumbing_function("upload_image(Rig*)"));
    }
}
