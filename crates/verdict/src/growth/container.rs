//! A vector or a table is enlarged by a factor whenever it is full, so its rises come ever more seldom however
//! steadily it is filled. What it contained at each enlargement is the room that it had before, and that is tested.

use super::curve::{Curve, Rise};
use super::fit::Fit;
use super::trend::{Proof, Trend};
use crate::constants::{CACHE_DECAY, MIN_ENLARGEMENT, MIN_SHARE_OF_LOOP};

/// Containers that are filled together are enlarged within this part of the passes so far.
const TOGETHER: f64 = 0.04;
/// The earliest enlargements follow other rules than the later ones, so only the last few are looked at.
const LAST_ENLARGEMENTS: usize = 6;
/// The next enlargement may come this much later than the pace so far would have it.
const PATIENCE: f64 = 1.15;
/// It may be this many passes later still, since passes are counted whole.
const PATIENCE_PASSES: f64 = 2.0;
/// So many steps in a row, each larger than the last, are no chance.
const FEWEST_ENLARGEMENTS: usize = 3;

/// The trend of the contents, and how many bytes they gain in each pass. Nothing unless these bytes are a container's.
pub fn test(bytes: &Curve, proof: Proof) -> Option<(Trend, f64)> {
    let steps = enlargements(bytes);
    let contents: Vec<Rise> = steps.windows(2).map(|pair| Rise { pass: pair[1].pass, level: pair[0].level }).collect();
    let [.., before, latest] = contents[..] else { return None };
    let pace = (latest.level - before.level) / (latest.pass - before.pass);
    // A last checkpoint can have the old block and the new one at once.
    let room = f64::min(bytes.last(), latest.level * latest.level / before.level) - latest.level;
    if bytes.end - latest.pass > PATIENCE * room / pace + PATIENCE_PASSES {
        return Some((Trend::Stopped, 0.0));
    }
    let has_lasted = latest.pass - contents[0].pass >= MIN_SHARE_OF_LOOP * bytes.end;
    let trend = match Fit::new(&contents) {
        Some(fit) if fit.is_slowing() => Trend::Filling,
        Some(fit) if has_lasted && fit.chance_with(CACHE_DECAY) < proof.chance => Trend::Steady,
        _ => Trend::Unsure,
    };
    Some((trend, pace))
}

/// The last steps of the curve, as far back as each is larger than the one before it.
fn enlargements(bytes: &Curve) -> Vec<Rise> {
    let start = Some(Rise { pass: 0.0, level: bytes.start }).filter(|start| start.level > 0.0);
    let mut steps: Vec<Rise> = start.into_iter().chain(bytes.rises.iter().copied()).rev().collect();
    steps.dedup_by(|earlier, kept| earlier.pass >= (1.0 - TOGETHER) * kept.pass);
    let is_enlarged = |three: &&[Rise]| {
        let [last, middle, first] = [three[0], three[1], three[2]];
        last.level - middle.level >= MIN_ENLARGEMENT * (middle.level - first.level)
            && last.pass - middle.pass > middle.pass - first.pass
            && middle.level >= MIN_ENLARGEMENT * first.level
            && last.level >= MIN_ENLARGEMENT * middle.level
    };
    let enlarged = steps.windows(3).take_while(is_enlarged).count();
    // Fewer will do if the curve has no other steps.
    let is_container = enlarged >= FEWEST_ENLARGEMENTS || enlarged > 0 && enlarged + 2 == steps.len();
    steps.truncate(if is_container { LAST_ENLARGEMENTS.min(enlarged + 2) } else { 0 });
    steps.reverse();
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::growth::curve::tests::curve;

    fn vector(contents: impl Fn(f64) -> f64) -> Option<(Trend, f64)> {
        let bytes = curve(|pass| (contents(pass) as u64).next_power_of_two() as f64);
        test(&bytes, Proof::for_rank(1)).map(|(trend, pace)| (trend, pace.round()))
    }

    #[test]
    fn a_vector_is_judged_by_its_contents() {
        assert_eq!(vector(|pass| 256.0 * pass), Some((Trend::Steady, 256.0)));
        assert_eq!(vector(|pass| 256.0 * pass.min(200.0)), Some((Trend::Stopped, 0.0)));
        assert_eq!(vector(|pass| 32_000.0 + 200.0 * pass).map(|found| found.0), Some(Trend::Unsure));
    }

    #[test]
    fn even_steps_are_no_container() {
        assert_eq!(test(&curve(|pass| 1000.0 * (pass / 150.0).floor()), Proof::for_rank(1)), None);
    }
}
