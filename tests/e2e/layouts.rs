//! The offsets by which CPython is read, against the headers of each interpreter that is here.

use crate::python::{bare, pythons};
use crate::rig::*;
use leakline_wire::python::{Entry, Layout, Position};
use std::collections::BTreeMap;

/// Compiles `layout.c` with an interpreter's headers, as for a build with the GIL or one without, and runs it.
fn measure(python: &str, is_free_threaded: bool) -> BTreeMap<String, usize> {
    let headers = bare(python, &["-c", "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'), end='')"]);
    let flags = format!("-DFREE_THREADED={} -I{headers} -I{headers}/internal/mimalloc", u8::from(is_free_threaded));
    let output = shell(&format!("cc -w {flags} $ROOT/tests/programs/layout.c -o layout && ./layout"));
    assert!(output.status.success(), "{python}: {}", text(&output.stderr));
    let parse = |(name, value): (&str, &str)| (name.to_owned(), value.parse().unwrap());
    text(&output.stdout).lines().filter_map(|line| line.split_once(' ')).map(parse).collect()
}

/// What a layout says, by the names of `layout.c`.
fn claims(layout: &Layout) -> Vec<(&'static str, usize)> {
    let (Position::Pointer(instruction, instructions), Entry::Marker(owner)) = (layout.position, layout.entry) else {
        panic!("every version since 3.12 has these");
    };
    let mut claims = vec![
        ("header", layout.header_bytes),
        ("PyThreadState.current_frame", layout.to_frame[0]),
        ("_PyInterpreterFrame.previous", layout.frame_back),
        ("_PyInterpreterFrame.f_executable", layout.frame_code),
        ("_PyInterpreterFrame.localsplus", layout.frame_variables),
        ("_PyInterpreterFrame.instr_ptr", instruction),
        ("_PyInterpreterFrame.owner", owner),
        ("PyCodeObject.co_code_adaptive", instructions),
        ("PyCodeObject.co_filename", layout.code_file),
        ("PyCodeObject.co_qualname", layout.code_name),
        ("PyCodeObject.co_firstlineno", layout.code_first_line),
        ("ascii_data", layout.string_data[0]),
        ("other_data", layout.string_data[1]),
        ("width_bit", layout.string_width_bit as usize),
    ];
    claims.extend(layout.code_lines.map(|offset| ("PyCodeObject.co_linetable", offset)));
    if let Some(copies) = layout.code_copies {
        claims.extend([("PyCodeObject.co_tlbc", copies.array), ("_PyInterpreterFrame.tlbc_index", copies.frame_index)]);
    }
    claims
}

/// One version's headers serve both of its builds, so this also checks a free-threaded build that is not here.
#[test]
fn the_offsets_are_those_of_the_headers_with_the_gil_and_without() {
    let recent: Vec<_> = pythons().into_iter().filter(|python| (13..=15).contains(&python.minor)).collect();
    for minor in (13..=15).filter(|&minor| recent.iter().all(|python| python.minor != minor)) {
        not_installed(&format!("the headers of Python 3.{minor}"));
    }
    for python in recent {
        let [usual, free] = [false, true].map(|is_free_threaded| {
            let (layout, measured) =
                (Layout::of(python.minor, is_free_threaded).unwrap(), measure(&python.path, is_free_threaded));
            for (name, offset) in claims(layout) {
                assert_eq!(measured[name], offset, "{name} of {}, free-threaded: {is_free_threaded}", python.path);
            }
            assert_eq!(layout.code_copies.is_some(), measured.contains_key("PyCodeObject.co_tlbc"));
            measured
        });
        // The search for holders reads these fields by the same offsets from the end of the header.
        let fields =
            |all: BTreeMap<String, usize>| Vec::from_iter(all.into_iter().filter(|one| one.0.starts_with('+')));
        let (usual, free) = (fields(usual), fields(free));
        assert!(!usual.is_empty() && usual == free, "{}: {usual:?} {free:?}", python.path);
    }
}
