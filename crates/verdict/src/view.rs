//! What all stages read of one process.

use crate::{Names, blame};
use leakline_recording::{HeapMode, Limits, Piece, Process, Recording, Site, SiteId};
use std::collections::BTreeMap;

/// One process, with the blame for each of its sites worked out.
pub struct View<'a> {
    pub index: usize,
    pub names: &'a Names,
    pub process: &'a Process,
    pub limits: Limits,
    pub heap: HeapMode,
    pub piece: Option<Piece>,
    pub loops_in_cells: &'a BTreeMap<String, Vec<(u32, u32)>>,
    pub stacks: blame::Stacks<'a>,
    blames: Vec<blame::Blame>,
    /// By site: the times of its first and last hits.
    spans: Vec<(u64, u64)>,
}

impl<'a> View<'a> {
    pub fn new(recording: &'a Recording, marks: &'a blame::Marks, index: usize) -> View<'a> {
        let process = &recording.processes[index];
        let stacks = blame::Stacks::new(recording, marks, process);
        let blames = process.sites.iter().map(|site| stacks.blame(&site.stack, site.on_driver_thread)).collect();
        View {
            index,
            names: marks.names,
            process,
            limits: recording.run.limits,
            heap: recording.run.heap,
            piece: recording.run.piece,
            loops_in_cells: &recording.run.loops_in_cells,
            stacks,
            blames,
            spans: process.sites.iter().map(Site::span).collect(),
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = (SiteId, &'a Site)> + Clone + use<'a> {
        (0..).zip(&self.process.sites)
    }

    pub fn site(&self, id: SiteId) -> &'a Site {
        &self.process.sites[id as usize]
    }

    pub fn span(&self, id: SiteId) -> (u64, u64) {
        self.spans[id as usize]
    }

    /// Whether a site may have been hit in a stretch of time. Most sites of a long run have nothing to do with most.
    pub fn is_active(&self, id: SiteId, (start, end): (u64, u64)) -> bool {
        self.span(id).0 <= end && start <= self.span(id).1
    }

    /// The time at which the process began to end. What repeats after that is nobody's work.
    pub fn end_of_work(&self) -> u64 {
        let python_ended = self.process.python.as_ref().and_then(|python| python.ended);
        python_ended.into_iter().chain(self.process.exit_began).min().unwrap_or(u64::MAX)
    }

    /// The time after which a process did nothing of its own. A watched piece of Python is followed by a full
    /// collection and a wait for the report, which may take longer than the piece did.
    pub fn end_of_piece(&self) -> u64 {
        let collections = self.process.python.iter().flat_map(|python| &python.full_collections);
        let is_piece = self.piece.is_some() && self.process.is_root;
        collections.last().copied().filter(|_| is_piece).unwrap_or(u64::MAX).min(self.end_of_work())
    }

    pub fn blame(&self, id: SiteId) -> &blame::Blame {
        &self.blames[id as usize]
    }

    /// The site's stack from its owner's innermost frame outward.
    pub fn own_stack(&self, id: SiteId) -> &'a [leakline_recording::FrameId] {
        &self.site(id).stack[self.blame(id).own..]
    }
}
