//! Reads a code object's table of lines, in the format that it has had since Python 3.11.
//!
//! The interpreter has a function for this, but in a free-threaded build that uses state which other threads change
//! under a lock, and no hook may take one.

/// Only the first byte of an entry has this bit. The next four say which form it has, and the last three how many
/// instructions it covers, less one.
const STARTS_ENTRY: u8 = 0x80;
const INSTRUCTION_BYTES: usize = 2;

/// The line of the instruction that starts so many bytes into the code. Nothing if it has none.
pub fn line_at(table: &[u8], first_line: u32, offset: usize) -> Option<u32> {
    let (mut line, mut end) = (first_line, 0);
    for entry in table.chunk_by(|_, next| next & STARTS_ENTRY == 0) {
        let (head, rest) = entry.split_first()?;
        let step = match head >> 3 & 15 {
            // These instructions have no line.
            15 => None,
            // A number follows that says how far the line moves.
            13 | 14 => Some(signed_number(rest)),
            // The line moves by 0, 1 or 2.
            form @ 10..=12 => Some(i32::from(form) - 10),
            _ => Some(0),
        };
        line = line.wrapping_add_signed(step.unwrap_or(0));
        end += (usize::from(head & 7) + 1) * INSTRUCTION_BYTES;
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// A number has six bits in each byte, the lowest first, and the seventh says that more follow. Its lowest is the sign.
fn signed_number(bytes: &[u8]) -> i32 {
    const MORE: u8 = 0x40;
    let length = 1 + bytes.iter().take_while(|&byte| byte & MORE != 0).count();
    let bits = bytes.iter().take(length).rev().fold(0u32, |bits, byte| bits << 6 | u32::from(byte & (MORE - 1)));
    let size = (bits >> 1) as i32;
    if bits & 1 == 1 { -size } else { size }
}
