//! Says roughly whether a process kept more and more, to choose which ended ones stay when there are too many.

use super::{Process, SiteState};

/// Fewer objects than this, or fewer rises of one block, are what any program makes as it starts.
const LEAST_STEPS: u64 = 16;
const LEAST_RESIDENT_BYTES: u64 = 1 << 20;
/// Growth must span one part in this many of the process's work, and last into the final such part.
const PARTS: u64 = 4;

impl Process {
    /// The bytes at the sites that were still gaining late in its work. Nothing if there are no such sites.
    pub fn grown_bytes(&self) -> Option<u64> {
        let end = self.exit_began.unwrap_or(self.sites.time());
        let lasts =
            |first: u64, last: u64| last >= end - end / PARTS && last.min(end).saturating_sub(first) >= end / PARTS;
        let has_grown = |site: &&SiteState| {
            let (series, held) = (&site.series, site.series.last_hit().live);
            let has_many = held.objects >= LEAST_STEPS && held.objects >= series.peak().objects;
            let has_risen = series.growth().is_some_and(|(rises, _)| u64::from(rises) >= LEAST_STEPS)
                && held.bytes >= series.peak().bytes;
            // All that Python imports is one site, which has no native frames.
            let is_import = self.python.is_some() && site.stack.depths().0 == 0;
            (has_many || has_risen) && !is_import && lasts(series.began(), series.last_hit().time)
        };
        let sites = self.sites.of_the_program().map(|(_, site)| site).filter(has_grown);
        let touched_late = self.timeline.curves().into_values().filter_map(|curve| {
            let gain = curve.last()?.1.checked_sub(curve[curve.len() / 2].1)?;
            (gain >= LEAST_RESIDENT_BYTES).then_some(gain)
        });
        sites.map(|site| site.series.last_hit().live.bytes).chain(touched_late).reduce(u64::saturating_add)
    }
}
