//! Reads the headers that a loaded module has at its start.

use crate::LoadedLayout;
use object::LittleEndian;
use object::pe::{IMAGE_DIRECTORY_ENTRY_TLS, IMAGE_SCN_MEM_WRITE, ImageDosHeader, ImageNtHeaders64};
use object::read::pe::ImageNtHeaders;

/// Nothing for a module of another format.
pub fn loaded_layout(start: u64, bytes: &[u8]) -> Option<LoadedLayout> {
    let mut offset = ImageDosHeader::parse(bytes).ok()?.nt_headers_offset().into();
    let (headers, directories) = ImageNtHeaders64::parse(bytes, &mut offset).ok()?;
    let sections = headers.sections(bytes, offset).ok()?;
    let writable = sections.iter().filter(|one| one.characteristics.get(LittleEndian) & IMAGE_SCN_MEM_WRITE != 0);
    let at = |offset: u32| start.saturating_add(offset.into());
    let data =
        writable.map(|one| one.pe_address_range()).map(|(first, bytes)| at(first)..at(first.saturating_add(bytes)));
    let thread_local_table = directories.get(IMAGE_DIRECTORY_ENTRY_TLS).map(|table| at(table.address_range().0));
    Some(LoadedLayout { bias: start, data: data.collect(), thread_local_bytes: 0, thread_local_table })
}
