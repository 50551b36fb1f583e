//! Reads the headers that a loaded module has at its start.

use crate::LoadedLayout;
use object::LittleEndian;
use object::elf::{FileHeader64, PF_W, PT_LOAD, PT_TLS};
use object::read::elf::{FileHeader, ProgramHeader};

/// No segment is taken to be larger, since the headers are in the program's memory and may say anything.
const MAX_SEGMENT_BYTES: u64 = 1 << 36;

/// The layout of the module that is loaded at `start`, from the first `bytes` there. Nothing if no module is there.
pub fn loaded_layout(start: u64, bytes: &[u8]) -> Option<LoadedLayout> {
    let segments = FileHeader64::<LittleEndian>::parse(bytes).ok()?.program_headers(LittleEndian, bytes).ok()?;
    let of_type = |wanted: u32| segments.iter().filter(move |segment| segment.p_type(LittleEndian) == wanted);
    let bias = start.wrapping_sub(of_type(PT_LOAD).next()?.p_vaddr(LittleEndian));
    let mut data = Vec::new();
    for segment in of_type(PT_LOAD).filter(|segment| segment.p_flags(LittleEndian) & PF_W != 0) {
        let first = bias.wrapping_add(segment.p_vaddr(LittleEndian));
        data.push(first..first.saturating_add(segment.p_memsz(LittleEndian).min(MAX_SEGMENT_BYTES)));
    }
    let thread_local_bytes = of_type(PT_TLS).next().map_or(0, |segment| segment.p_memsz(LittleEndian));
    Some(LoadedLayout { bias, data, thread_local_bytes, thread_local_table: None })
}
