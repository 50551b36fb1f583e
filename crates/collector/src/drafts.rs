//! Copies of the collector's tables, of bounded size: the processes share out the room for heap sites.

use crate::Collector;
use crate::catalog::Catalog;
use crate::endings::GAVE_UP_WAITING;
use crate::folding::choice::share_out;
use crate::process::{FULL_ROOM, Process, ProcessDraft};
use leakline_recording::{HeapMode, Run};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

/// The most heap sites of one process in a recording. Each has to be resolved, written and judged at every look.
pub(crate) const SITES_OF_A_PROCESS: usize = 6000;
/// The same for all processes together.
const SITES_OF_A_RUN: usize = 12_000;
/// The same for a worker that is judged alone as it ends, only to learn whether to search it. Many may end at once.
const SITES_OF_AN_ENDING_WORKER: usize = 1000;
/// However many processes there are, each has room for so many.
const FEWEST_SITES: usize = 24;
/// The process that was started, or one that uses a device, counts as this many others.
const MAIN_WEIGHT: usize = 16;
/// Beyond this many ended processes, the least important are left out.
const MAX_ENDED: usize = 512;
/// So many are kept then, so that they need not be sorted again at the next end.
const KEPT_ENDED: usize = MAX_ENDED * 3 / 4;

/// A copy of the collector's tables at one moment.
pub struct Draft {
    pub(crate) run: Run,
    /// The id of the process that was started.
    pub(crate) root: u32,
    pub(crate) processes: Vec<Arc<ProcessDraft>>,
    pub(crate) catalog: Catalog,
}

/// The processes that have ended.
#[derive(Default)]
pub(crate) struct Ended {
    drafts: Vec<Arc<ProcessDraft>>,
    /// How many were dropped for lack of room.
    left_out: u64,
    /// How many of those had grown.
    growing_left_out: u64,
    /// How many sites have been added since the room was last shared out.
    new_sites: usize,
}

impl Collector {
    /// Keeps the last draft of a process that has ended, or that has `outlived` the program.
    pub(crate) fn end(&mut self, process: &mut Process, outlived: bool) {
        self.endings.note_copy_of(process);
        if process.is_waiting && self.shared.heap == HeapMode::Exact {
            process.not_searched = Some(GAVE_UP_WAITING.into());
        }
        let draft = process.last_draft(SITES_OF_A_PROCESS, outlived, self.triage);
        let ended = &mut self.ended;
        ended.new_sites += draft.sites.len();
        ended.drafts.push(Arc::new(draft));
        if ended.drafts.len() > MAX_ENDED {
            ended
                .drafts
                .sort_by_key(|process| std::cmp::Reverse((process.facts.pid == self.root, process.importance())));
            for process in ended.drafts.drain(KEPT_ENDED..) {
                ended.left_out += 1;
                ended.growing_left_out += u64::from(process.grown_bytes.is_some());
            }
        }
        if ended.new_sites > 2 * SITES_OF_A_RUN {
            self.share_out_room();
        }
    }

    /// Gives each process its part of the room for sites. Ended processes are shrunk to theirs for good. Returns the
    /// parts of the running ones.
    fn share_out_room(&mut self) -> Vec<usize> {
        let wish = |sites: usize, is_main: bool| (sites.min(SITES_OF_A_PROCESS), if is_main { MAIN_WEIGHT } else { 1 });
        let root = self.root;
        let running =
            self.running.values().map(|one| wish(one.sites.count(), one.image.pid == root || one.uses_device()));
        let ended = self.ended.drafts.iter().map(|one| wish(one.sites.len(), one.facts.pid == root || one.uses_device));
        let mut parts = share_out(SITES_OF_A_RUN, &running.chain(ended).collect::<Vec<_>>());
        for part in &mut parts {
            *part = FEWEST_SITES.max(*part);
        }
        for (draft, room) in self.ended.drafts.iter_mut().zip(parts.split_off(self.running.len())) {
            if room < draft.sites.len().min(SITES_OF_A_PROCESS) {
                Arc::make_mut(draft).shrink_to(room, self.shared.exact_stacks);
            }
        }
        self.ended.new_sites = 0;
        parts
    }

    /// The run so far.
    pub fn draft(&mut self, run: Run) -> Draft {
        let parts = self.share_out_room();
        let running = self.running.values().zip(parts).map(|(process, room)| Arc::new(process.draft(room)));
        self.draft_of(running.chain(self.ended.drafts.iter().cloned()).collect(), run)
    }

    /// One running image of the run so far.
    pub(crate) fn draft_of_one(&self, image: u32, run: Run) -> Draft {
        let process = &self.running[&image];
        let is_one_of_many = process.sites.smaller_room.is_some_and(|room| room < FULL_ROOM);
        let room = if is_one_of_many { SITES_OF_AN_ENDING_WORKER } else { SITES_OF_A_PROCESS };
        self.draft_of(vec![Arc::new(process.draft(room))], run)
    }

    fn draft_of(&self, mut processes: Vec<Arc<ProcessDraft>>, run: Run) -> Draft {
        processes.sort_by_key(|process| process.image);
        let turned_away = self.shared.header().turned_away.load(Acquire) != 0;
        let Ended { left_out: processes_left_out, growing_left_out, .. } = self.ended;
        let run = Run { turned_away, damaged: self.rings.is_damaged, processes_left_out, growing_left_out, ..run };
        Draft { run, root: self.root, processes, catalog: self.catalog.clone() }
    }
}
