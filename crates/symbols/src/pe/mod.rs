//! The object format of Windows: 64-bit PE, with a PDB file or MinGW's DWARF for its debug info.
//!
//! Addresses count from the module's start. Windows lets nobody replace a file that is open or mapped, and a program may
//! rebuild a plugin that it has unloaded. So all that is needed is read into memory at once.

mod database;
mod layout;
mod names;

pub use layout::loaded_layout;

use crate::{Description, Variable, demangle, dwarf};
use database::Database;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, SectionId};
use leakline_model::Frame;
use names::Names;
use object::read::pe::PeFile64;
use object::{LittleEndian as Little, Object, ObjectSection};
use std::path::Path;

/// Nothing for a file of another format.
pub fn describe(bytes: &[u8]) -> Option<Description> {
    let module = PeFile64::parse(bytes).ok()?;
    let (file, optional) = (&module.nt_headers().file_header, &module.nt_headers().optional_header);
    // The agent makes the same of the loaded headers.
    let words = [file.time_date_stamp, optional.size_of_image, optional.check_sum];
    let build_id = words.iter().map(|word| format!("{:08x}", word.get(Little))).collect();
    let debug_info_bytes = module.section_by_name(".debug_info").map_or(0, |section| section.size());
    Some(Description { build_id, debug_info_bytes })
}

/// Nothing for a file of another format.
pub fn variables(bytes: &[u8], path: &Path) -> Option<Vec<Variable>> {
    let module = PeFile64::parse(bytes).ok()?;
    let mut symbols = names::symbols(&module);
    symbols.extend(database::variables(&module, path).unwrap_or_default());
    Some(names::variables(&module, symbols))
}

enum DebugInfo {
    /// Its addresses count from the place at which the module asks to be loaded.
    Dwarf(addr2line::Context<EndianArcSlice<LittleEndian>>, u64),
    Database(Box<Database>),
}

/// What is known of the code of one module.
pub struct ModuleSymbols {
    names: Names,
    debug_info: Option<DebugInfo>,
}

impl ModuleSymbols {
    /// Nothing for a file of another format.
    pub fn with_names(bytes: &[u8]) -> Option<ModuleSymbols> {
        Some(ModuleSymbols { names: Names::of(&PeFile64::parse(bytes).ok()?), debug_info: None })
    }

    /// `path` is where the module's file is.
    pub fn find_debug_info(&mut self, bytes: &[u8], path: &Path) {
        if let Some(module) = PeFile64::parse(bytes).ok().filter(|_| self.debug_info.is_none()) {
            // A program with a PDB file may have DWARF for the start-up code alone.
            let database = Database::find(&module, path).map(|database| DebugInfo::Database(database.into()));
            self.debug_info = database.or_else(|| read_dwarf(&module));
        }
    }

    /// The frames of one return address, innermost first. `bare` has the module and the offset, and no names.
    pub fn frames(&self, bare: Frame) -> Vec<Frame> {
        // The return address may already belong to the next line, or the next function.
        let call = bare.offset.saturating_sub(1);
        let frames = match &self.debug_info {
            Some(DebugInfo::Dwarf(context, base)) => context
                .find_frames(base.wrapping_add(call))
                .skip_all_loads()
                .ok()
                .map(|found| dwarf::frames(found, &bare)),
            Some(DebugInfo::Database(database)) => database.frames(call, &bare),
            None => None,
        };
        let mut frames = frames.unwrap_or_default();
        for file in frames.iter_mut().filter_map(|frame| frame.file.as_mut()) {
            *file = file.replace('\\', "/");
        }
        dwarf::with_outermost(frames, bare, || self.names.function_at(call).map(demangle))
    }
}

fn read_dwarf(module: &PeFile64) -> Option<DebugInfo> {
    module.section_by_name(".debug_info")?;
    let sections = Dwarf::load(|id: SectionId| {
        let bytes = module.section_by_name(id.name()).map(|section| section.uncompressed_data()).transpose()?;
        object::Result::Ok(EndianArcSlice::new(bytes.unwrap_or_default().into(), LittleEndian))
    });
    Some(DebugInfo::Dwarf(addr2line::Context::from_dwarf(sections.ok()?).ok()?, module.relative_address_base()))
}
