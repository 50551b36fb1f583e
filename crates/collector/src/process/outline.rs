//! Puts the facts about a process's sites to the verdict's [`Triage`]. The collector decides none of these questions.

use super::{Process, SiteState};
use leakline_recording::{SiteOutline, Triage};

impl Process {
    #[inline]
    fn outline(&self, site: &SiteState) -> SiteOutline {
        let series = &site.series;
        let (native_frames, _) = site.stack.depths();
        SiteOutline {
            resource: site.traits.resource,
            hits: series.hits(),
            span: (series.began(), series.last_hit().time),
            live: series.live(),
            live_at_last_hit: series.last_hit().live,
            peak: series.peak(),
            rises: series.rises(),
            rose_from_the_start: series.rose_from_the_start(),
            most_garbage_bytes: site.swept.most_garbage_bytes,
            // All that Python imports is one site, which has no native frames.
            is_import: self.python.is_some() && native_frames == 0,
        }
    }

    /// Whether the triage finds any of its sites worth a verdict.
    pub fn may_leak(&self, triage: &dyn Triage) -> bool {
        self.sites.iter().any(|(_, site)| triage.may_leak(&self.outline(site)))
            || self.sites.folds.all.iter().any(|fold| triage.may_leak_when_folded(fold.live()))
    }

    /// Whether the triage finds any of its sites worth a search for cycles.
    pub fn may_have_garbage(&self, triage: &dyn Triage) -> bool {
        self.sites.iter().any(|(_, site)| triage.may_have_garbage(&self.outline(site)))
    }

    /// The sum of all that the triage counts as growth. Nothing if it counts none.
    pub fn grown_bytes(&self, triage: &dyn Triage) -> Option<u64> {
        let end = self.exit_began.unwrap_or(self.sites.time());
        let live = self.sites.of_the_program().filter_map(|(_, site)| triage.grown_bytes(&self.outline(site), end));
        let resident = self.timeline.curves().into_values().filter_map(|curve| triage.grown_resident_bytes(&curve));
        live.chain(resident).reduce(u64::saturating_add)
    }
}
