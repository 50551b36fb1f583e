//! A common unit for two runs, which may have counted different lines as a pass: one the batches, say, and the other
//! the epochs.
//!
//! If a pass of one run is fifty of the other's, then nearly all the code that both have runs fifty times as often in
//! it. If only some code runs more often, that is a change in the program, and must show in the rates.

use super::Side;
use super::places::Place;
use leakline_recording::{Resource, Site};
use leakline_verdict::{CountedLoop, Finding, hits_within};
use rustc_hash::FxHashMap;

/// An outer loop holds its inner one at least twice. Passes that differ by less than this factor are the same.
const DIFFERENT_FACTOR: f64 = 1.5;
/// With fewer hits than this, one more or less would matter.
const ENOUGH_HITS: f64 = 5.0;

/// One loop of one run, with how often each place is reached in a pass.
pub struct Pace<'a> {
    side: Side<'a>,
    pub process: usize,
    pub counted: &'a CountedLoop,
    hits_per_pass: FxHashMap<Place<'a>, f64>,
}

impl<'a> Pace<'a> {
    pub fn new(side: Side<'a>, process: usize, counted: &'a CountedLoop) -> Pace<'a> {
        let mut pace = Pace { side, process, counted, hits_per_pass: FxHashMap::default() };
        for (_, site) in side.sites(process) {
            if let Some(hits) = pace.hits_of(site) {
                *pace.hits_per_pass.entry(side.place(site)).or_default() += hits;
            }
        }
        pace
    }

    /// The second half of the loop, which has no warm-up in it: its times, and how many passes it has.
    pub fn second_half(&self) -> ((u64, u64), f64) {
        let last = self.counted.passes.saturating_sub(1);
        let middle = last / 2;
        let span = (self.counted.time_of(middle as f64).saturating_add(1), self.counted.time_of(last as f64));
        (span, (last - middle).max(1) as f64)
    }

    /// How often a site is hit in a pass, if it is hit often enough to tell.
    fn hits_of(&self, site: &Site) -> Option<f64> {
        let (span, passes) = self.second_half();
        let hits = hits_within(site, span);
        (hits >= ENOUGH_HITS).then(|| hits * site.weight() / passes)
    }

    fn hits_of_finding(&self, finding: &Finding) -> Option<f64> {
        let sites = finding.sites.iter().map(|&id| self.side.site(finding.process, id));
        sites.filter_map(|site| self.hits_of(site)).reduce(|sum, hits| sum + hits)
    }

    /// The sites whose hits were counted as passes.
    fn clocks(&self) -> impl Iterator<Item = &'a Site> {
        self.counted.clocks.iter().map(|&id| self.side.site(self.process, id))
    }

    /// Whether both count the same thing for certain: marks, or the same line as often.
    fn counts_the_same_as(&self, other: &Pace) -> bool {
        let is_marked = |pace: &Pace| pace.clocks().any(|clock| clock.resource == Resource::Mark);
        let ticks =
            |pace: &Pace| pace.clocks().map(|clock| clock.hits() as f64).sum::<f64>() / pace.counted.passes as f64;
        let ticks_alike = (1.0 / DIFFERENT_FACTOR..DIFFERENT_FACTOR).contains(&(ticks(self) / ticks(other)));
        is_marked(self) && is_marked(other) || ticks_alike && self.line() == other.line()
    }

    /// The functions and lines of those sites, without plumbing.
    fn line(&self) -> Vec<(Option<&str>, u64)> {
        let own =
            self.clocks().flat_map(|clock| &clock.stack).filter(|&&id| !self.side.judgement.plumbing[id as usize]);
        let frames = own.map(|&id| &self.side.recording.frames[id as usize]);
        frames.map(|frame| (frame.function.as_deref(), frame.line.map_or(frame.offset, u64::from))).collect()
    }

    /// How many passes of this loop do the work of one pass of the other. `fault` is a finding in each of them, which
    /// is the same code even if its functions were renamed.
    pub fn passes_in_one_of(&self, other: &Pace, fault: Option<(&Finding, &Finding)>) -> f64 {
        if self.counts_the_same_as(other) {
            return 1.0;
        }
        let shared = self.hits_per_pass.iter().filter_map(|(place, hits)| Some(other.hits_per_pass.get(place)? / hits));
        let own = fault.and_then(|(mine, theirs)| Some(other.hits_of_finding(theirs)? / self.hits_of_finding(mine)?));
        common_factor(shared.chain(own).collect())
    }
}

/// The median of the ratios if nearly all are far from 1 on the same side, and otherwise 1.
fn common_factor(mut ratios: Vec<f64>) -> f64 {
    ratios.sort_by(f64::total_cmp);
    let Some(last) = ratios.len().checked_sub(1) else { return 1.0 };
    // A quarter of the ratios may disagree.
    let strays = ratios.len() / 4;
    if ratios[strays] > DIFFERENT_FACTOR {
        ratios[last / 2]
    } else if ratios[last - strays] < 1.0 / DIFFERENT_FACTOR {
        ratios[last.div_ceil(2)]
    } else {
        1.0
    }
}

/// The loops of one run.
pub struct Paces<'a> {
    side: Side<'a>,
    /// The main loop of the main process comes first.
    all: Vec<Pace<'a>>,
}

impl<'a> Paces<'a> {
    pub fn new(side: Side<'a>) -> Paces<'a> {
        let judged = side.judgement.processes.iter();
        let all = judged.flat_map(|one| one.loops.iter().map(|counted| Pace::new(side, one.index, counted)));
        Paces { side, all: all.collect() }
    }

    /// The loop that a finding of this run was judged in.
    pub fn of(&self, finding: &Finding) -> Option<&Pace<'a>> {
        let counted = self.side.judgement.loop_of(finding)?;
        self.all.iter().find(|pace| std::ptr::eq(pace.counted, counted))
    }

    /// The loop that is most like one of the other run: that which shares the most places with it.
    pub fn like(&self, other: &Pace) -> Option<&Pace<'a>> {
        let shared =
            |pace: &&Pace| pace.hits_per_pass.keys().filter(|place| other.hits_per_pass.contains_key(*place)).count();
        self.all.iter().rev().max_by_key(shared)
    }
}

#[cfg(test)]
mod tests {
    use super::common_factor;

    #[test]
    fn the_unit_changes_only_if_nearly_all_code_says_so() {
        assert_eq!(common_factor(vec![50.0, 1.0, 50.0, 51.0, 49.0]), 50.0);
        assert_eq!([vec![100.0, 50.0], vec![0.01, 0.02]].map(common_factor), [50.0, 0.02]);
        assert_eq!([vec![], vec![1.2], vec![1.0, 3.0], vec![0.2, 4.0, 4.0]].map(common_factor), [1.0; 4]);
    }
}
