//! Answers the processes that begin to end, and takes in the copies that they leave. [`leakline_wire::ending`] has the
//! exchange. Whether a process is worth a copy is for the verdict's triage and for the session to say.

use crate::process::Process;
use crate::shared::SharedHeader;
use crate::{Census, Collector, Draft};
use leakline_platform::process::words_kept_by_kernel;
use leakline_recording::{HeapMode, Run};
use leakline_wire::ending::{MAX_COPIES, Question};
use std::collections::{BTreeMap, BTreeSet};

/// Each copy has a place in the shared memory. This one is kept for the process that was started.
const ROOTS_PLACE: usize = 0;
/// Why a process that got no answer in time left no copy.
pub(crate) const GAVE_UP_WAITING: &str = "leakline had fallen behind, and the process ended without waiting for it";

/// A process that has begun to end and waits for an answer, and that the triage finds worth a search.
pub struct Ending {
    /// The number of its image.
    pub image: u32,
    /// Its process id.
    pub pid: u32,
    /// The path of its program.
    pub executable: String,
    /// Whether it is the process that was started.
    pub is_root: bool,
    /// Whether it has used a device.
    pub uses_device: bool,
    /// It is only about to collect its last garbage, and will ask again.
    pub is_before_collection: bool,
    /// Whether it has too many live blocks to be searched.
    pub has_too_many: bool,
}

/// A process as it was when it began to end.
pub struct Remains {
    /// Its tables.
    pub draft: Draft,
    /// What was alive in it, apart from what it had from its parent.
    pub census: Census,
    /// Its memory.
    pub copy: Copy,
    /// The copy is from before Python's last collection. Another follows.
    pub is_before_collection: bool,
    /// Whether the census lists exactly the blocks of the copy.
    pub is_consistent: bool,
    /// The process's logical clock at the census.
    time: u64,
}

/// A process that has nothing but another's memory. It ends when this is dropped.
pub struct Copy {
    header: SharedHeader,
    place: usize,
}

impl Copy {
    /// Its process id, unless it could not be made.
    pub fn pid(&self) -> Option<u32> {
        self.header.copies[self.place].copy()
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        self.header.copies[self.place].give_back();
    }
}

/// What the collector keeps about the processes that are ending.
#[derive(Default)]
pub(crate) struct Endings {
    /// By image: those whose copies are being made.
    copying: BTreeMap<u32, Remains>,
    /// Places are used in turn, so that a copy which comes too late finds its own no longer reserved.
    last_place: usize,
    /// By image: what a process had when it began to end, for as long as a copy of one of its forks may need it.
    pub parents: BTreeMap<u32, Census>,
    /// The running images that others were forked from.
    have_forked: BTreeSet<u32>,
}

impl Endings {
    /// Notes whether a process that has been asked for a copy has made one that agrees with its census.
    pub fn note_copy_of(&mut self, process: &Process) {
        if let Some(remains) = self.copying.get_mut(&process.image.number) {
            remains.is_consistent = process.was_copied_at(remains.time);
        }
    }
}

impl Collector {
    /// Each thread of an image has a slot, in which it may ask whether to leave a copy.
    fn questions(&self, image: u32) -> impl Iterator<Item = &Question> {
        let slots = self.shared.header().slots();
        self.rings.slots_of(image).filter_map(|slot| Some(&slots.get(slot)?.ending))
    }

    /// Tells an image the place for its copy, or that it is to make none. Returns whether it was still waiting.
    fn answer(&self, image: u32, place: Option<usize>) -> bool {
        self.questions(image).any(|question| question.answer(place))
    }

    /// The processes that have begun to end and are worth a search. Each waits for [`Collector::let_end`] or
    /// [`Collector::ask_for_copy`]. The others are let go here.
    pub fn take_endings(&mut self) -> Vec<Ending> {
        let has_copies = self.shared.header().copies.iter().any(|place| !place.is_free());
        if !has_copies {
            self.endings.parents.clear();
        }
        let parents = self.running.values().filter_map(|process| Some(process.forked_from?.number));
        self.endings.have_forked.extend(parents);
        self.endings.have_forked.retain(|image| self.running.contains_key(image));

        let mut endings = Vec::new();
        for image in self.take_waiting_images() {
            let process = &self.running[&image];
            if self.is_worth_a_search(process) {
                endings.push(self.ending_of(process));
            } else {
                self.answer(image, None);
            }
            // A fork's copy has blocks that only its parent's census lists.
            let is_needed_by_forks = has_copies && self.endings.have_forked.contains(&image);
            let can_be_listed = !process.is_damaged() && process.live_objects() <= Census::MAX_OBJECTS;
            if is_needed_by_forks && can_be_listed && !process.is_before_collection() {
                self.endings.parents.insert(image, process.census());
            }
        }
        endings
    }

