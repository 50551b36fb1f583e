//! Reads `/proc/PID/smaps`: the kernel's figures for each mapping.

use crate::resident_bytes;
use leakline_recording::Books;
use std::ops::Range;

/// A listing may differ from the kernel's total by this many bytes, and by one part in so many.
const SLACK_BYTES: u64 = 1 << 20;
const SLACK_PART: u64 = 16;

/// What is behind a mapping.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Backing {
    #[default]
    Anonymous,
    SharedMemory,
    File,
    /// The agent, its tables or its rings.
    Leakline,
}

/// One of the kernel's mappings. It joins neighbours that are alike, and splits one whose parts differ.
#[derive(Default)]
pub struct Region {
    pub range: Range<u64>,
    pub backing: Backing,
    pub books: Books,
}

fn backing_of(name: &str) -> Backing {
    if name.starts_with("/memfd:leakline-") || name.contains("/leakline-agent-") {
        Backing::Leakline
    } else if ["/memfd:", "/SYSV", "/dev/zero", "/dev/shm/"].iter().any(|start| name.starts_with(start)) {
        Backing::SharedMemory
    } else if name.starts_with('/') {
        Backing::File
    } else {
        Backing::Anonymous
    }
}

fn parse(listing: &str) -> Option<Vec<Region>> {
    let (mut regions, mut name) = (Vec::<Region>::new(), "");
    for line in listing.lines() {
        if !line.starts_with(|c: char| c.is_ascii_uppercase()) {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
            // The text comes a piece at a time, and a mapping that grows between two pieces is in both.
            while regions.pop_if(|last| last.range.end > range.start).is_some() {}
            name = line.splitn(6, ' ').nth(5).unwrap_or_default().trim();
            regions.push(Region { range, backing: backing_of(name), ..Region::default() });
            continue;
        }
        let (region, (label, value)) = (regions.last_mut()?, line.split_once(':')?);
        let bytes = || Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024);
        match label {
            "Rss" => region.books.resident = bytes()?,
            "Anonymous" => region.books.anonymous = bytes()?,
            "Private_Dirty" => region.books.private = bytes()?,
            "Swap" => region.books.swapped = bytes()?,
            // The agent marks its own memory as neither dumped nor reserved.
            "VmFlags" if name.is_empty() && value.contains(" dd") && value.contains(" nr") => {
                region.backing = Backing::Leakline
            }
            _ => {}
        }
    }
    Some(regions)
}

fn is_about(bytes: u64, bounds: [u64; 2]) -> bool {
    let slack = SLACK_BYTES + bytes / SLACK_PART;
    bounds.iter().any(|&bound| bytes + slack >= bound) && bounds.iter().any(|&bound| bytes <= bound + slack)
}

/// A process's mappings, in the order of their addresses. Nothing if it has ended or would not hold still.
///
/// Memory that moves while the text is read is counted twice or not at all, so the sum is checked against the kernel's
/// own total. That total is only approximate on some kernels, so two listings that agree are believed as well.
pub fn read(pid: u32) -> Option<Vec<Region>> {
    let mut first_sum = None;
    for _ in 0..2 {
        let before = resident_bytes(pid)?;
        let regions = parse(&String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/smaps")).ok()?))?;
        let after = resident_bytes(pid).filter(|&bytes| bytes > 0)?;
        let sum = regions.iter().map(|region| region.books.resident).sum();
        if is_about(sum, [before, after]) || first_sum.is_some_and(|first| is_about(sum, [first; 2])) {
            return Some(regions);
        }
        first_sum = Some(sum);
    }
    None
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
        let sizes: Vec<u64> = parse(&listing).unwrap().iter().map(|region| region.books.resident / 1024).collect();
        assert_eq!(sizes, [4, 20, 4]);
    }

    #[test]
    fn a_sum_is_believed_only_near_the_totals_before_and_after_it() {
        let is_believed = |mib: u64| is_about(mib << 20, [265 << 20, 240 << 20]);
        assert_eq!([120, 235, 250, 270, 479].map(is_believed), [false, true, true, true, false]);
    }
}
