//! What a detour needs to know of a process's libraries. They are read from its memory, since the files of one that has
//! run for long may have been replaced.

use super::request::detour;
use super::start::Entries;
use crate::attach::Call;
use crate::linux::machine::page_bytes;
use crate::linux::mappings::Heading;
use crate::linux::proc;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::{NativeEndian as E, Pod};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Each of the system's own libraries defines one of these names. So does any allocator, and the agent.
const OF_THE_SYSTEM: [&str; 6] =
    ["malloc", "_r_debug", "pthread_create", "dlopen", "__vdso_clock_gettime", "leakline_mark_v1"];
/// The main thread's stack grows, to at least this size unless the user has set a lower limit.
const LEAST_MAIN_STACK_BYTES: u64 = 1 << 20;
/// No table is believed that has more entries than this, or a longer chain.
const MAX_ENTRIES: usize = 256;

/// The addresses of functions in the process. One that it does not have is zero.
pub struct Functions {
    pub of_library: u64,
    pub errno_location: u64,
    pub pthread_create: u64,
    pub pthread_detach: u64,
    pub dlopen: u64,
    pub dlopen_flags: u64,
    pub dlsym: u64,
    pub dlerror: u64,
}

pub struct Libraries {
    pub functions: Functions,
    pub entries: Entries,
    /// Unused bytes after the code of a library that is never unloaded, enough for the detour.
    pub room_for_code: u64,
    /// An address at which nothing is mapped, nor is likely to be.
    pub free_page: u64,
    system_code: Vec<Range<u64>>,
    /// All mappings, and the one that is the main thread's stack.
    mappings: Vec<Range<u64>>,
    main_stack: Range<u64>,
}

/// A module in the process's memory.
struct Module<'a> {
    memory: &'a File,
    path: &'a str,
    /// Its segments of code.
    code: Vec<Range<u64>>,
    bias: u64,
    entry: u64,
    /// What the loader makes read-only once it has relocated the module, and where the module ends.
    protected: u64,
    end: u64,
    symbols: u64,
    names: u64,
    hashes: u64,
}

/// Reads some values from a process's memory.
pub fn read<T: Pod>(memory: &File, address: u64, count: usize) -> Option<Vec<T>> {
    let mut words = vec![0u64; (count * size_of::<T>()).div_ceil(8)];
    let bytes = object::bytes_of_slice_mut(&mut words);
    memory.read_exact_at(&mut bytes[..count * size_of::<T>()], address).ok()?;
    Some(object::slice_from_bytes(bytes, count).ok()?.0.to_vec())
}

