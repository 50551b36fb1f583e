//! From a file's bytes to its text.

use crate::{ConfigError, MAX_FILE_BYTES};

/// Takes UTF-8, or what a byte order mark names, with any kind of line end.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, ConfigError> {
    let error = |line, message: &str| ConfigError { file: file.into(), line, message: message.into() };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(error(
            None,
            "it is larger than 1 MiB, too large for a configuration; check that it is the right file",
        ));
    }
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).map(|index| index + 1);
        return Err(error(line, &format!("this is not {} text; save the file as UTF-8", encoding.name())));
    }
    Ok(text)
}
