//! Puts a library in front of the imports of a process.

use crate::parcel::{IMPORTED, MAGIC, Parcel};
use crate::remote::Remote;
use std::mem::offset_of;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DATA_DIRECTORY, IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT, IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR,
    IMAGE_DIRECTORY_ENTRY_IAT, IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_FILE_DLL, IMAGE_NT_HEADERS64, IMAGE_SECTION_HEADER,
};
use windows_sys::Win32::System::Memory::MEM_IMAGE;
use windows_sys::Win32::System::SystemInformation::IMAGE_FILE_MACHINE_AMD64;
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;

/// An entry of a table of imports: its list of names, two words that are not used, its library and its list of addresses.
type Entry = [u32; 5];
const LIBRARY: usize = 3;

/// Why a process will run without the library. It has not been changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is not an x86-64 program.
    OtherProcessor,
    /// It is a program for .NET Framework, whose imports the loader does not read.
    Managed,
    /// Its memory could not be read or written, or the path or the note is too long.
    Failed,
}

/// The program, as it lies in the new process.
struct Program {
    process: Remote,
    base: usize,
    headers_at: usize,
    headers: IMAGE_NT_HEADERS64,
}

/// Has a process load a library first, and leaves it a note. The path must be in ASCII.
///
/// # Safety
/// The handle must be that of a process which was made suspended, and has not been resumed.
pub unsafe fn send(process: HANDLE, library: &[u8], note: &[u8]) -> Result<(), Refusal> {
    let program = Program::find(Remote(process)).ok_or(Refusal::Failed)?;
    if program.headers.FileHeader.Machine != IMAGE_FILE_MACHINE_AMD64 {
        return Err(Refusal::OtherProcessor);
    }
    if program.directory(IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).VirtualAddress != 0 {
        return Err(Refusal::Managed);
    }
    program.add_import(library, note).ok_or(Refusal::Failed)
}

/// A text with zeros after it. Nothing if there is no room for one.
fn padded<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    (text.len() < N).then(|| std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)))
}

impl Program {
    /// So far the process has only its program and the system's first libraries.
    fn find(process: Remote) -> Option<Program> {
        let images = process.regions(0).filter(|one| one.Type == MEM_IMAGE && one.BaseAddress == one.AllocationBase);
        images.map(|region| region.BaseAddress as usize).find_map(|base| {
            // SAFETY: both headers are all integers.
            let (headers_at, headers) = unsafe {
                let headers_at = base + process.read::<IMAGE_DOS_HEADER>(base)?.e_lfanew as usize;
                (headers_at, process.read::<IMAGE_NT_HEADERS64>(headers_at)?)
            };
            let is_program = headers.FileHeader.Characteristics & IMAGE_FILE_DLL == 0;
            is_program.then_some(Program { process, base, headers_at, headers })
        })
    }

    fn directory(&self, index: u16) -> IMAGE_DATA_DIRECTORY {
        self.headers.OptionalHeader.DataDirectory[usize::from(index)]
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let table = self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).VirtualAddress as usize;
        let places = (self.base + table..).step_by(size_of::<Entry>()).take_while(move |_| table != 0);
        // SAFETY: an entry is all integers.
        places.map_while(|place| unsafe { self.process.read::<Entry>(place) }).take_while(|entry| entry[LIBRARY] != 0)
    }

    /// The section that has the program's own table of imports.
    fn section_of_imports(&self) -> Option<IMAGE_DATA_DIRECTORY> {
        let (table, file) = (self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).VirtualAddress, self.headers.FileHeader);
        let first =
            self.headers_at + offset_of!(IMAGE_NT_HEADERS64, OptionalHeader) + file.SizeOfOptionalHeader as usize;
        let places = (first..).step_by(size_of::<IMAGE_SECTION_HEADER>()).take(file.NumberOfSections.into());
        // SAFETY: a section's header is all integers.
        let sections = places.filter_map(|place| unsafe { self.process.read::<IMAGE_SECTION_HEADER>(place) });
        let mut extents =
            sections.map(|one| IMAGE_DATA_DIRECTORY { VirtualAddress: one.VirtualAddress, Size: one.SizeOfRawData });
        extents.find(|one| table.wrapping_sub(one.VirtualAddress) < one.Size)
    }

    fn add_import(&self, library: &[u8], note: &[u8]) -> Option<()> {
        let (library, note) = (padded(library)?, padded(note)?);
        // The new memory is zeros, and so has the entry that ends the table.
        let table_bytes = (self.entries().count() + 2) * size_of::<Entry>();
        let start = self.process.allocate_above(self.base, size_of::<Parcel>() + table_bytes)?;
        let relative = |offset: usize| (start - self.base + offset) as u32;

        let mut directories = self.headers.OptionalHeader.DataDirectory;
        let names = [relative(offset_of!(Parcel, imported)).into(), 0];
        let parcel = Parcel { magic: MAGIC, directories, names, addresses: names, imported: IMPORTED, library, note };
        self.process.write(start, &parcel)?;
        let [names, library, addresses] =
            [offset_of!(Parcel, names), offset_of!(Parcel, library), offset_of!(Parcel, addresses)].map(relative);
        for (index, entry) in [[names, 0, 0, library, addresses]].into_iter().chain(self.entries()).enumerate() {
            self.process.write(start + size_of::<Parcel>() + index * size_of::<Entry>(), &entry)?;
        }

        let table = IMAGE_DATA_DIRECTORY { VirtualAddress: relative(size_of::<Parcel>()), Size: table_bytes as u32 };
        directories[usize::from(IMAGE_DIRECTORY_ENTRY_IMPORT)] = table;
        // The loader would trust addresses that were bound in advance, and skip the table.
        directories[usize::from(IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT)] = IMAGE_DATA_DIRECTORY::default();
        // Without this directory, the loader makes the section of the table writable, and that is no longer the right one.
        if self.directory(IMAGE_DIRECTORY_ENTRY_IAT).VirtualAddress == 0 {
            directories[usize::from(IMAGE_DIRECTORY_ENTRY_IAT)] = self.section_of_imports().unwrap_or_default();
        }
        self.process
            .overwrite(self.headers_at + offset_of!(IMAGE_NT_HEADERS64, OptionalHeader.DataDirectory), &directories)
    }
}
