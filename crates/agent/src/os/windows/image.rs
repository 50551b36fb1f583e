//! Reads the headers and the tables of a loaded module. `GetProcAddress` would take the loader's lock.

use std::ffi::CStr;
use std::ops::Range;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DIRECTORY_ENTRY_EXCEPTION, IMAGE_DIRECTORY_ENTRY_EXPORT, IMAGE_NT_HEADERS64, IMAGE_SCN_MEM_EXECUTE,
    IMAGE_SECTION_HEADER,
};
use windows_sys::Win32::System::SystemServices::{IMAGE_DOS_HEADER, IMAGE_EXPORT_DIRECTORY};

/// A table of offsets from the start of an image.
type Offsets = &'static [Unaligned<u32>];

/// A function's entry in the table for unwinding: where it starts and ends, and where its description is.
pub type FunctionEntry = [u32; 3];

/// Linkers do not align all their tables.
#[repr(C, packed)]
struct Unaligned<T>(T);

impl<T: Copy> Unaligned<T> {
    fn get(&self) -> T {
        self.0
    }
}

/// A module, which must stay loaded while this is used. An *offset* counts from its start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Exports {
    pub(super) start: usize,
}

impl Exports {
    pub fn is_agent(self) -> bool {
        unsafe extern "C" {
            static __ImageBase: u8;
        }
        self.start == &raw const __ImageBase as usize
    }

