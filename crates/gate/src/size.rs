//! Sizes as people type them.

const GENERAL_ADVICE: &str =
    "write a number of zero or more, as in 4096, 2K or 1.5 MiB; the units are B, KiB, MiB, GiB and TiB";

/// Why some text is not a size.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a size: {advice}")]
pub struct SizeError {
    text: String,
    advice: &'static str,
}

/// Reads a size such as `4096`, `2K`, `2KiB` or `1.5 mb`, to the nearest byte.
///
/// Letter case does not matter, and every unit is a power of 1024, as in the reports.
///
/// ```
/// assert_eq!(leakline_gate::parse_size("1.5 kb"), Ok(1536));
/// ```
pub fn parse_size(text: &str) -> Result<u64, SizeError> {
    let error = |advice| SizeError { text: text.into(), advice };
    if text.contains(',') {
        return Err(error("a comma can be read in two ways, so write 1500 or 1.5"));
    }
    let words_with_digits = text.split_whitespace().filter(|word| word.contains(char::is_numeric)).count();
    if words_with_digits != 1 {
        return Err(error(GENERAL_ADVICE));
    }
    // The crate that reads it knows no word for bytes, only the plain space, and no number that starts with its point.
    let plain = text.to_ascii_lowercase().replace(|c: char| c.is_whitespace() || c == '_', "");
    let plain = plain.replace("bytes", "b").replace("byte", "b");
    let plain = if plain.starts_with('.') { format!("0{plain}") } else { plain };
    parse_size::Config::new().with_binary().parse_size(plain).map_err(|cause| match cause {
        parse_size::Error::PosOverflow => error("it must be less than 16 EiB"),
        _ => error(GENERAL_ADVICE),
    })
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (bytes, spellings) in [
            (0, &["0", "0K", "0.4"][..]),
            (1, &["1b", "1 B", "1 byte", "1Bytes", "0.5", "001"]),
            (1000, &["1000", "1_000 bytes", "1000.", "1000.0"]),
            (2 << 10, &["2048", "2K", "2k", "2 kB", "2Ki", "2KiB", "2\tK", "2\u{a0}KiB", "2.k"]),
            (3 << 19, &["1.5M", " 1.5 mb ", "1.5Mi", "1.5 MIB"]),
            (1 << 29, &[".5G", "0.5 GB", ".5gi", "0.5GiB"]),
            (1 << 40, &["1T", "1tb", "1Ti", "1 TiB"]),
            (102, &["0.1K"]),
        ] {
            for text in spellings {
                assert_eq!(parse_size(text), Ok(bytes), "{text}");
            }
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_advice() {
        for (advice, spellings) in [
            ("a number of zero or more", &["", " ", "K", ".", ".K", "-1", "+1", "1.2.3", "nan", "inf", "two"][..]),
            ("a comma", &["1,5M", "1,500"]),
            ("the units are", &["2 KX", "0x10", "1K2", "1 000", "1 5G", "1 bit", "50%"]),
            ("less than 16 EiB", &["99999999999T", "18446744073709551616"]),
        ] {
            for text in spellings {
                let message = parse_size(text).unwrap_err().to_string();
                assert!(
                    message.starts_with(&format!("`{text}` is not a size")) && message.contains(advice),
                    "{message}"
                );
            }
        }
    }
}
