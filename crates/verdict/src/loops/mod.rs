//! Finds the stretches in which a process repeats itself, and tells its work from its set-up.
//!
//! A site that is hit at a steady pace is a [`clock`]. Clocks that run through the same time are a [`stretch`], whose
//! passes its [`voters`] [`count`]. How long each stretch takes, and what follows it, gives its [`standing`].

mod branches;
pub mod clock;
mod collections;
mod count;
pub mod crew;
mod measure;
mod misses;
mod nesting;
mod python_counter;
mod standing;
mod stretch;
mod unrolled;
mod voters;
mod votes;
pub mod wall;

pub use measure::is_made_by_user;
pub use standing::{Standing, settle};

use crate::constants::{MIN_MARKED_PASSES, MIN_PASSES};
use crate::growth::{Curve, Proof, Rise, lower_to_floor};
use crate::{CountedLoop, View};
use clock::{hits_at, time_of};
use leakline_recording::{Keeper, Resource, Site, SiteId, Stack};
use unrolled::Unrolled;

/// A loop's length is told in seconds only if the wall clock was read over at least this long.
const LEAST_TIMED_SECONDS: f64 = 0.5;
/// Those readings must also span this part of its passes.
const LEAST_TIMED_SHARE: f64 = 0.5;
/// A site that runs through a loop may miss this many passes at either end, or have this many too few or too many.
const SPARE_PASSES: f64 = 2.0;
/// But it may be off by no more than one hit in this many passes.
const PASSES_FOR_A_SPARE_HIT: f64 = 100.0;
/// A figure that rose by no more than this many of its swings has not been shown to grow.
const SWINGS: f64 = 2.0;

/// One stretch of repeating work.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub passes: u64,
    /// If the passes were counted from a sample, the part by which that can be off. Otherwise 0.
    pub error: f64,
    /// The site that tells which pass it is.
    pub clock: SiteId,
    /// The line that is counted as a pass, and its callers.
    pub stack: Stack,
    /// The times of the first and the last pass.
    pub span: (u64, u64),
    /// How long it took, by [`wall::duration_ms`] and by the memory that it filled.
    pub duration_ms: f64,
    /// It runs kernels in most passes.
    pub launches: bool,
    /// Some of its clocks are calls to a device API.
    pub calls_device: bool,
    /// The program marked the end of each pass.
    pub is_marked: bool,
    /// The name that the program gave to its marks.
    pub phase: Option<String>,
    /// The part of what it made that it kept.
    pub kept: f64,
    pub place: Place,
    /// It runs beside the main thread, on one that is a library's or only ticks. Its length says nothing of the work's.
    pub is_background: bool,
    pub standing: Standing,
}

/// Whose loop it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// The user's code repeats in it.
    #[default]
    Program,
    /// It is a part of one call of a library, which went on to other things.
    OneCall,
    /// None of the user's code is in its stacks, as on a library's thread.
    Library,
}

impl Loop {
    /// How long it took by the wall clock, if that is long enough to tell.
    pub fn seconds(&self, view: &View) -> Option<f64> {
        let inside =
            || view.process.timeline.iter().filter(|sample| (self.span.0..=self.span.1).contains(&sample.time));
        // A program that has done its last pass may go on waiting.
        let (first, last) = (inside().next()?, inside().rfind(|sample| sample.time < self.span.1)?);
        let part = (self.pass_at(view, last.time) - self.pass_at(view, first.time)) / self.passes as f64;
        let seconds = last.wall_ms.saturating_sub(first.wall_ms) as f64 / 1000.0;
        (seconds >= LEAST_TIMED_SECONDS && part >= LEAST_TIMED_SHARE).then(|| seconds / part)
    }

    /// How many passes have gone by at `time`, with their fraction.
    pub fn pass_at(&self, view: &View, time: u64) -> f64 {
        let clock = view.site(self.clock);
        (hits_at(clock, time) - 1.0).max(0.0) * self.passes as f64 / clock.hits() as f64
    }

    /// The number of the pass that `time` lies in. What comes before the first is 0.
    pub fn pass_of(&self, view: &View, time: u64) -> f64 {
        if time > self.span.1 { self.last_pass(view) + 1.0 } else { self.pass_at(view, time).ceil() }
    }

    /// How often a site is hit in each pass, if that is the same in all. It is then its own clock, which is exact where
    /// the loop's is estimated between checkpoints.
    pub fn hits_a_pass(&self, view: &View, site: &Site) -> Option<f64> {
        let (first, last) = site.span();
        let is_throughout = self.pass_at(view, first) <= SPARE_PASSES
            && self.pass_at(view, last) >= self.last_pass(view) - SPARE_PASSES;
        self.multiple(site).filter(|_| view.site(self.clock).points.len() < self.passes as usize && is_throughout)
    }

    /// The whole number by which a site's hits are a multiple of the passes, if there is one.
    pub fn multiple(&self, site: &Site) -> Option<f64> {
        let (hits, passes) = (site.hits() as f64, self.passes as f64);
        let each = (hits / passes).round();
        (each >= 1.0 && (hits - each * passes).abs() <= (SPARE_PASSES * each).min(passes / PASSES_FOR_A_SPARE_HIT))
            .then_some(each)
    }

