//! A module's *program database*, or PDB file.

use super::names::Symbols;
use crate::demangle;
use leakline_model::{Frame, FrameKind};
use object::Object;
use object::read::pe::PeFile64;
use pdb_addr2line::pdb::{FallibleIterator, PDB, SymbolData};
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};
use std::io::Cursor;
use std::path::{Path, PathBuf};

/// A larger file is not read, since all of it is kept in memory.
const MAX_BYTES: u64 = 1 << 30;

type Contents = Cursor<Vec<u8>>;

pub struct Database(Context<'static, 'static>);

/// Opens the file that a module names, or one of that name beside the module, if it is of the same build.
fn open(module: &PeFile64, path: &Path) -> Option<PDB<'static, Contents>> {
    let wanted = module.pdb_info().ok()??;
    let named = String::from_utf8_lossy(wanted.path()).replace('\\', "/");
    // Looking at a path on another machine would send that the user's credentials.
    let as_named = Some(PathBuf::from(&named)).filter(|_| !named.starts_with("//"));
    [path.with_file_name(leakline_model::file_name(&named))].into_iter().chain(as_named).find_map(|candidate| {
        candidate.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
        let mut database = PDB::open(Cursor::new(std::fs::read(candidate).ok()?)).ok()?;
        (database.pdb_information().ok()?.guid.to_bytes_le() == wanted.guid()).then_some(database)
    })
}

impl Database {
    pub fn find(module: &PeFile64, path: &Path) -> Option<Database> {
        // A module's symbols are kept to the end of the run.
        let data = Box::leak(Box::new(ContextPdbData::try_from_pdb(open(module, path)?).ok()?));
        let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
        data.make_context_with_formatter_flags(flags).ok().map(Database)
    }

    /// The frames at an address, innermost first. `bare` has the module and the offset.
    pub fn frames(&self, address: u64, bare: &Frame) -> Option<Vec<Frame>> {
        let found = self.0.find_frames(address.try_into().ok()?).ok()??;
        let frames = found.frames.into_iter().map(|frame| Frame {
            kind: FrameKind::Inlined,
            function: frame.function.as_deref().map(demangle),
            file: frame.file.map(|file| file.into_owned()),
            line: frame.line.filter(|&line| line != 0),
            ..bare.clone()
        });
        Some(frames.collect())
    }
}

/// The global variables, and those of single files and functions.
pub fn variables(module: &PeFile64, path: &Path) -> Option<Symbols> {
    let mut database = open(module, path)?;
    let (addresses, globals) = (database.address_map().ok()?, database.global_symbols().ok()?);
    let mut symbols = Symbols::new();
    let mut add = |mut list: pdb_addr2line::pdb::SymbolIter| {
        while let Ok(Some(symbol)) = list.next() {
            match symbol.parse() {
                Ok(SymbolData::Data(data)) => {
                    symbols.extend(
                        data.offset.to_rva(&addresses).map(|at| (at.0.into(), data.name.to_string().into_owned())),
                    );
                }
                // Where a file has no debug info, its variables at least end the one before them.
                Ok(SymbolData::Public(public)) => {
                    let Some(at) = public.offset.to_rva(&addresses) else { continue };
                    symbols.entry(at.0.into()).or_insert_with(|| public.name.to_string().into_owned());
                }
                _ => {}
            }
        }
    };
    add(globals.iter());
    let information = database.debug_information().ok()?;
    let mut parts = information.modules().ok()?;
    while let Ok(Some(part)) = parts.next() {
        if let Ok(Some(part)) = database.module_info(&part) {
            part.symbols().into_iter().for_each(&mut add);
        }
    }
    Some(symbols)
}
