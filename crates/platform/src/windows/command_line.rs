//! The command line for a program. On Windows it is one text, which each program splits in its own way.

use super::handles::text_at;
use std::ffi::OsString;
use std::os::windows::ffi::OsStrExt;
use windows_sys::Win32::System::Environment::GetCommandLineW;

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;
const BLANKS: [u16; 2] = [b' ' as u16, b'\t' as u16];

/// The line for some words, with a zero at its end. The last words of leakline's own line stay exactly as they were typed.
pub fn of(words: &[OsString]) -> Vec<u16> {
    let own_words: Vec<OsString> = std::env::args_os().collect();
    // SAFETY: the line lasts as long as the process, and nothing here changes it.
    let own_line = unsafe { text_at(GetCommandLineW()) };
    let starts = starts_of_words(own_line);
    let mut line = if own_words.ends_with(words) && starts.len() == own_words.len() {
        own_line[starts[starts.len() - words.len()]..].to_vec()
    } else {
        words.iter().map(quoted).collect::<Vec<_>>().join(&BLANKS[0])
    };
    line.push(0);
    line
}

/// Where the words of a line start, by the rules of the C runtime.
fn starts_of_words(line: &[u16]) -> Vec<usize> {
    let (mut starts, mut is_in_word, mut is_quoted, mut is_escaped) = (Vec::new(), false, false, false);
    for (index, &unit) in line.iter().enumerate() {
        let was_in_word = std::mem::replace(&mut is_in_word, is_quoted || !BLANKS.contains(&unit));
        if is_in_word && !was_in_word {
            starts.push(index);
        }
        is_quoted ^= unit == QUOTE && !is_escaped;
        is_escaped = unit == BACKSLASH && !is_escaped;
    }
    starts
}

/// A word in the form from which the C runtime reads it back. Backslashes are doubled only before a quote.
fn quoted(word: &OsString) -> Vec<u16> {
    let (mut text, mut backslashes) = (vec![QUOTE], 0);
    for unit in word.encode_wide() {
        if unit == QUOTE {
            text.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        text.push(unit);
    }
    text.extend(std::iter::repeat_n(BACKSLASH, backslashes).chain([QUOTE]));
    text
}