impl<'a> Module<'a> {
    fn at(memory: &'a File, start: u64, path: &'a str) -> Option<Module<'a>> {
        let header = read::<FileHeader64<E>>(memory, start, 1)?.pop()?;
        (header.e_ident.magic == elf::ELFMAG && header.e_ident.class == elf::ELFCLASS64).then_some(())?;
        let count = usize::from(header.e_phnum.get(E)).min(MAX_ENTRIES);
        let segments = read::<ProgramHeader64<E>>(memory, start.checked_add(header.e_phoff.get(E))?, count)?;
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type.get(E) == kind);
        let bias = start.wrapping_sub(of_kind(elf::PT_LOAD).next()?.p_vaddr.get(E) / page_bytes() * page_bytes());
        let addresses = |segment: &ProgramHeader64<E>| {
            let first = bias.wrapping_add(segment.p_vaddr.get(E));
            first..first.wrapping_add(segment.p_memsz.get(E))
        };
        let dynamic = of_kind(elf::PT_DYNAMIC).next()?;
        let count = (dynamic.p_memsz.get(E) as usize / size_of::<Dyn64<E>>()).min(MAX_ENTRIES);
        let entries = read::<Dyn64<E>>(memory, addresses(dynamic).start, count)?;
        // The loader relocates these in place, except where the section is read-only.
        let table = |tag: u32| {
            let address = entries.iter().find(|entry| entry.d_tag.get(E) == u64::from(tag))?.d_val.get(E);
            Some(if address < bias { address.wrapping_add(bias) } else { address })
        };
        let code =
            of_kind(elf::PT_LOAD).filter(|segment| segment.p_flags.get(E) & elf::PF_X != 0).map(addresses).collect();
        let (symbols, names, hashes) = (table(elf::DT_SYMTAB)?, table(elf::DT_STRTAB)?, table(elf::DT_GNU_HASH)?);
        let entry = bias.wrapping_add(header.e_entry.get(E));
        let protected = of_kind(elf::PT_GNU_RELRO).next().map_or(0, |segment| addresses(segment).start);
        let end = addresses(of_kind(elf::PT_LOAD).next_back()?).end;
        Some(Module { memory, path, code, bias, entry, protected, end, symbols, names, hashes })
    }

    /// The address of a name that the module defines.
    fn find(&self, name: &str) -> Option<u64> {
        let word = |index: u64| read::<u32>(self.memory, self.hashes.wrapping_add(4 * index), 1)?.pop().map(u64::from);
        let (hash, bucket_count, first_hashed) = (u64::from(elf::gnu_hash(name.as_bytes())), word(0)?, word(1)?);
        let buckets = 4 + 2 * word(2)?;
        for index in (word(buckets + hash.checked_rem(bucket_count)?)?..).take(MAX_ENTRIES) {
            let link = word(buckets + bucket_count + index.checked_sub(first_hashed)?)?;
            if link | 1 == hash | 1 {
                let place = self.symbols.wrapping_add(index * size_of::<Sym64<E>>() as u64);
                let symbol = read::<Sym64<E>>(self.memory, place, 1)?.pop()?;
                let text =
                    read::<u8>(self.memory, self.names.wrapping_add(symbol.st_name.get(E).into()), name.len() + 1)?;
                if text.strip_suffix(&[0]) == Some(name.as_bytes()) && symbol.st_shndx.get(E) != elf::SHN_UNDEF {
                    return Some(self.bias.wrapping_add(symbol.st_value.get(E)));
                }
            }
            (link & 1 == 0).then_some(())?;
        }
        None
    }

    /// Whether the loader has done with it. One that is being loaded is mapped before it is ready, and one whose loading
    /// has failed can stay so.
    fn is_relocated(&self, headings: &[Heading]) -> bool {
        let is_writable =
            |address| headings.iter().find(|one| one.addresses.contains(&address)).map(|one| one.access.contains('w'));
        [self.protected, self.end.wrapping_sub(1)].map(is_writable) == [Some(false), Some(true)]
    }

    /// Where the rest of the last page of its code starts, if the detour fits there.
    fn room_for_code(&self) -> Option<u64> {
        let end = self.code.last()?.end;
        let start = end.next_multiple_of(16);
        (start + detour().len().next_multiple_of(8) as u64 <= end.next_multiple_of(page_bytes())).then_some(start)
    }
}

impl Libraries {
    /// Nothing if the process has no glibc.
    pub fn read(pid: u32, memory: &File, call: Call) -> io::Result<Option<Libraries>> {
        let listing = proc::text(pid, "maps")?;
        let headings: Vec<Heading> = listing.lines().filter_map(Heading::parse).collect();
        let may_be_module = |heading: &&Heading| {
            let is_file = heading.name.starts_with('/') && heading.is_safe_to_read();
            heading.file_offset == 0 && (is_file || heading.name == "[vdso]")
        };
        let starts = headings.iter().filter(may_be_module);
        let modules: Vec<Module> = starts.filter_map(|one| Module::at(memory, one.addresses.start, one.name)).collect();
        let is_running = |module: &&Module| {
            let is_its_code = |one: &Heading| module.code.iter().any(|code| one.addresses.contains(&code.start));
            headings.iter().any(|heading| heading.access.contains('x') && is_its_code(heading))
        };
        let system: Vec<&Module> = modules
            .iter()
            .filter(|module| OF_THE_SYSTEM.iter().any(|name| module.find(name).is_some()))
            .filter(is_running)
            .collect();
        let Some(functions) = Functions::find(&system, &headings, call) else { return Ok(None) };

        let program = modules.first().filter(is_running);
        let room = system.iter().copied().filter(|module| module.path != "[vdso]").chain(program);
        let room_for_code = room.filter_map(Module::room_for_code).next();
        let main_stack =
            headings.iter().find(|heading| heading.name == "[stack]").map_or(0..0, |one| one.addresses.clone());
        let mappings: Vec<_> = headings.iter().map(|heading| heading.addresses.clone()).collect();
        let gaps = mappings.windows(2).map(|pair| pair[0].end..pair[1].start).filter(|gap| gap.end <= main_stack.start);
        let widest = gaps.max_by_key(|gap| gap.end.saturating_sub(gap.start)).unwrap_or_default();
        let of_loader = system.iter().find(|module| module.find("_rtld_global").is_some()).map(|module| module.entry);
        let others = modules.iter().map(|module| module.entry).filter(|&entry| Some(entry) != of_loader).collect();
        Ok(Some(Libraries {
            functions,
            entries: Entries { of_loader, others },
            room_for_code: room_for_code.ok_or_else(|| io::Error::other("its libraries leave no room for a call"))?,
            free_page: widest.start.midpoint(widest.end) / page_bytes() * page_bytes(),
            system_code: system.iter().flat_map(|module| module.code.clone()).collect(),
            mappings,
            main_stack,
        }))
    }

