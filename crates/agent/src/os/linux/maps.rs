//! The process's own mappings, as `/proc/self/maps` lists them.

use super::file::File;
use std::ops::Range;

/// One line of the list.
pub struct Mapping<'a> {
    pub addresses: Range<usize>,
    pub is_shared: bool,
    pub is_writable: bool,
    /// Empty unless it maps a file.
    pub path: &'a [u8],
}

impl Mapping<'_> {
    fn parse(line: &[u8]) -> Option<Mapping<'_>> {
        let mut fields = line.split(|byte| b"- ".contains(byte));
        let mut bound = || usize::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok();
        let access = line.split(|&byte| byte == b' ').nth(1)?;
        let path = line.iter().position(|&byte| byte == b'/').map_or(&[][..], |start| &line[start..]);
        let (is_shared, is_writable) = (access.ends_with(b"s"), access.starts_with(b"rw"));
        Some(Mapping { addresses: bound()?..bound()?, is_shared, is_writable, path })
    }
}

/// Visits the mappings, and returns the first that `is_last` accepts. `scratch` must be longer than any line.
pub fn visit(scratch: &mut [u8], mut is_last: impl FnMut(Mapping) -> bool) -> Option<Mapping<'_>> {
    let maps = File::open(c"/proc/self/maps", libc::O_RDONLY)?;
    let (mut start, mut end) = (0, 0);
    loop {
        let Some(length) = scratch[start..end].iter().position(|&byte| byte == b'\n') else {
            scratch.copy_within(start..end, 0);
            (start, end) = (0, end - start);
            end += Some(maps.read(&mut scratch[end..])).filter(|&read| read > 0)?;
            continue;
        };
        if is_last(Mapping::parse(&scratch[start..start + length])?) {
            return Mapping::parse(&scratch[start..start + length]);
        }
        start += length + 1;
    }
}

/// The file that is mapped at an address.
pub fn path_at(address: usize, scratch: &mut [u8]) -> Option<&[u8]> {
    let mapping = visit(scratch, |mapping| mapping.addresses.contains(&address))?;
    Some(mapping.path).filter(|path| !path.is_empty())
}
