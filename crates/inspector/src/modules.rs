//! The program and its libraries as they lie in memory: their variables, and the names of those.

use crate::memory::{Memory, Region};
use leakline_platform::attach::in_programs_files;
use leakline_symbols::{LoadedLayout, Storage, Variables};
use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A module's headers lie within this many bytes of its start.
const HEADER_BYTES: usize = 2048;
/// The path of leakline's agent has this in it. The agent's variables hold nothing for the program.
const AGENT: &str = "/leakline-agent-";

/// A program or a library that is loaded.
pub struct Module {
    pub path: String,
    /// The path by which leakline can open it.
    pub file: PathBuf,
    /// What was added to the addresses in its file as it was loaded.
    bias: u64,
    /// Where its global variables are.
    pub data: Vec<Range<u64>>,
    pub thread_local_bytes: u64,
    pub thread_local_table: Option<u64>,
    /// They are read from its file when a name is first asked for.
    variables: OnceCell<Variables>,
}

/// The modules of a process, but for the agent.
pub fn loaded(memory: &Memory) -> Vec<Module> {
    let may_start_module = |region: &&Region| {
        region.file_offset == 0 && !region.is_writable && !region.path.is_empty() && !region.path.contains(AGENT)
    };
    memory.regions.iter().filter(may_start_module).filter_map(|region| Module::starting_at(region, memory)).collect()
}

impl Module {
    fn starting_at(region: &Region, memory: &Memory) -> Option<Module> {
        let start = region.addresses.start;
        let mut room = [0; HEADER_BYTES];
        // The headers are parsed in place, so they are put on the heap, where they are aligned.
        let headers = memory.bytes(start, &mut room).to_vec();
        let LoadedLayout { bias, mut data, thread_local_bytes, thread_local_table } =
            leakline_symbols::loaded_layout(start, &headers)?;
        // A file that is merely mapped has no data where its headers say.
        data.retain(|part| memory.region(part.end.saturating_sub(1)).is_some_and(|region| region.is_writable));
        let file = in_programs_files(Path::new(&region.path));
        Some(Module {
            path: region.path.clone(),
            file,
            bias,
            data,
            thread_local_bytes,
            thread_local_table,
            variables: OnceCell::new(),
        })
    }

    fn variables(&self) -> &Variables {
        self.variables.get_or_init(|| Variables::read(&self.file).unwrap_or_default())
    }

    /// The name of the global variable that an address lies in.
    pub fn global(&self, address: u64) -> Option<String> {
        self.variables().name_at(Storage::Global, self.offset(address))
    }

    /// The name of the variable at an offset from the start of its thread-local ones.
    pub fn thread_local(&self, offset: u64) -> Option<String> {
        self.variables().name_at(Storage::ThreadLocal, offset)
    }

    /// An address as it is in the module's file.
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }
}