    /// Whether a thread at this instruction is neither in the C library, the loader, an allocator nor the agent.
    pub fn is_outside_the_system(&self, instruction: u64) -> bool {
        let is_known = self.mappings.iter().any(|mapping| mapping.contains(&instruction));
        is_known && !self.is_in_the_system(instruction)
    }

    pub fn is_in_the_system(&self, instruction: u64) -> bool {
        let detour = self.room_for_code..self.room_for_code + detour().len() as u64;
        self.system_code.iter().chain([&detour]).any(|code| code.contains(&instruction))
    }

    /// The addresses that a thread's stack may take. Nothing if the thread is on another than its own, whose end can't be
    /// told: that of a coroutine or of a signal's handler.
    pub fn own_stack(&self, pointer: u64, thread_pointer: u64) -> Option<Range<u64>> {
        let Range { start, end } = self.main_stack;
        if self.main_stack.contains(&pointer) {
            return Some(start.min(end.saturating_sub(LEAST_MAIN_STACK_BYTES))..end);
        }
        // Any other thread has its descriptor at the top of its stack.
        let own = self.mappings.iter().find(|mapping| mapping.contains(&pointer) && mapping.contains(&thread_pointer));
        Some(own?.start..thread_pointer).filter(|stack| stack.contains(&pointer))
    }
}

impl Functions {
    fn find(system: &[&Module], headings: &[Heading], call: Call) -> Option<Functions> {
        /// Before glibc 2.34, a program may lack libdl. libc has a `dlopen` of its own, which takes this flag.
        const AS_DLOPEN: u64 = 0x8000_0000;
        let libc = system.iter().find(|module| module.find("gnu_get_libc_version").is_some())?;
        let is_glibcs = |module: &&&Module| ["/libpthread", "/libdl"].iter().any(|name| module.path.contains(name));
        let find =
            |name| [libc].into_iter().chain(system.iter().filter(is_glibcs)).find_map(|module| module.find(name));
        let flags = (libc::RTLD_NOW | libc::RTLD_NODELETE) as u64;
        let (dlopen, dlopen_flags, dlsym) = match find("dlopen") {
            Some(dlopen) => (dlopen, flags, find("dlsym")?),
            None => (find("__libc_dlopen_mode")?, flags | AS_DLOPEN, find("__libc_dlsym")?),
        };
        let file_name = call.library.file_name()?.to_str()?;
        let library = system.iter().find(|module| module.path.contains(file_name) && module.is_relocated(headings));
        Some(Functions {
            of_library: library.and_then(|module| module.find(call.function.to_str().ok()?)).unwrap_or(0),
            errno_location: find("__errno_location")?,
            pthread_create: find("pthread_create").unwrap_or(0),
            pthread_detach: find("pthread_detach").unwrap_or(0),
            dlopen,
            dlopen_flags,
            dlsym,
            dlerror: find("dlerror").unwrap_or(0),
        })
    }
}