    pub(super) fn headers(self) -> &'static IMAGE_NT_HEADERS64 {
        // SAFETY: a loaded module starts with these two headers, which the loader has checked.
        unsafe { &*((self.start + (*(self.start as *const IMAGE_DOS_HEADER)).e_lfanew as usize) as *const _) }
    }

    pub(super) fn bytes(self) -> usize {
        self.headers().OptionalHeader.SizeOfImage as usize
    }

    /// So many values from an offset on. Nothing if they would reach past the module.
    fn table<T>(self, offset: u32, count: usize) -> Option<&'static [Unaligned<T>]> {
        let is_inside = offset != 0 && offset as usize + count * size_of::<T>() <= self.bytes();
        // SAFETY: they lie in the module. Callers read only the loader's tables, which are all integers.
        is_inside.then(|| unsafe { std::slice::from_raw_parts((self.start + offset as usize) as *const _, count) })
    }

    pub(super) fn read<T: Copy + 'static>(self, offset: u32) -> Option<T> {
        self.table(offset, 1)?.first().map(Unaligned::get)
    }

    pub(super) fn text(self, offset: u32) -> Option<&'static CStr> {
        // SAFETY: it starts in the module, and the loader too takes it for a C string.
        self.table::<u8>(offset, 1).map(|first| unsafe { CStr::from_ptr(first.as_ptr().cast()) })
    }

    /// The offsets of one of the tables that the header lists.
    pub(super) fn directory(self, index: u16) -> Range<u32> {
        let header = &self.headers().OptionalHeader;
        let (all, count) = (header.DataDirectory, header.NumberOfRvaAndSizes);
        let found = all.get(usize::from(index)).filter(|_| u32::from(index) < count);
        found.map_or(0..0, |one| one.VirtualAddress..one.VirtualAddress.saturating_add(one.Size))
    }

    pub(super) fn sections(self) -> impl DoubleEndedIterator<Item = IMAGE_SECTION_HEADER> {
        let headers = self.headers();
        let first = &raw const headers.OptionalHeader as usize + usize::from(headers.FileHeader.SizeOfOptionalHeader);
        let sections = self.table((first - self.start) as u32, headers.FileHeader.NumberOfSections.into());
        sections.unwrap_or_default().iter().map(Unaligned::get)
    }

    pub(super) fn is_code(self, offset: u32) -> bool {
        let section = self.sections().rfind(|section| section.VirtualAddress <= offset);
        section.is_some_and(|section| section.Characteristics & IMAGE_SCN_MEM_EXECUTE != 0)
    }

    /// The offsets of the exported names, in their order, and a function from an index among them to the offset of what
    /// has that name.
    fn exported(self) -> Option<(Offsets, impl Fn(usize) -> Option<u32>)> {
        let directory = self.directory(IMAGE_DIRECTORY_ENTRY_EXPORT);
        let header = self.read::<IMAGE_EXPORT_DIRECTORY>(directory.start)?;
        let numbers = self.table::<u16>(header.AddressOfNameOrdinals, header.NumberOfNames as usize)?;
        let offsets = self.table::<u32>(header.AddressOfFunctions, header.NumberOfFunctions as usize)?;
        // An offset in the directory is that of a text, which names a function of another module.
        let offset_of = move |index: usize| {
            offsets.get(usize::from(numbers[index].get())).map(Unaligned::get).filter(|one| !directory.contains(one))
        };
        Some((self.table(header.AddressOfNames, numbers.len())?, offset_of))
    }

    fn offset_of(self, name: &CStr) -> Option<u32> {
        let (names, offset_of) = self.exported()?;
        offset_of(names.binary_search_by_key(&Some(name), |offset| self.text(offset.get())).ok()?)
    }

    /// The name under which an address is exported.
    pub fn name_of(self, address: usize) -> Option<&'static CStr> {
        let (names, offset_of) = self.exported()?;
        let wanted = u32::try_from(address.wrapping_sub(self.start)).ok()?;
        self.text(names[(0..names.len()).find(|&index| offset_of(index) == Some(wanted))?].get())
    }

    pub fn has(self, name: &CStr) -> bool {
        self.offset_of(name).is_some()
    }

    /// The address of the function or variable `name`, if this module defines it.
    pub fn find(self, name: &CStr) -> Option<usize> {
        self.offset_of(name).map(|offset| self.start + offset as usize)
    }

    /// The address of `name`, if this module defines it as a variable.
    pub fn find_variable(self, name: &CStr) -> Option<usize> {
        self.find(name).filter(|address| !self.is_code((address - self.start) as u32))
    }

    /// The entry of the function, or the part of one, that an offset lies in. One that calls nothing may have none.
    pub fn function_at(self, offset: u32) -> Option<FunctionEntry> {
        let directory = self.directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
        let entries = self.table::<FunctionEntry>(directory.start, directory.len() / size_of::<FunctionEntry>())?;
        entries
            .get(entries.partition_point(|entry| entry.get()[1] <= offset))
            .map(Unaligned::get)
            .filter(|&[start, ..]| start <= offset)
    }

    /// Where the first part of a function starts and ends.
    pub fn extent(self, name: &CStr) -> Option<Range<u64>> {
        self.function_at(self.offset_of(name)?).map(|[start, end, _]| start.into()..end.into())
    }

    /// The descriptions of a function's entry: its own, and then those of the parts that it continues.
    pub fn descriptions(self, entry: FunctionEntry) -> impl Iterator<Item = Description> {
        /// The system follows no longer chain.
        const MAX_PARTS: usize = 32;
        let describe = move |entry @ [_, _, offset]: FunctionEntry| {
            let [flags, _, count, frame] = self.read::<[u8; 4]>(offset)?;
            let codes = self.table(offset + 4, count.into())?;
            let after_codes = offset + 4 + 2 * u32::from(count).next_multiple_of(2);
            const IS_CHAINED: u8 = 4 << 3;
            let continued = if flags & IS_CHAINED == 0 { None } else { Some(self.read(after_codes)?) };
            Some(Description {
                entry,
                frame_register: frame & 15,
                frame_offset: 16 * i64::from(frame >> 4),
                codes,
                continued,
            })
        };
        std::iter::successors(describe(entry), move |part| describe(part.continued?)).take(MAX_PARTS)
    }
}

/// What the start of a function, or of a part of one, does to the stack.
pub struct Description {
    pub entry: FunctionEntry,
    /// The register that is set so many bytes above the stack pointer, or zero.
    pub frame_register: u8,
    pub frame_offset: i64,
    codes: &'static [Unaligned<[u8; 2]>],
    continued: Option<FunctionEntry>,
}

impl Description {
    /// Its instructions, the last first.
    pub fn codes(&self) -> impl Iterator<Item = [u8; 2]> {
        self.codes.iter().map(Unaligned::get)
    }
}
