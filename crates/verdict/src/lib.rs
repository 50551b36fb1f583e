//! Pure functions from a recording to findings.
//!
//! For each process: [`blame`] says whose each site is, [`loops`] finds the repeating work, [`growth`] follows each
//! site's floor through it, and [`causes`] makes one finding of each cause. [`conclude`] then says what all that
//! amounts to, and what could not be seen. `docs/verdict.md` explains the rules to users.

#![forbid(unsafe_code)]

mod blame;
mod bookkeeping;
mod causes;
mod conclude;
mod devices;
mod doubt;
mod finding;
mod growth;
mod identity;
mod job;
mod loops;
mod makers;
mod names;
mod notes;
mod processes;
mod resident;

pub use blame::is_wrapper_package;
pub use bookkeeping::{Bookkeeping, bookkeeping};
pub use doubt::*;
pub use finding::*;
pub use job::*;
use leakline_recording::{Process, Recording, Site, SiteId};
pub use loops::clock::hits_within;
pub use makers::{Maker, makers};
pub use names::{NameList, Names, OpaquePool};
pub use processes::is_helper;

/// Fewer passes than this are no basis for a verdict.
pub const MIN_PASSES: u64 = 10;

/// As [`MIN_PASSES`], when the program marks the end of each pass.
pub const MIN_MARKED_PASSES: u64 = 5;

/// Judges a recording by the built-in names.
pub fn judge(recording: &Recording) -> Judgement {
    judge_with(recording, Names::built_in())
}

/// Judges a recording.
pub fn judge_with(recording: &Recording, names: &Names) -> Judgement {
    let plumbing = blame::plumbing(recording, names);
    let marks = blame::Marks::new(recording, names, &plumbing);
    let judged = processes::judged_processes(recording, names).into_iter().map(|index| {
        let view = View::new(recording, &marks, index);
        let survey = loops::survey(&view);
        let causes = causes::find(&view, &survey.loops);
        let counted = |found: &loops::Loop| CountedLoop {
            passes: found.passes,
            span: found.span,
            clocks: vec![found.clock],
            phase: found.phase.clone(),
            stack: found.stack.clone(),
            times: CountedLoop::sample_times(found.passes, |pass| found.time_of(&view, pass)),
        };
        let loops = survey.loops.iter().map(counted).collect();
        conclude::Judged { index, loops, failure: causes::failure(&view), survey, causes }
    });
    let judged = judged.collect();
    conclude::conclude(recording, names, judged, plumbing)
}

/// One process, with the blame for each of its sites worked out.
struct View<'a> {
    index: usize,
    names: &'a Names,
    process: &'a Process,
    stacks: blame::Stacks<'a>,
    blames: Vec<blame::Blame>,
    /// By site: the times of its first and last hits.
    spans: Vec<(u64, u64)>,
}

impl<'a> View<'a> {
    fn new(recording: &'a Recording, marks: &'a blame::Marks, index: usize) -> View<'a> {
        let process = &recording.processes[index];
        let stacks = blame::Stacks::new(recording, marks, process);
        let blames = process.sites.iter().map(|site| stacks.blame(&site.stack, site.on_driver_thread)).collect();
        View {
            index,
            names: marks.names,
            process,
            stacks,
            blames,
            spans: process.sites.iter().map(Site::span).collect(),
        }
    }

    fn sites(&self) -> impl Iterator<Item = (SiteId, &'a Site)> + Clone + use<'a> {
        (0..).zip(&self.process.sites)
    }

    fn site(&self, id: SiteId) -> &'a Site {
        &self.process.sites[id as usize]
    }

    fn span(&self, id: SiteId) -> (u64, u64) {
        self.spans[id as usize]
    }

    /// Whether a site may have been hit in a stretch of time. Most sites of a long run have nothing to do with most.
    fn is_active(&self, id: SiteId, (start, end): (u64, u64)) -> bool {
        self.span(id).0 <= end && start <= self.span(id).1
    }

    fn blame(&self, id: SiteId) -> &blame::Blame {
        &self.blames[id as usize]
    }

    /// The site's stack from its owner's innermost frame outward.
    fn own_stack(&self, id: SiteId) -> &'a [leakline_recording::FrameId] {
        &self.site(id).stack[self.blame(id).own..]
    }
}
