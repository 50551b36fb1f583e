//! Numbers and names as people read them.

use leakline_recording::{Amount, Resource};
use leakline_verdict::Rate;

/// A size, to three digits: `391 KiB`.
pub fn bytes(bytes: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = (0..UNITS.len() - 1).take_while(|&power| bytes >= 999.5 * 1024f64.powi(power as i32)).count();
    format!("{} {}", number(bytes / 1024f64.powi(power as i32)), UNITS[power])
}

/// A number with as many decimals as matter.
pub fn number(value: f64) -> String {
    let decimals = match value {
        9.95.. => return count(value.round() as u64),
        0.995.. => 1,
        _ if value > 0.0 => (1 - value.log10().floor() as i32).min(9) as usize,
        _ => return "0".into(),
    };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `21,000`.
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A large number to two digits: `21,000`, `67 million`.
pub fn roughly(value: f64) -> String {
    match value {
        0.995e9.. => format!("{} billion", roughly(value / 1e9)),
        0.995e6.. => format!("{} million", roughly(value / 1e6)),
        100.0.. => {
            let unit = 10f64.powf(value.log10().floor() - 1.0);
            count(((value / unit).round() * unit) as u64)
        }
        _ => number(value),
    }
}

/// `40 s`, `12 minutes`, `3.5 hours`, `80 days`.
pub fn duration(seconds: f64) -> String {
    let units = [(31_557_600.0, "years"), (86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "s"));
    format!("{} {unit}", roughly(seconds / size))
}

/// `1 pass`, `200 passes`.
pub fn counted(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(value), if value == 1 { one } else { many })
}

fn quantity(resource: Resource, objects: f64, size: f64) -> String {
    let (objects_text, name) = (number(objects), resource.name());
    let plural = if objects_text == "1" { "" } else { "s" };
    let (what, noun) = match resource {
        Resource::Heap => ("heap", "block"),
        Resource::Mmap => ("mapped memory", "mapping"),
        Resource::Pool => ("a pool", "block"),
        Resource::FileMapping => ("mapped files or shared memory", "mapping"),
        Resource::Descriptor => return format!("{objects_text} file descriptor{plural}"),
        Resource::Handle => return format!("{objects_text} handle{plural}"),
        Resource::Thread => return format!("{objects_text} thread{plural}"),
        // Objects that are replaced by ever larger ones grow in size and not in number.
        _ if size > 0.0 && objects_text == "0" => return format!("{} of {name}", bytes(size)),
        _ if size > 0.0 => return format!("{objects_text} {name} ({})", bytes(size)),
        _ => return format!("{objects_text} {name}"),
    };
    match &objects_text[..] {
        "0" => format!("{} of {what}", bytes(size)),
        "1" => format!("{} of {what} (1 {noun})", bytes(size)),
        _ => format!("{} of {what} ({objects_text} {noun}s)", bytes(size)),
    }
}

/// `1 cl_mem (391 KiB)`, `48 B of heap (1 block)`.
pub fn rate(resource: Resource, rate: Rate) -> String {
    quantity(resource, rate.objects, rate.bytes)
}

/// `4 MiB of resident heap`: the pages that were touched, however many blocks they lie in.
pub fn resident(resource: Resource, size: f64) -> String {
    let what = match resource {
        Resource::Heap => "heap",
        Resource::Pool => "memory in a pool",
        Resource::FileMapping => "pages of mapped files or shared memory",
        _ => "mapped memory",
    };
    format!("{} of resident {what}", bytes(size))
}

/// As [`rate`], for what is held.
pub fn amount(resource: Resource, amount: Amount) -> String {
    quantity(resource, amount.objects as f64, amount.bytes as f64)
}

/// `the heap of libfoo.so`.
pub fn owned(resource: Resource, owner: &str) -> String {
    let what = match resource {
        Resource::Mmap => "mapped memory",
        Resource::FileMapping => "file-backed or shared memory",
        Resource::Descriptor => "set of open descriptors",
        Resource::Handle => "set of open handles",
        Resource::Thread => "set of threads",
        _ => resource.name(),
    };
    format!("the {what} of {owner}")
}

/// Whether a character steers a terminal, or the direction of the text around it.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from the program, with whatever would steer a terminal written out as an escape.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// A word that a shell reads back unchanged.
fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-+./:=@%,".contains(c));
    printable(&if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) })
}

/// A word as it is typed on the system that made a recording. The shells of Windows share only the double quotes.
pub fn typed_on(system: &str, text: &str) -> String {
    if !system.starts_with("Windows") {
        return shell_word(text);
    }
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || r"_-+./:\".contains(c));
    printable(&if is_plain { text.to_owned() } else { format!("\"{}\"", text.replace('"', "\\\"")) })
}

/// An exit status. A negative one is a code of Windows, such as that for a crash, and those are known in hexadecimal.
pub fn status(status: i32) -> String {
    if status < 0 { format!("{status:#X}") } else { status.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts_read_as_people_write_them() {
        let sizes = [0.0, 0.75, 48.0, 999.7, 400_000.0, 1_572_864.0, 8.0 * 1024f64.powi(3)].map(bytes);
        assert_eq!(sizes, ["0 B", "0.75 B", "48 B", "0.98 KiB", "391 KiB", "1.5 MiB", "8 GiB"]);
        assert_eq!([0.1, 0.999, 12.4, 1234.0].map(number), ["0.1", "1", "12", "1,234"]);
        assert_eq!([21_474.8, 67_108_864.0, 3.2].map(roughly), ["21,000", "67 million", "3.2"]);
    }

    #[test]
    fn growth_in_size_alone_has_no_count() {
        let growth = |objects| rate(Resource::ClMem, Rate { bytes: 16_384.0, objects });
        assert_eq!([0.0, 1.0].map(growth), ["16 KiB of cl_mem", "1 cl_mem (16 KiB)"]);
    }

    #[test]
    fn names_lose_their_power_over_the_terminal() {
        assert_eq!(printable("a\x1b[2Jb\n"), r"a\u{1b}[2Jb\n");
        assert_eq!([r"C:\a\b.exe", "my app"].map(|word| typed_on("Windows 10", word)), [r"C:\a\b.exe", r#""my app""#]);
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
