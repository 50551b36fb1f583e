//! Where CPython keeps what a stack is made of. The offsets are those of its own headers on 64-bit Linux.

/// The size of a `PyObject` in a build with the GIL: a count of references, and the type.
pub const USUAL_HEADER_BYTES: usize = 16;
/// A free-threaded build has the owning thread, some flags and two counts in front of the type.
const FREE_THREADED_HEADER_BYTES: usize = 32;
/// What follows the number of a free-threaded version, as in `3.14.0t`.
pub const FREE_THREADED_SUFFIX: &str = "t";

/// The offsets of one version.
pub struct Layout {
    /// The size of a `PyObject`, whose last word is the type.
    pub header_bytes: usize,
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
    /// From a code object to its table of lines, if that is to be read without the interpreter's help.
    pub code_lines: Option<usize>,
    /// Where the instructions are, if each thread runs its own copy of them.
    pub code_copies: Option<CodeCopies>,
    /// Where a compact string's characters start, if it is ASCII and if it is not.
    pub string_data: [usize; 2],
    /// The bit of a string's state at which the width of its characters starts.
    pub string_width_bit: u32,
}

/// How a frame says which copy of its code's instructions it runs.
#[derive(Clone, Copy)]
pub struct CodeCopies {
    /// From a code object to the array of its copies, which starts with its length.
    pub array: usize,
    /// From a frame to its 32-bit index into that array. Zero stands for the instructions in the code object itself.
    pub frame_index: usize,
}

/// What the state of a string says.
pub struct StringState {
    /// The bytes of one character.
    pub width: usize,
    /// Where the characters start, if they are a part of the object.
    pub data: Option<usize>,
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
    header_bytes: USUAL_HEADER_BYTES,
    to_frame: &[24],
    frame_back: 24,
    frame_code: 32,
    frame_variables: 360,
    position: Position::Index(104, 1),
    entry: Entry::Every,
    code_file: 104,
    code_name: 112,
    code_first_line: 40,
    code_lines: None,
    code_copies: None,
    string_data: [48, 72],
    string_width_bit: 2,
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

const V3_13_FREE_THREADED: Layout = Layout {
    header_bytes: FREE_THREADED_HEADER_BYTES,
    position: Position::Pointer(56, 216),
    code_file: 128,
    code_name: 144,
    code_first_line: 84,
    code_lines: Some(152),
    string_data: [56, 72],
    ..V3_13
};
const V3_14_FREE_THREADED: Layout = Layout {
    frame_variables: 80,
    position: Position::Pointer(56, 232),
    entry: Entry::Marker(78),
    code_copies: Some(CodeCopies { array: 224, frame_index: 72 }),
    string_width_bit: 8,
    ..V3_13_FREE_THREADED
};
const V3_15_FREE_THREADED: Layout = V3_14_FREE_THREADED;

/// The minor number of a version of Python 3, such as `3.14.0`.
pub fn minor_of(version: &str) -> Option<u32> {
    version.strip_prefix("3.")?.split('.').next()?.parse().ok()
}

impl Layout {
    /// The layout of Python 3.`minor`.
    pub fn of(minor: u32, is_free_threaded: bool) -> Option<&'static Layout> {
        let (first, layouts): (u32, &[&Layout]) = match is_free_threaded {
            true => (13, &[&V3_13_FREE_THREADED, &V3_14_FREE_THREADED, &V3_15_FREE_THREADED]),
            false => (9, &[&V3_9, &V3_10, &V3_11, &V3_12, &V3_13, &V3_14, &V3_15]),
        };
        layouts.get(minor.checked_sub(first)? as usize).copied()
    }

    /// Whether it is that of a build without the GIL.
    #[inline(always)]
    pub fn is_free_threaded(&self) -> bool {
        self.header_bytes == FREE_THREADED_HEADER_BYTES
    }

    /// Reads the word of a string that follows its length and its hash.
    pub fn string_state(&self, state: u32) -> StringState {
        // Three bits of width are followed by the flags `compact` and `ascii`.
        let bits = state >> self.string_width_bit;
        let (is_compact, is_ascii) = (bits >> 3 & 1 == 1, bits >> 4 & 1 == 1);
        StringState { width: bits as usize & 7, data: is_compact.then_some(self.string_data[usize::from(!is_ascii)]) }
    }
}

/// Whether an object of a free-threaded build has references, by the second and third words of its header.
///
/// The upper half of the first is the count of the owning thread. The other is that of all other threads, above two
/// bits of flags.
#[inline(always)]
pub fn has_split_references(local: u64, shared: u64) -> bool {
    local >> 32 != 0 || shared as i64 >> 2 > 0
}
