//! From a file's bytes to its text, however an editor saved it.

use crate::{ConfigError, MAX_FILE_BYTES};

/// Takes UTF-8 or UTF-16, with or without a byte order mark, and any kind of line end.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, ConfigError> {
    let error = |line, message: &str| ConfigError { file: file.into(), line, message: message.into() };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(error(
            None,
            "it is larger than 1 MiB, too large for a configuration; check that it is the right file",
        ));
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok().filter(|_| rest.is_empty()).ok_or_else(|| error(None, "its UTF-16 is damaged; save it as UTF-8"))
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.into()).map_err(|invalid| {
            let line = bytes[..invalid.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            error(Some(line), "this is not UTF-8 text; save the file as UTF-8")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
