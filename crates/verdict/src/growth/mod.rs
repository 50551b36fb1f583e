//! What the shape of a rising [`floor`] means.

mod floor;
mod shape;

pub use floor::{Floor, Grid};

use crate::Rate;
use shape::Rise;

/// Any program that parses its arguments keeps this much from a short loop.
const TRIFLE_BYTES: f64 = 128.0;

/// What a floor does, from the least to the most alarming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// It rose only now and then, or by less than it swings.
    Noise,
    /// It rose, and something other than a leak explains that.
    Explained,
    /// It rose and stopped.
    Stopped,
    /// It rose, but the interpreter had only not freed it yet.
    Garbage,
    /// It is slowing fast, toward a bound.
    Slowing,
    /// It is slowing, but a long way from any bound.
    Filling,
    /// It rises steadily, but has done so too few times to be sure.
    TooFewSteps,
    /// One block that is replaced by a larger one whenever it is full.
    Doubling,
    /// It rises about as fast late as early.
    Steady,
}

#[derive(Clone, Debug)]
pub struct Growth {
    pub floor: Floor,
    pub shape: Shape,
    pub rate: Rate,
    /// It rises a little more slowly late than early.
    pub eases: bool,
}

impl Growth {
    pub fn leaks(&self) -> bool {
        self.shape >= Shape::Doubling
    }
}

/// How much it takes to believe in a leak.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// A device object: each one matters.
    Little,
    /// Host memory of the program or a library.
    Usual,
    /// Host memory of code that is known to keep small caches.
    Much,
}

impl Evidence {
    /// How many times a floor must have risen, given the bytes that it has gained. The smaller the drip, the more.
    fn steps_needed(self, bytes: f64, passes: f64) -> f64 {
        let every_pass = (0.6 * passes).floor();
        match (self, bytes as u64) {
            (Evidence::Little, _) | (Evidence::Usual, 65_536..) | (Evidence::Much, 1_048_576..) => every_pass.min(5.0),
            (Evidence::Usual, 2048..) | (Evidence::Much, 65_536..) => every_pass.min(8.0),
            (Evidence::Usual, _) => every_pass.min(16.0),
            (Evidence::Much, 16_384..) => every_pass.clamp(16.0, 48.0),
            (Evidence::Much, _) => every_pass.clamp(48.0, 1024.0),
        }
    }
}

pub fn judge(floor: Floor, grid: &Grid, evidence: Evidence) -> Growth {
    let passes = grid.of.passes as f64;
    let least_doubled = if evidence == Evidence::Much { 65_536.0 } else { 4.0 * TRIFLE_BYTES };
    if let Some(bytes) = doubling_rate(&floor, passes).filter(|_| floor.bytes.growth() >= least_doubled) {
        return Growth { floor, shape: Shape::Doubling, rate: Rate { bytes, objects: 0.0 }, eases: false };
    }
    // With marks there is no doubt about what a pass is, so a rise in every one is enough.
    let needed = evidence.steps_needed(floor.bytes.growth(), passes).min(if grid.of.is_marked {
        passes - 1.0
    } else {
        f64::MAX
    });
    // The first pass does all the one-time work. Marks come at the end of a pass, and so after that.
    let skipped = usize::from(!grid.of.is_marked);
    // Counts are steadier than sizes, but a fixed number of blocks can grow too.
    let by_objects = Rise::new(&floor.objects, Some(&floor.objects), skipped)
        .filter(|_| floor.bytes.growth() > 0.0 || floor.bytes.last() == 0.0);
    let counted = by_objects.as_ref().is_some_and(|rise| rise.steps >= needed && rise.explains(&floor.bytes));
    let rise = if counted { by_objects } else { Rise::new(&floor.bytes, None, skipped).or(by_objects) };
    let Some(rise) = rise else { return Growth { floor, shape: Shape::Noise, rate: Rate::default(), eases: false } };

    let is_trifle =
        evidence != Evidence::Little && !grid.of.is_marked && floor.bytes.growth() < TRIFLE_BYTES && rise.steps < 32.0;
    let shape = rise.shape(needed).min(if is_trifle { Shape::TooFewSteps } else { Shape::Steady });
    let (from, eases) = (rise.steady_from(), rise.eases());
    let slope = |values: &[f64]| match shape {
        Shape::Steady | Shape::TooFewSteps => shape::slope(values.get(from..).unwrap_or_default()) / grid.stride,
        Shape::Slowing | Shape::Filling => shape::late_slope(values) / grid.stride,
        _ => 0.0,
    };
    let rate = Rate { bytes: slope(&floor.bytes.values), objects: slope(&floor.objects.values) };
    Growth { floor, shape, rate, eases }
}

/// The rate at which a block is being filled, if it is enlarged by a factor each time and the next time is not overdue.
fn doubling_rate(floor: &Floor, passes: f64) -> Option<f64> {
    let &[.., (_, a), (at_b, b), (at_c, c), (at_d, d)] = &floor.rises[..] else { return None };
    // A block is enlarged when it is full, so the room that one enlargement gives lasts until the next.
    let (earlier, later) = ((b - a) / (at_c - at_b), (c - b) / (at_d - at_c));
    let is_one_block = floor.objects.growth() <= 2.0;
    let multiplies = [b / a, c / b, d / c].iter().all(|factor| (1.2..=4.5).contains(factor));
    let keeps_pace = at_d - at_c >= 2.0 && (0.75..2.0).contains(&(later / earlier));
    let is_due_later = passes - at_d <= 1.15 * (d - c) / later + 2.0;
    (is_one_block && multiplies && keeps_pace && is_due_later).then_some(later)
}
