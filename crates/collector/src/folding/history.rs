//! The sum of many sites' histories, in bounded room.
//!
//! Sites are added long after what they did, and in any order. So time is cut into cells, each with what was gained and
//! lost in it. Only cells in which something happened take up room, and when there are too many, all become twice as
//! long.

use crate::process::SiteState;
use leakline_recording::{Amount, Arrival, Folded, Point, Site};
use leakline_wire::Sweep;

/// A site has up to 96 checkpoints, and the last gain needs two.
const MAX_CELLS: usize = 95;
/// A block that is freed within this many events was held only for a moment.
const MOMENT: u64 = 1024;

/// What happened in one stretch of time.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// The times of the last hit or gain in it, and of the last loss. A time is zero if there was none.
    gained_at: u64,
    lost_at: u64,
    hits: u64,
    gained: Amount,
    lost: Amount,
    /// The part of the loss that came after the last gain.
    lost_late: Amount,
    /// The most by which the level was below that at the cell's start.
    dip: Amount,
    /// The part of the loss that was Python's garbage.
    garbage: Amount,
    /// The stacks that had their first hit in it, and all their hits.
    new_stacks: u64,
    new_hits: u64,
}

impl Cell {
    fn time(&self) -> u64 {
        self.gained_at.max(self.lost_at)
    }

    /// Adds what happened in another cell, which may overlap this one in time.
    fn join(&mut self, other: &Cell) {
        // A loss is still late only if the other cell gained nothing after it.
        let late =
            |cell: &Cell, other: &Cell| if cell.lost_at > other.gained_at { cell.lost_late } else { Amount::default() };
        *self = Cell {
            lost_late: late(self, other) + late(other, self),
            dip: self.dip.max(other.dip),
            gained_at: self.gained_at.max(other.gained_at),
            lost_at: self.lost_at.max(other.lost_at),
            hits: self.hits + other.hits,
            gained: self.gained + other.gained,
            lost: self.lost + other.lost,
            garbage: self.garbage + other.garbage,
            new_stacks: self.new_stacks + other.new_stacks,
            new_hits: self.new_hits + other.new_hits,
        };
    }
}

/// The history of a fold.
#[derive(Clone, Default)]
pub struct History {
    /// The cells in order, each with its number. That is any of its times without the lowest `shift` bits.
    cells: Vec<(u64, Cell)>,
    shift: u32,
    /// The cell that was used last, which is nearly always the next one too.
    last_used: usize,
    /// What Python freed only when it emptied its caches.
    cached: Amount,
}

impl History {
    /// The cell for a time.
    #[inline(always)]
    fn cell(&mut self, time: u64) -> &mut Cell {
        if self.cells.get(self.last_used).is_none_or(|&(number, _)| number != time >> self.shift) {
            self.last_used = self.find(time);
        }
        &mut self.cells[self.last_used].1
    }

    /// The index of the cell for a time, which is made if there is none.
    fn find(&mut self, time: u64) -> usize {
        loop {
            match self.cells.binary_search_by_key(&(time >> self.shift), |&(number, _)| number) {
                Ok(index) => return index,
                Err(index) if self.cells.len() < MAX_CELLS => {
                    self.cells.insert(index, (time >> self.shift, Cell::default()));
                    return index;
                }
                Err(_) => self.lengthen_cells(),
            }
        }
    }

    /// Makes all cells twice as long, and joins the neighbours that then have one number.
    fn lengthen_cells(&mut self) {
        self.shift += 1;
        for (number, _) in &mut self.cells {
            *number /= 2;
        }
        self.cells.dedup_by(|(number, next), (kept_number, kept)| {
            let is_same = number == kept_number;
            if is_same {
                kept.join(&Cell { dip: kept.lost + next.dip - kept.gained, ..*next });
            }
            is_same
        });
    }

    /// Adds what a site has done. What it held only for a moment is left out. Returns whether it has kept anything.
    pub fn absorb(&mut self, site: &SiteState) -> bool {
        let series = &site.series;
        if site.novelty > 0 {
            let first = self.cell(series.began());
            first.new_stacks += u64::from(site.novelty);
            first.new_hits += u64::from(site.novelty) * series.hits();
        }
        let (mut hits, mut level, mut has_kept) = (0, Amount::default(), false);
        let mut points = series.history().peekable();
        while let Some(point) = points.next() {
            // What was there at the last hit may have stayed until tear-down, so it counts if it lasted a while.
            let has_lasted = |next: &Point| next.hits == point.hits && next.time - point.time > MOMENT;
            let floor = match points.peek() {
                Some(next) if !has_lasted(next) => point.live.min(next.low),
                _ => point.live,
            };
            let (gained, lost) = (floor - level, level - floor);
            let is_hit = point.hits > hits;
            if is_hit || floor != level {
                let gained_at = if is_hit || gained != Amount::default() { point.time } else { 0 };
                let lost_at = if lost != Amount::default() { point.time } else { 0 };
                let change = Cell {
                    gained_at,
                    lost_at,
                    hits: point.hits - hits,
                    gained,
                    lost,
                    lost_late: lost,
                    ..Cell::default()
                };
                self.cell(point.time).join(&change);
            }
            (hits, level) = (point.hits, floor);
            has_kept |= floor != Amount::default();
        }
        if has_kept {
            let garbage = site.garbage();
            if let Some(last) = series.history().last().filter(|_| garbage != Amount::default()) {
                self.cell(last.time).join(&Cell { garbage, lost_at: last.time, ..Cell::default() });
            }
            self.cached = self.cached + site.swept.cached;
        }
        has_kept
    }

