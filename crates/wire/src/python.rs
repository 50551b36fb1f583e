//! Where CPython keeps what a stack is made of. The offsets are those of its own headers on x86-64.

/// The offsets of one version.
pub struct Layout {
    /// From the thread state to its innermost frame. Two steps, if the first leads to a `_PyCFrame`.
    pub to_frame: &'static [usize],
    /// From a frame to its caller's.
    pub frame_back: usize,
    /// From a frame to its code.
    pub frame_code: usize,
    /// From a frame to its first variable. Its stack of temporary values follows the last.
    pub frame_variables: usize,
    /// Which instruction a frame is at.
    pub position: Position,
    /// Which frames began a call of the evaluator.
    pub entry: Entry,
    /// From a code object to the name of its file.
    pub code_file: usize,
    /// From a code object to its own name.
    pub code_name: usize,
    /// From a code object to the number of its first line.
    pub code_first_line: usize,
    /// Where a compact string's characters start, if it is ASCII and if it is not.
    pub string_data: [usize; 2],
}

/// How a frame says which instruction it is at.
#[derive(Clone, Copy)]
pub enum Position {
    /// An `int` at this offset, which counts units of so many bytes.
    Index(usize, isize),
    /// A pointer at this offset, into the instructions at that offset of the code object.
    Pointer(usize, usize),
}

/// How to tell the frames with which a call of the evaluator began.
#[derive(Clone, Copy)]
pub enum Entry {
    /// Each frame has its own call.
    Every,
    /// A flag at this offset.
    Flag(usize),
    /// They follow a frame that is only a marker: one whose owner, at this offset, is 3 or more.
    Marker(usize),
}

const V3_9: Layout = Layout {
    to_frame: &[24],
    frame_back: 24,
    frame_code: 32,
    frame_variables: 360,
    position: Position::Index(104, 1),
    entry: Entry::Every,
    code_file: 104,
    code_name: 112,
    code_first_line: 40,
    string_data: [48, 72],
};
const V3_10: Layout = Layout { frame_variables: 352, position: Position::Index(96, 2), ..V3_9 };
const V3_11: Layout = Layout {
    to_frame: &[56, 8],
    frame_back: 48,
    frame_variables: 72,
    position: Position::Pointer(56, 184),
    entry: Entry::Flag(68),
    code_file: 112,
    code_name: 128,
    code_first_line: 72,
    ..V3_9
};
const V3_12: Layout = Layout {
    to_frame: &[56, 0],
    frame_back: 8,
    frame_code: 0,
    position: Position::Pointer(56, 192),
    entry: Entry::Marker(70),
    code_first_line: 68,
    string_data: [40, 56],
    ..V3_11
};
const V3_13: Layout = Layout { to_frame: &[72], position: Position::Pointer(56, 200), ..V3_12 };
const V3_14: Layout =
    Layout { frame_variables: 80, position: Position::Pointer(56, 208), entry: Entry::Marker(74), ..V3_13 };
const V3_15: Layout = V3_14;

impl Layout {
    /// The layout of Python 3.`minor`.
    pub fn of(minor: u32) -> Option<&'static Layout> {
        [&V3_9, &V3_10, &V3_11, &V3_12, &V3_13, &V3_14, &V3_15].get(minor.checked_sub(9)? as usize).copied()
    }
}
