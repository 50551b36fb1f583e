//! Puts a few lines of source into a recording, so that its report can show them on any machine.

use leakline_platform::files::open_without_waiting;
use leakline_recording::{Excerpt, Frame, Recording, Stack, cells};
use leakline_verdict::{Finding, Judgement};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

/// The lines on each side of a frame's line.
const CONTEXT: u32 = 3;
/// The innermost frames of a stack that get an excerpt, and the most of all stacks together.
const FRAMES: usize = 6;
const PLACES: usize = 120;
/// A longer line is cut, since generated source can have a whole file in one.
const LINE_CHARS: usize = 200;
/// A larger file gets no excerpts.
const FILE_BYTES: u64 = 8 << 20;

/// Adds the source around the frames of the faults, their retains and their holders, where it can be read.
pub fn add(recording: &mut Recording, judgement: &Judgement) {
    add_where(recording, judgement, |_| true);
}

/// Does as [`add`] does, for some frames only.
pub fn add_where(recording: &mut Recording, judgement: &Judgement, is_wanted: impl Fn(&Frame) -> bool) {
    let mut excerpts = Vec::new();
    for (file, lines) in wanted_lines(recording, judgement, is_wanted) {
        // A cell is no file, and its source came with its number.
        if !cells::is_numbered(file)
            && let Some(text) = read(file)
        {
            excerpts.extend(cut(file, &text, &lines));
        }
    }
    recording.run.excerpts.extend(excerpts);
}

/// The lines that get an excerpt, by file. The worst faults come first, and so are the last to go without.
fn wanted_lines<'a>(
    recording: &'a Recording,
    judgement: &Judgement,
    is_wanted: impl Fn(&Frame) -> bool,
) -> BTreeMap<&'a str, BTreeSet<u32>> {
    let mut wanted = BTreeMap::<&str, BTreeSet<u32>>::new();
    let mut count = 0;
    for stack in judgement.findings.iter().filter(|finding| finding.is_fault()).flat_map(stacks_of) {
        let own = stack.iter().filter(|&&id| !judgement.plumbing[id as usize]);
        let frames = own.map(|&id| &recording.frames[id as usize]).filter(|frame| is_wanted(frame));
        for (file, line) in frames.filter_map(|frame| frame.file.as_deref().zip(frame.line)).take(FRAMES) {
            count += usize::from(wanted.entry(file).or_default().insert(line));
            if count == PLACES {
                return wanted;
            }
        }
    }
    wanted
}

/// Every stack that a report shows for a finding.
fn stacks_of(finding: &Finding) -> impl Iterator<Item = &Stack> {
    let of_misuse = finding.misuse.iter().flat_map(|misuse| [&misuse.other, &misuse.created]);
    let of_holder = finding.held_by.iter().flat_map(|held_by| &held_by.path).map(|step| &step.stack);
    [&finding.stack].into_iter().chain(&finding.retains).chain(of_misuse).chain(of_holder)
}

/// The text of a source file, if it is one.
fn read(path: &str) -> Option<String> {
    let path = &leakline_platform::attach::in_programs_files(Path::new(path));
    // Opening a pipe would wait, and opening a device may do something.
    std::fs::metadata(path).ok().filter(|found| found.is_file() && found.len() <= FILE_BYTES)?;
    let file = open_without_waiting(path).ok()?;
    let mut bytes = Vec::new();
    file.take(FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // A recording holds none of the program's data, so a binary file gives no excerpt.
    (!text.contains('\0')).then(|| text.into_owned())
}

/// Cuts the excerpts around the wanted lines out of a text. Excerpts that would touch are one.
pub fn cut(file: &str, text: &str, wanted: &BTreeSet<u32>) -> Vec<Excerpt> {
    let is_near = |number: u32| wanted.range(number.saturating_sub(CONTEXT)..=number + CONTEXT).next().is_some();
    let mut excerpts = Vec::<Excerpt>::new();
    for (number, line) in (1..).zip(text.lines()).filter(|&(number, _)| is_near(number)) {
        let mut chars = line.trim_end().chars();
        let mut line: String = chars.by_ref().take(LINE_CHARS).collect();
        if chars.next().is_some() {
            line.push('…');
        }
        match excerpts.last_mut().filter(|last| last.first_line + last.lines.len() as u32 == number) {
            Some(last) => last.lines.push(line),
            None => excerpts.push(Excerpt { file: file.into(), first_line: number, lines: vec![line] }),
        }
    }
    excerpts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(bytes: &[u8]) -> Option<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path().to_str().unwrap())
    }

    #[test]
    fn any_text_file_gives_plain_lines_of_bounded_length() {
        let text = read_back(&[b"\xef\xbb\xbfone\r\ncaf\xe9\r\n", &[b'x'; 500][..]].concat()).unwrap();
        let lines = &cut("a.c", &text, &[1].into())[0].lines;
        assert_eq!(lines[..], ["one", "caf\u{fffd}", &format!("{}…", "x".repeat(LINE_CHARS))]);
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = "\u{feff}// Größe\n".encode_utf16().flat_map(order).collect();
            assert_eq!(read_back(&bytes).unwrap(), "// Größe\n");
        }
    }

    #[test]
    fn only_regular_text_files_of_modest_size_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        assert_eq!(
            [&pipe, folder.path(), &folder.path().join("missing")].map(|path| read(path.to_str()?)),
            [None, None, None]
        );
        assert_eq!(read_back(b"\x7fELF\0"), None);
        assert_eq!(read_back(&vec![b'\n'; FILE_BYTES as usize + 1]), None);
    }

    #[test]
    fn near_lines_share_an_excerpt_and_lines_past_the_end_have_none() {
        let excerpts = cut("a.c", &"line\n".repeat(40), &[2, 8, 30, 90].into());
        assert_eq!(
            excerpts.iter().map(|one| (one.first_line, one.lines.len())).collect::<Vec<_>>(),
            [(1, 11), (27, 7)]
        );
    }
}