    /// Counts a block that has no site.
    pub fn gain(&mut self, time: u64, amount: Amount) {
        let cell = self.cell(time);
        cell.gained_at = time;
        cell.hits += 1;
        cell.gained = cell.gained + amount;
        cell.lost_late = Amount::default();
    }

    /// Counts stacks that are new, and have no site.
    pub fn arrive(&mut self, time: u64, stacks: u32) {
        let cell = self.cell(time);
        cell.new_stacks += u64::from(stacks);
        cell.new_hits += u64::from(stacks);
    }

    /// Counts the end of a block.
    pub fn lose(&mut self, time: u64, amount: Amount, sweep: Sweep) {
        let cell = self.cell(time);
        cell.lost_at = time;
        cell.lost = cell.lost + amount;
        cell.lost_late = cell.lost_late + amount;
        cell.dip = cell.dip.max(cell.lost - cell.gained);
        match sweep {
            Sweep::None => {}
            Sweep::Caches => self.cached = self.cached + amount,
            Sweep::YoungGarbage | Sweep::AllGarbage => cell.garbage = cell.garbage + amount,
        }
    }

    /// Adds all of another history.
    pub fn join(&mut self, other: &History) {
        for (_, cell) in &other.cells {
            self.cell(cell.time()).join(cell);
        }
        self.cached = self.cached + other.cached;
    }

    fn sum(&self, part: impl Fn(&Cell) -> Amount) -> Amount {
        self.cells.iter().map(|(_, cell)| part(cell)).sum()
    }

    pub fn live(&self) -> Amount {
        self.sum(|cell| cell.gained) - self.sum(|cell| cell.lost)
    }

    pub fn gained_bytes(&self) -> u64 {
        self.sum(|cell| cell.gained).bytes
    }

    /// Fills in a site's history.
    pub fn fill(&self, site: Site) -> Site {
        let cells = || self.cells.iter().map(|(_, cell)| cell);
        let last_gain = cells().rposition(|cell| cell.gained_at != 0).unwrap_or(0);
        let (mut points, mut before) = (Vec::new(), Point::default());
        for (index, cell) in cells().enumerate() {
            let (hits, live) = (before.hits + cell.hits, before.live + cell.gained - cell.lost);
            let low = (before.live - cell.dip).min(live);
            // A cell from another history may be longer than these are, and one with only new stacks has no time.
            let in_order = |time: u64| time.max(before.time);
            // The last hit ends the loop, and the frees after it may be tear-down: the two must not share a checkpoint.
            if index == last_gain && cell.lost_at > cell.gained_at {
                let high = live + cell.lost_late;
                let low = if low == live { before.live.min(high) } else { low };
                points.push(Point { time: in_order(cell.gained_at), hits, live: high, low });
                before = Point { time: in_order(cell.lost_at), hits, live, low: live };
            } else {
                before = Point { time: in_order(cell.time()), hits, live, low };
            }
            points.push(before);
        }
        let arrival = |cell: &Cell| Arrival { time: cell.gained_at, stacks: cell.new_stacks, hits: cell.new_hits };
        Site {
            peak: points.iter().fold(Amount::default(), |peak, point| peak.max(point.live)),
            bursts: 1,
            points,
            garbage: cells().skip(last_gain).map(|cell| cell.garbage).sum(),
            cached: self.cached,
            folded: Some(Folded { arrivals: cells().filter(|cell| cell.new_stacks > 0).map(arrival).collect() }),
            ..site
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Resource;
    use leakline_wire::frame::mix;

    const BLOCK: Amount = Amount { objects: 1, bytes: 10 };

    /// Blocks come and go, and in the end only go.
    fn random_history(seed: u64) -> History {
        let (mut history, mut time) = (History::default(), 0);
        let steps = 1 + mix(seed, 1) % 400;
        for step in 0..steps {
            let chance = mix(mix(seed, 2), step + 3);
            time += 1 + chance % 50;
            match chance >> 32 & 7 {
                0 => history.arrive(time, 1),
                1..5 if step < steps * 3 / 4 => history.gain(time, BLOCK),
                _ if history.live().objects > 0 => history.lose(time, BLOCK, Sweep::None),
                _ => {}
            }
        }
        history
    }

    /// A reader refuses a recording in which a history is out of order.
    #[test]
    fn joined_histories_are_in_order_and_lose_nothing() {
        for seed in 1..2000 {
            let parts = [random_history(seed), random_history(seed + 10_000)];
            let mut joined = History::default();
            parts.iter().for_each(|part| joined.join(part));
            for history in [&parts[0], &joined] {
                let site = history.fill(Site::new(Resource::Heap, Vec::new()));
                assert!(site.points.is_sorted_by(|a, b| a.time <= b.time && a.hits <= b.hits), "seed {seed}");
            }
            assert_eq!(joined.live(), parts[0].live() + parts[1].live(), "seed {seed}");
        }
    }
}