    /// The last pass whose end is known. A sampled or unrolled clock ticks last some passes before the loop ends.
    pub fn last_pass(&self, view: &View) -> f64 {
        self.pass_at(view, self.span.1).ceil().max(1.0)
    }

    /// The passes up to this one do the one-time work. Marks come at the end of a pass, and so after that.
    pub fn warm_up(&self) -> f64 {
        if self.is_marked { 0.0 } else { 1.0 }
    }

    /// The time at which so many passes had gone by.
    pub fn time_of(&self, view: &View, pass: f64) -> u64 {
        let clock = view.site(self.clock);
        time_of(clock, 1.0 + pass * clock.hits() as f64 / self.passes as f64)
    }

    /// What it takes to call the curve with the nth most gain steady. With marks, a rise in every pass is enough.
    pub fn proof(&self, rank: usize) -> Proof {
        let proof = Proof::for_rank(rank);
        Proof { rises: proof.rises.min(self.passes as usize - 1), ..proof }
    }

    /// The floor of a figure that was looked at now and then. Each look is a time and a value.
    pub fn floor_of_looks(&self, view: &View, looks: impl Iterator<Item = (u64, u64)>) -> Curve {
        let inside = looks.filter(|&(time, _)| time <= self.span.1);
        let rise = |(time, value)| Rise { pass: self.pass_of(view, time), level: value as f64 };
        let mut levels: Vec<Rise> = inside.map(rise).filter(|look| look.pass > self.warm_up()).collect();
        let swing = lower_to_floor(&mut levels);
        let [first, .., last] = levels[..] else { return Curve::default() };
        // The floor of anything that swings rises toward the end, where there is no time left to fall.
        if last.level - first.level <= SWINGS * swing {
            return Curve::default();
        }
        Curve::new(levels, first.pass, last.pass)
    }

    /// What the judgement tells others about it.
    pub fn counted(&self, view: &View) -> CountedLoop {
        CountedLoop {
            passes: self.passes,
            span: self.span,
            seconds: self.seconds(view),
            clocks: vec![self.clock],
            phase: self.phase.clone(),
            stack: self.stack.clone(),
            times: CountedLoop::sample_times(self.passes, |pass| self.time_of(view, pass)),
        }
    }
}

/// What repeats in a process.
#[derive(Default)]
pub struct Survey {
    /// Once they are [`settle`]d, the main loop is first.
    pub loops: Vec<Loop>,
    /// If there is no loop, the passes of something that repeated too few times.
    pub too_few: Option<u64>,
    /// The stretches of such work.
    pub short_stretches: Vec<(u64, u64)>,
    /// The program marked its passes.
    pub is_marked: bool,
}

/// The sites that are hit by the program's own doing, in its own time.
type OwnSites<'a> = [(SiteId, &'a Site)];

/// Whether a site is one of the [`OwnSites`].
fn is_own(view: &View, id: SiteId) -> bool {
    let (site, blame) = (view.site(id), view.blame(id));
    let nested_call = !site.resource.is_host() && site.stack.iter().filter(|&&id| view.stacks.is_api(id)).count() > 1;
    site.keeper == Keeper::Program
        && (site.resource.is_host() || site.resource == Resource::Call)
        && view.span(id).0 < view.end_of_work()
        && !blame.in_shell
        && !(site.ignored || blame.in_driver || blame.at_start_or_end || site.on_driver_thread || nested_call)
}

/// The time at which the program last did something that it had done often before, at a site that `counts`.
pub fn last_tick(view: &View, counts: impl Fn(SiteId) -> bool) -> u64 {
    let repeated = view.sites().filter(|&(id, site)| site.hits() >= MIN_PASSES && is_own(view, id) && counts(id));
    repeated.map(|(id, _)| view.span(id).1).max().unwrap_or(0).min(view.end_of_work())
}

/// Finds the loops of a process.
pub fn survey(view: &View) -> Survey {
    let marks = || view.sites().filter(|(_, site)| site.resource == Resource::Mark);
    if let Some(most) = marks().map(|(_, site)| site.hits()).max() {
        let often_marked = marks().filter(|(_, site)| site.hits() >= MIN_MARKED_PASSES);
        let loops: Vec<Loop> = often_marked.map(|(id, _)| measure::marked(view, id)).collect();
        return Survey { too_few: loops.is_empty().then_some(most), loops, is_marked: true, ..Survey::default() };
    }
    let own: Vec<(SiteId, &Site)> = view.sites().filter(|&(id, _)| is_own(view, id)).collect();
    // A folded or undercounted site does work, but its hits count no passes.
    let single: Vec<(SiteId, &Site)> = own.iter().copied().filter(|(_, site)| site.counts_one_stack()).collect();
    let unrolled = Unrolled::new(view, &single);
    let mut survey = stretch::find(view, &own, &unrolled);
    if survey.loops.is_empty() {
        let calls_device = own.iter().any(|(_, site)| site.resource == Resource::Call);
        let repeated = single.iter().filter(|(_, site)| (site.resource == Resource::Call) == calls_device);
        survey.too_few =
            repeated.map(|&(id, _)| unrolled.hits(view, id)).filter(|hits| (2..MIN_PASSES).contains(hits)).max();
    }
    survey
}
