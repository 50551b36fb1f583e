//! Keeps what the searches of a run have found, and writes it into each later snapshot.
//!
//! Every snapshot numbers its sites and frames anew. So results are kept by the number of an image and the identity of
//! a site, and their stacks by numbers of their own.

use crate::{Answer, Answers, Dropped, Failure};
use leakline_collector::{Identity, Origin, Snapshot};
use leakline_recording::{Frame, FrameId, HeldBy, HolderKind, Process, Site, SiteId};
use rustc_hash::FxHashMap;

/// What has been found so far in one run.
#[derive(Default)]
pub struct Results {
    /// By the number of an image.
    images: FxHashMap<u32, OfImage>,
    /// The numbers that the stacks of the answers are made of.
    frames: FxHashMap<Frame, FrameId>,
}

#[derive(Default)]
struct OfImage {
    answers: FxHashMap<Identity, Answer>,
    /// The objects that the program no longer had at its end.
    dropped: FxHashMap<Identity, Dropped>,
    /// Why a search failed for good.
    failure: Option<String>,
}

impl Results {
    /// Whether a search of an image has failed for good.
    pub fn has_failed(&self, image: u32) -> bool {
        self.images.get(&image).is_some_and(|known| known.failure.is_some())
    }

    /// Takes in the outcome of a search of the process with this index. An answer replaces only one that says no more.
    pub fn keep(&mut self, snapshot: &Snapshot, process: usize, outcome: Result<Answers, Failure>) {
        let origin = &snapshot.origins[process];
        let known = self.images.entry(origin.image).or_default();
        let answers = match outcome {
            Ok(answers) => answers,
            Err(Failure::Lasting(why)) => {
                known.failure = Some(why);
                return;
            }
            Err(Failure::Passing) => return,
        };
        for (site, mut answer) in answers {
            for id in answer.iter_mut().flat_map(frames_of) {
                let next = self.frames.len() as FrameId;
                *id = *self.frames.entry(snapshot.recording.frames[*id as usize].clone()).or_insert(next);
            }
            let identity = origin.identities[site as usize];
            if known.answers.get(&identity).is_none_or(|old| says_as_much(&answer, old)) {
                known.answers.insert(identity, answer);
            }
        }
    }

    /// Forgets the answer for a site, so that any other can take its place.
    pub fn forget(&mut self, origin: &Origin, site: SiteId) {
        if let Some(known) = self.images.get_mut(&origin.image) {
            known.answers.remove(&origin.identities[site as usize]);
        }
    }

    /// Takes in what the sites of a process had dropped at its end.
    pub fn keep_dropped(&mut self, origin: &Origin, dropped: &FxHashMap<SiteId, Dropped>) {
        let by_identity = dropped.iter().map(|(&site, &dropped)| (origin.identities[site as usize], dropped));
        self.images.entry(origin.image).or_default().dropped = by_identity.collect();
    }

    /// Writes what is known into a snapshot. That adds the frames which only the holders have.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        let frame_ids = self.add_frames(&mut snapshot.recording.frames);
        for (process, origin) in snapshot.recording.processes.iter_mut().zip(&snapshot.origins) {
            if let Some(known) = self.images.get(&origin.image) {
                known.apply(process, origin, &frame_ids);
            }
            if has_unread_python(process) {
                process.not_searched = Some("the objects of this version of Python can't be read".to_owned());
            }
        }
    }

    /// Adds the frames that a recording lacks. Returns the id that it has for each of the numbers that are kept here.
    fn add_frames(&self, frames: &mut Vec<Frame>) -> FxHashMap<FrameId, FrameId> {
        let mut ids = FxHashMap::default();
        if !self.frames.is_empty() {
            ids.extend(frames.iter().zip(0..).filter_map(|(frame, id)| Some((*self.frames.get(frame)?, id))));
        }
        for (frame, &own) in &self.frames {
            ids.entry(own).or_insert_with(|| {
                frames.push(frame.clone());
                frames.len() as FrameId - 1
            });
        }
        ids
    }
}

impl OfImage {
    fn apply(&self, process: &mut Process, origin: &Origin, frame_ids: &FxHashMap<FrameId, FrameId>) {
        if self.failure.is_some() {
            process.not_searched = self.failure.clone();
        }
        for (&identity, dropped) in &self.dropped {
            let Some(id) = origin.id(identity) else { continue };
            let site = &mut process.sites[id as usize];
            // Whoever freed them later had a pointer that was not found.
            site.unreferenced = Some(dropped.unreferenced.min(site.left()));
            site.garbage = site.garbage.max(dropped.in_free_lists);
        }
        let is_unread = has_unread_python(process);
        for (&identity, answer) in &self.answers {
            let Some(id) = origin.id(identity) else { continue };
            let site = &mut process.sites[id as usize];
            site.unnamed = answer.as_ref().err().copied();
            let Ok(mut held_by) = answer.clone() else { continue };
            for frame in frames_of(&mut held_by) {
                *frame = frame_ids[frame];
            }
            let is_refuted = held_by.kind == HolderKind::Nothing && was_held_after_all(site, is_unread);
            site.held_by = (!is_refuted).then_some(held_by);
        }
    }
}

fn frames_of(held_by: &mut HeldBy) -> impl Iterator<Item = &mut FrameId> {
    held_by.path.iter_mut().flat_map(|step| &mut step.stack)
}

/// The kinds of holder are in the order of how much they say. That a thread held something while the loop ran says
/// more than that it was lost afterwards, and any holder says more than none.
fn says_as_much(new: &Answer, old: &Answer) -> bool {
    match (new, old) {
        (Ok(new), Ok(old)) => new.kind <= old.kind,
        (Err(_), Ok(_)) => false,
        (_, Err(_)) => true,
    }
}

/// Whether a process runs a version of Python whose objects can't be read.
fn has_unread_python(process: &Process) -> bool {
    process.python.as_ref().is_some_and(|python| !python.frames)
}

/// Whether other evidence speaks against a search which found that nothing holds a site's objects.
fn was_held_after_all(site: &Site, has_unread_python: bool) -> bool {
    // Whoever freed them later had a pointer that the search missed.
    let was_freed = site.left().objects < site.peak.objects / 2;
    // The search did not know all of such an interpreter's objects, but the count read all memory.
    let is_confirmed = site.unreferenced.is_some_and(|lost| lost.objects > site.left().objects / 2);
    was_freed || has_unread_python && !is_confirmed
}
