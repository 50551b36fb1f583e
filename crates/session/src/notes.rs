//! What a program that is watched from inside says about itself at the end, and leakline could not see: the numbers, the
//! source and the loops of a notebook's cells. `python/leakline/_cells.py` writes these notes.

use leakline_files::excerpts;
use leakline_recording::{Module, Piece, Recording, cells, file_name};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

/// The file of a cell that only calls a magic. Names in angle brackets are those of generated code, which is plumbing.
const GENERATED: &str = "<cell magic>";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Notes {
    piece: Option<Piece>,
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    /// What Python calls the file of its code.
    file: String,
    number: u32,
    source: String,
    /// The user never typed this source: it is the call that IPython makes of a cell magic.
    is_generated: bool,
    /// The first and last line of each loop statement.
    loops: Vec<(u32, u32)>,
}

impl Notes {
    /// Reads one line of JSON. A program that has died has left none, and its recording is worth having even so.
    pub fn parse(line: &str) -> Notes {
        serde_json::from_str(line).unwrap_or_default()
    }

    /// Names the cells in a recording by their numbers, and adds their source.
    pub fn apply(&self, recording: &mut Recording) {
        recording.run.piece = self.piece.or(recording.run.piece);
        self.add_excerpts(recording);
        let is_in_stack = |cell: &&Cell| recording.modules.iter().any(|module| module.path == cell.file);
        let seen = self.cells.iter().filter(|cell| !cell.is_generated).filter(is_in_stack);
        recording.run.loops_in_cells = seen.map(|cell| (cell.name(), cell.loops.clone())).collect();
        let names: BTreeMap<&str, String> = self.cells.iter().map(|cell| (&cell.file[..], cell.name())).collect();
        for module in &mut recording.modules {
            if let Some(name) = names.get(&module.path[..]) {
                *module = Module { path: name.clone(), ..Module::default() };
            }
        }
        for file in recording.frames.iter_mut().flat_map(|frame| &mut frame.file) {
            if let Some(name) = names.get(&file[..]) {
                file.clone_from(name);
            }
        }
        // A function's variable is a holder that has the name of the function's file, without its folder.
        let sites = recording.processes.iter_mut().flat_map(|process| &mut process.sites);
        let steps = sites.flat_map(|site| &mut site.held_by).flat_map(|held_by| &mut held_by.path);
        for module in steps.flat_map(|step| &mut step.module) {
            if let Some(cell) = self.cells.iter().find(|cell| file_name(&cell.file) == module) {
                *module = cell.name();
            }
        }
    }

    /// Adds the source around the lines under which something is still held. The rest of a notebook stays out.
    fn add_excerpts(&self, recording: &mut Recording) {
        let sites = recording.processes.iter().flat_map(|process| &process.sites);
        let holding = sites.filter(|site| site.left().objects > 0).map(|site| &site.stack);
        let misuses = recording.processes.iter().flat_map(|process| &process.misuses);
        let misusing = misuses.flat_map(|misuse| [&misuse.stack, &misuse.created, &misuse.other]);
        let mut lines = BTreeMap::<&str, BTreeSet<u32>>::new();
        for frame in holding.chain(misusing).flatten().map(|&id| &recording.frames[id as usize]) {
            if let (Some(file), Some(line)) = (&frame.file, frame.line) {
                lines.entry(file).or_default().insert(line);
            }
        }
        for cell in self.cells.iter().filter(|cell| !cell.is_generated) {
            if let Some(wanted) = lines.get(&cell.file[..]) {
                recording.run.excerpts.extend(excerpts::cut(&cell.name(), &cell.source, wanted));
            }
        }
    }
}

impl Cell {
    fn name(&self) -> String {
        if self.is_generated { GENERATED.into() } else { cells::file_of(self.number) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::{Frame, Run};

    #[test]
    fn cells_get_their_numbers_and_bad_notes_change_nothing() {
        let frame = |file: &str| Frame { file: Some(file.into()), ..Frame::default() };
        let frames = ["/tmp/k/1.py", "/tmp/k/2.py", "/home/a/1.py"].map(frame).into();
        let run = Run { piece: Some(Piece::Block), ..Run::default() };
        let before = Recording { run, frames, ..Recording::default() };
        let mut recording = before.clone();
        for line in ["", "{\"cells\": [", "7"] {
            Notes::parse(line).apply(&mut recording);
            assert_eq!(recording, before);
        }

        let line = r#"{"piece": "cell", "cells": [
            {"file": "/tmp/k/1.py", "number": 3, "source": "x = 1", "is_generated": false, "loops": []},
            {"file": "/tmp/k/2.py", "number": 3, "source": "", "is_generated": true, "loops": []}]}"#;
        Notes::parse(line).apply(&mut recording);
        assert_eq!(recording.frames, ["cell 3", GENERATED, "/home/a/1.py"].map(frame));
        assert_eq!(recording.run.piece, Some(Piece::Cell));
    }
}
