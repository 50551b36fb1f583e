//! The mappings of a process, from `/proc/PID/maps` and `/proc/PID/smaps`.
//!
//! These are parsed here, and not by `procfs`. It fills a hash table for each mapping of `smaps`, so a listing of
//! 30,000 mappings took it 237 ms against 132 ms here, of which 106 ms were the kernel's. A run takes many such
//! listings. The lines of `maps` are in `smaps` too, so one parser serves both.

use super::proc;
use super::process::resident_bytes;
use crate::memory::{Backing, MappingUsage, Region};
use std::io;
use std::ops::Range;

/// A listing may differ from the kernel's total by this many bytes, and by one part in so many.
const SLACK_BYTES: u64 = 1 << 20;
const SLACK_PART: u64 = 16;
/// How the names of mappings of shared memory begin.
const SHARED_MEMORY_NAMES: [&str; 4] = ["/memfd:", "/SYSV", "/dev/zero", "/dev/shm/"];

/// A line of `maps`. In `smaps`, the same line comes before the figures of each mapping.
pub(super) struct Heading<'a> {
    pub addresses: Range<u64>,
    /// Four letters, such as `rw-p`.
    pub access: &'a str,
    pub file_offset: u64,
    /// A path, a word in brackets, or nothing.
    pub name: &'a str,
}

impl Heading<'_> {
    pub fn parse(line: &str) -> Option<Heading<'_>> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let access = fields.next()?;
        let file_offset = hex(fields.next()?)?;
        // The device and the inode come before the name.
        let name = fields.nth(2).unwrap_or_default().trim_start();
        Some(Heading { addresses: hex(start)?..hex(end)?, access, file_offset, name })
    }

    fn backing(&self) -> Backing {
        if self.name.starts_with("/memfd:leakline-") || self.name.contains("/leakline-agent-") {
            Backing::Leakline
        } else if SHARED_MEMORY_NAMES.iter().any(|start| self.name.starts_with(start)) {
            Backing::SharedMemory
        } else if self.name.starts_with('/') {
            Backing::File
        } else {
            Backing::Anonymous
        }
    }

    /// A shared mapping may be a device's, where even a read has effects. `[vvar]` and its like are the kernel's.
    pub fn is_safe_to_read(&self) -> bool {
        let is_readable_and_private = self.access.starts_with('r') && self.access.ends_with('p');
        is_readable_and_private && !self.name.starts_with("/dev/") && !self.name.starts_with("[v")
    }
}

/// The mappings that are safe to read from outside, in the order of their addresses.
pub fn readable_regions(pid: u32) -> io::Result<Vec<Region>> {
    let listing = proc::text(pid, "maps")?;
    let mut regions = Vec::new();
    for heading in listing.lines().filter_map(Heading::parse).filter(Heading::is_safe_to_read) {
        let Heading { addresses, access, file_offset, name } = heading;
        let path = if name.starts_with('/') { name.trim_end_matches(" (deleted)") } else { "" };
        regions.push(Region { addresses, is_writable: access.contains('w'), file_offset, path: path.into() });
    }
    Ok(regions)
}

/// The figures for each mapping of a process, in the order of their addresses. Gives nothing if the process has ended,
/// or if its memory would not hold still. Asking costs in proportion to the size of the process.
pub fn usage_by_mapping(pid: u32) -> Option<Vec<MappingUsage>> {
    // Memory that moves while the text is read is counted twice or not at all, so the sum is checked against the
    // kernel's own total. That total is only approximate on some kernels, so two listings that agree are believed as
    // well.
    let mut first_sum = None;
    for _ in 0..2 {
        let total_before = resident_bytes(pid)?;
        let mappings = parse_smaps(&proc::text(pid, "smaps").ok()?)?;
        let total_after = resident_bytes(pid).filter(|&bytes| bytes > 0)?;
        let sum = mappings.iter().map(|mapping| mapping.resident_bytes).sum();
        let agrees_with_first = first_sum.is_some_and(|first| is_about(sum, [first, first]));
        if is_about(sum, [total_before, total_after]) || agrees_with_first {
            return Some(mappings);
        }
        first_sum = Some(sum);
    }
    None
}

fn parse_smaps(listing: &str) -> Option<Vec<MappingUsage>> {
    let mut mappings = Vec::<MappingUsage>::new();
    let mut is_nameless = false;
    for line in listing.lines() {
        let is_figure = line.starts_with(|first: char| first.is_ascii_uppercase());
        if !is_figure {
            let heading = Heading::parse(line)?;
            // The text comes a piece at a time, and a mapping that grows between two pieces is in both.
            while mappings.pop_if(|last| last.addresses.end > heading.addresses.start).is_some() {}
            is_nameless = heading.name.is_empty();
            let backing = heading.backing();
            mappings.push(MappingUsage { addresses: heading.addresses, backing, ..MappingUsage::default() });
            continue;
        }
        let mapping = mappings.last_mut()?;
        let (label, value) = line.split_once(':')?;
        let bytes = || Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024);
        match label {
            "Rss" => mapping.resident_bytes = bytes()?,
            "Anonymous" => mapping.anonymous_bytes = bytes()?,
            "Private_Dirty" => mapping.private_bytes = bytes()?,
            "Swap" => mapping.swapped_bytes = bytes()?,
            // The agent marks its own memory as neither dumped nor reserved.
            "VmFlags" if is_nameless && value.contains(" dd") && value.contains(" nr") => {
                mapping.backing = Backing::Leakline
            }
            _ => {}
        }
    }
    Some(mappings)
}

/// Whether a sum lies between two totals, in either order, or within the slack of them.
fn is_about(sum: u64, [first, second]: [u64; 2]) -> bool {
    let slack = SLACK_BYTES + sum / SLACK_PART;
    sum + slack >= first.min(second) && sum <= first.max(second) + slack
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_that_is_listed_twice_counts_once() {
        let entry =
            |range: &str, kib: u32| format!("{range} rw-p 00000000 00:00 0   [heap]\nRss:  {kib} kB\nVmFlags: rd\n");
        let listing =
            [entry("1000-2000", 4), entry("4000-6000", 8), entry("4000-9000", 20), entry("9000-a000", 4)].concat();
        let sizes: Vec<u64> = parse_smaps(&listing).unwrap().iter().map(|one| one.resident_bytes / 1024).collect();
        assert_eq!(sizes, [4, 20, 4]);
    }

    #[test]
    fn a_sum_is_believed_only_near_the_totals_before_and_after_it() {
        let is_believed = |mib: u64| is_about(mib << 20, [265 << 20, 240 << 20]);
        assert_eq!([120, 235, 250, 270, 479].map(is_believed), [false, true, true, true, false]);
    }
}
