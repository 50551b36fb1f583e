//! A site's floor: for each pass, the least that it holds from then to the end of the loop.

use crate::View;
use crate::loops::Loop;
use leakline_recording::{Amount, Site};

/// The floor is taken at every pass, or at this many even steps.
const STEPS: usize = 96;

/// The passes at which floors are taken in one loop.
pub struct Grid<'a> {
    view: &'a View<'a>,
    pub of: &'a Loop,
    /// The passes from one step to the next.
    pub stride: f64,
    times: Vec<u64>,
}

/// One measure of a floor, at each step of the grid.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub values: Vec<f64>,
    /// The most that the site fell, apart from what it gives back in every pass.
    pub swing: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Floor {
    pub bytes: Curve,
    pub objects: Curve,
    /// The passes at which the bytes rose, and to what, as finely as the site's checkpoints tell.
    pub rises: Vec<(f64, f64)>,
}

impl<'a> Grid<'a> {
    pub fn new(view: &'a View<'a>, of: &'a Loop) -> Grid<'a> {
        // What the last pass holds may be about to be given back, so the grid stops before it, unless its end is marked.
        let last = of.passes.saturating_sub(if of.is_marked { 1 } else { 2 }) as f64;
        // A sampled or unrolled clock ticks last some passes earlier. Past that, every floor would look flat.
        let last = last.min(of.pass_at(view, of.span.1).floor()).max(1.0);
        let stride = (last / STEPS as f64).max(1.0);
        let times = (0..=(last / stride).round() as usize).map(|step| of.time_of(view, step as f64 * stride)).collect();
        Grid { view, of, stride, times }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// What a site held at the least around one step.
    pub fn level(&self, site: &Site, step: usize) -> Amount {
        let after = site.points.partition_point(|point| point.time <= self.times[step]);
        let before = after.checked_sub(1).map(|index| site.points[index].live).unwrap_or_default();
        site.points.get(after).filter(|next| next.time <= self.of.span.1).map_or(before, |next| next.low.min(before))
    }

    /// The site's floor, unless it does not rise.
    pub fn floor(&self, site: &Site) -> Option<Floor> {
        let (start, end) = self.of.span;
        let (first_hit, last_hit) = site.span();
        if last_hit <= start || first_hit > end || site.peak == Amount::default() {
            return None;
        }
        // Most sites give back all that they take, pass after pass.
        let settled = &site.points[..site.points.partition_point(|point| point.time <= end)];
        // A short loop can fall between two checkpoints of a site that is busy elsewhere, as an import's is.
        let before = settled.partition_point(|point| point.time < start);
        if before > 0
            && settled.len() < before + 2
            && site.points.get(settled.len()).is_some_and(|next| next.hits > site.points[before - 1].hits + 4)
        {
            return None;
        }
        if let [.., before, last] = settled
            && last.low == Amount::default()
            && last.live.objects <= before.live.objects.max(1)
            && last.time >= last_hit.min(self.times[self.times.len() * 9 / 10])
            && before.time > start
        {
            return None;
        }
        let (objects, _) = self.curve(site, |amount| amount.objects);
        let (bytes, rises) = self.curve(site, |amount| amount.bytes);
        (objects.growth() > 0.0 || bytes.growth() > 0.0).then_some(Floor { bytes, objects, rises })
    }

    fn curve(&self, site: &Site, measure: fn(Amount) -> u64) -> (Curve, Vec<(f64, f64)>) {
        let (start, end) = self.of.span;
        let first = site.points.partition_point(|point| point.time <= start).saturating_sub(1);
        let inside = site.points.partition_point(|point| point.time <= end);
        // The checkpoint after the end counts if it is a hit. Frees alone may be tear-down.
        let goes_on =
            site.points.get(inside).is_some_and(|next| inside > 0 && next.hits > site.points[inside - 1].hits);
        let points = &site.points[first..inside + usize::from(goes_on)];
        let live = |index: usize| measure(points[index].live) as f64;
        let low = |index: usize| measure(points[index].low) as f64;
        let Some(last) = points.len().checked_sub(1) else { return Default::default() };

        let mut floors = vec![live(last); points.len()];
        // The last checkpoint is taken to hold as much for the moment as the one before it did.
        if last > 0 && points[last].hits > points[last - 1].hits {
            floors[last] = (live(last) - (live(last - 1) - low(last))).max(low(last));
        }
        for index in (0..last).rev() {
            floors[index] = floors[index + 1].min(low(index + 1));
        }

        // A site that rises and falls over many passes has not shown its floor since its last fall.
        let (mut highest, mut swing, mut falls) = (0.0, 0.0, vec![0.0]);
        let pass = |index: usize| self.of.pass_at(self.view, points[index].time);
        for index in 1..points.len() {
            if low(index) < highest {
                swing = f64::max(swing, highest - low(index));
                falls.push(pass(index - 1));
                highest = low(index);
            }
            highest = f64::max(highest, low(index));
        }
        let swing = f64::max(
            swing,
            (1..points.len())
                .take_while(|&index| Some(&pass(index)) <= falls.last())
                .map(|index| low(index) - floors[index - 1])
                .fold(0.0, f64::max),
        );
        let period = falls.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
        let last_fall = falls[falls.len() - 1];
        let falls_matter = swing >= 0.03 * (floors[last] - floors[0]);
        let shown =
            if falls_matter && self.of.passes as f64 - last_fall <= 1.5 * period { last_fall } else { f64::INFINITY };

        let at = |time: u64| match points.partition_point(|point| point.time <= time).checked_sub(1) {
            None => 0.0,
            Some(index) if index < last && points[index + 1].hits - points[index].hits > 1 => {
                let part = (self.of.pass_at(self.view, time) - pass(index)) / (pass(index + 1) - pass(index)).max(1e-9);
                floors[index] + part.clamp(0.0, 1.0) * (floors[index + 1] - floors[index])
            }
            Some(index) => floors[index],
        };
        let steps = self.times.iter().enumerate().take_while(|&(step, _)| step as f64 * self.stride <= shown);
        let values = steps.map(|(_, &time)| at(time)).collect();
        let risen = (0..points.len())
            .filter(|&index| floors[index] > index.checked_sub(1).map_or(0.0, |before| floors[before]));
        (Curve { values, swing }, risen.map(|index| (pass(index), floors[index])).collect())
    }
}

impl Curve {
    pub fn last(&self) -> f64 {
        self.values.last().copied().unwrap_or(0.0)
    }

    pub fn growth(&self) -> f64 {
        self.last() - self.values.first().copied().unwrap_or(0.0)
    }

    /// Adds another curve. The shorter stays at its last value.
    pub fn add(&mut self, other: &Curve) {
        self.values.resize(self.values.len().max(other.values.len()), self.last());
        for (step, value) in self.values.iter_mut().enumerate() {
            *value += other.values.get(step).copied().unwrap_or(other.last());
        }
        self.swing = self.swing.max(other.swing);
    }
}

impl Floor {
    /// The floor of several sites together.
    pub fn sum<'a>(floors: impl Iterator<Item = &'a Floor>) -> Floor {
        floors.fold(Floor::default(), |mut sum, floor| {
            sum.bytes.add(&floor.bytes);
            sum.objects.add(&floor.objects);
            sum
        })
    }

    pub fn held(&self) -> Amount {
        Amount { objects: self.objects.last().round() as u64, bytes: self.bytes.last().round() as u64 }
    }

    /// Bytes, or objects if they have no size.
    pub fn main(&self) -> &Curve {
        if self.bytes.growth() > 0.0 { &self.bytes } else { &self.objects }
    }
}
