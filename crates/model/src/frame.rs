//! Stacks, their frames, and the modules that those lie in.

use crate::is_default;
use serde::{Deserialize, Serialize};

/// An index into a recording's frames.
pub type FrameId = u32;
/// Frames, innermost first.
pub type Stack = Vec<FrameId>;

/// A program, a library or a Python file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// Where it was loaded from.
    pub path: String,
    /// Its GNU build id in hex, or nothing. For a module of Windows it is the time, the size and the checksum in its header.
    pub build_id: String,
    /// The Python package that it belongs to.
    #[serde(skip_serializing_if = "is_default")]
    pub package: Option<String>,
    /// Where Python code or an extension comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Origin,
}

/// Where a module comes from, as far as Python is concerned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// From none of the places below.
    #[default]
    Other,
    /// It is the interpreter.
    Interpreter,
    /// The interpreter's standard library.
    Standard,
    /// An installed distribution.
    Installed,
}

impl Module {
    /// The file's name.
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Whether it is an extension module for Python.
    pub fn is_extension(&self) -> bool {
        self.name().contains(".cpython-") || self.name().contains(".abi3.") || self.name().ends_with(".pyd")
    }
}

/// Whether a name or a path is that of a program or a library of Windows.
pub fn is_module_of_windows(name: &str) -> bool {
    let extension = name.as_bytes().last_chunk::<4>();
    extension.is_some_and(|found| [b".exe", b".dll", b".pyd"].iter().any(|known| found.eq_ignore_ascii_case(*known)))
}

/// Whether a path starts at the root, or at that of a drive. A recording's paths have forward slashes on every system.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// One function's place in a stack. A return address in inlined code gives several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// What sort of frame it is.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: FrameKind,
    /// An index into a recording's modules.
    #[serde(skip_serializing_if = "is_default")]
    pub module: Option<u32>,
    /// The return address, as it is in the module's file.
    #[serde(skip_serializing_if = "is_default")]
    pub offset: u64,
    /// The demangled name.
    #[serde(skip_serializing_if = "is_default")]
    pub function: Option<String>,
    /// The source file.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The line of the call.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// Its column, which tells two calls on a line from a compiler's copies of one.
    #[serde(skip_serializing_if = "is_default")]
    pub column: Option<u32>,
}

/// What sort of frame it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    /// Machine code.
    #[default]
    Native,
    /// Machine code that was inlined into the next frame out.
    Inlined,
    /// A call of a device API. The frames inside it are the loader's and the driver's.
    Api,
    /// Python code.
    Python,
}
