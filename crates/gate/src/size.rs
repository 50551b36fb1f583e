//! Sizes as people type them.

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
    let plain = text.trim().to_ascii_lowercase().replace('_', "");
    if plain.contains(',') {
        return Err(error("a comma can be read in two ways, so write 1500 or 1.5"));
    }
    let (number, unit) = plain.split_at(plain.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(plain.len()));
    let number: f64 = number.parse().map_err(|_| error("write a number of zero or more, as in 4096, 2K or 1.5 MiB"))?;
    let power = match unit.trim_start() {
        "" | "b" | "byte" | "bytes" => 0,
        "k" | "kb" | "ki" | "kib" => 1,
        "m" | "mb" | "mi" | "mib" => 2,
        "g" | "gb" | "gi" | "gib" => 3,
        "t" | "tb" | "ti" | "tib" => 4,
        _ => return Err(error("the units are B, KiB, MiB, GiB and TiB")),
    };
    let bytes = (number * 1024f64.powi(power)).round();
    if bytes < u64::MAX as f64 { Ok(bytes as u64) } else { Err(error("it must be less than 16 EiB")) }
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        let sizes = ["4096", "2K", "2KiB", " 1.5 mb ", "0", "1_000 bytes", ".5G"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [4096, 2048, 2048, 3 << 19, 0, 1000, 1 << 29]);
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in ["", "K", "-1", "1,5M", "1.2.3", "2 KX", "nan", "1 000", "99999999999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