    /// The images that may be waiting for an answer. In a damaged one, the event that says so may have been written over.
    fn take_waiting_images(&mut self) -> Vec<u32> {
        let mut images = Vec::new();
        for process in self.running.values_mut() {
            if std::mem::take(&mut process.is_waiting) || process.is_damaged() {
                images.push(process.image.number);
            }
        }
        images
    }

    /// Whether a process can be searched, and the triage finds something in it to search for.
    fn is_worth_a_search(&self, process: &Process) -> bool {
        let has_whole_heap = self.shared.heap == HeapMode::Exact;
        if process.is_damaged() {
            false
        } else if process.is_before_collection() {
            has_whole_heap && process.may_have_garbage(self.triage)
        } else {
            (has_whole_heap || process.has_python()) && process.may_leak(self.triage)
        }
    }

    fn ending_of(&self, process: &Process) -> Ending {
        Ending {
            image: process.image.number,
            pid: process.image.pid,
            executable: process.executable.clone(),
            is_root: process.image.pid == self.root,
            uses_device: process.uses_device(),
            is_before_collection: process.is_before_collection(),
            has_too_many: !process.has_python() && process.live_objects() > Census::MAX_OBJECTS,
        }
    }

    /// Lets a process go on without a copy. `why` says why its holders will not be known, as a clause.
    pub fn let_end(&mut self, ending: &Ending, why: Option<String>) {
        self.answer(ending.image, None);
        if !ending.is_before_collection
            && let Some(process) = self.running.get_mut(&ending.image)
        {
            process.not_searched = why;
        }
    }

    /// Has a process leave a copy, which [`Collector::take_remains`] will give.
    pub fn ask_for_copy(&mut self, ending: &Ending, run: Run) {
        let Some(copy) = self.reserve_copy(ending) else {
            return self.let_end(ending, Some("too many processes ended at one time".into()));
        };
        // Once it has its answer it may end at any moment, and take its descriptors with it.
        let kept_by_kernel = words_kept_by_kernel(ending.pid);
        if !self.answer(ending.image, Some(copy.place)) {
            return self.let_end(ending, Some(GAVE_UP_WAITING.into()));
        }
        let process = &self.running[&ending.image];
        let remains = Remains {
            draft: self.draft_of_one(ending.image, run),
            census: Census { kept_by_kernel, ..process.census_for_copy() },
            copy,
            is_before_collection: ending.is_before_collection,
            is_consistent: false,
            time: process.sites.time(),
        };
        self.endings.copying.insert(ending.image, remains);
    }

    /// Takes the next free place for a copy. Nothing if there is none.
    fn reserve_copy(&mut self, ending: &Ending) -> Option<Copy> {
        let header = self.shared.header().clone();
        let needs_roots_place = ending.is_root && !ending.is_before_collection;
        let in_turn = (1..=MAX_COPIES).map(|step| (self.endings.last_place + step) % MAX_COPIES);
        let mut allowed = in_turn.filter(|&place| (place == ROOTS_PLACE) == needs_roots_place);
        let place = allowed.find(|&place| header.copies[place].reserve())?;
        self.endings.last_place = place;
        Some(Copy { header, place })
    }

    /// Whether some process is in the middle of making its copy.
    pub fn is_copying(&self) -> bool {
        !self.endings.copying.is_empty()
    }

    /// The processes whose copies have been made since the last call.
    pub fn take_remains(&mut self) -> Vec<Remains> {
        let images = self.endings.copying.keys().copied();
        let done: Vec<u32> = images.filter(|&image| !self.questions(image).any(Question::is_copying)).collect();
        if !done.is_empty() {
            self.read_rings();
        }
        for process in done.iter().filter_map(|image| self.running.get(image)) {
            self.endings.note_copy_of(process);
        }
        done.into_iter().filter_map(|image| self.endings.copying.remove(&image)).collect()
    }
}
