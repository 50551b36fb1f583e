//! The rough judgements that are made from the collector's tables, where there is no time to make a recording.
//!
//! They decide only what is looked at or kept, and never what is reported. So they lean towards saying yes.

use leakline_recording::{Amount, SiteOutline, Triage, is_much_garbage};

/// A site that has made fewer objects than this has not shown a leak.
const FEWEST_HITS: u64 = 4;
/// Fewer objects than this, or fewer rises of one block, are what any program makes as it starts.
const FEWEST_STEPS: u64 = 16;
/// Resident memory that grew by less than this is no reason to keep a process.
const LEAST_RESIDENT_BYTES: u64 = 1 << 20;
/// Growth must span one part in this many of the process's work, and last into the final such part.
const PARTS: u64 = 4;

/// The verdict's [`Triage`].
pub struct RoughVerdict;

impl Triage for RoughVerdict {
    fn may_leak(&self, site: &SiteOutline) -> bool {
        let has_several_objects = site.live.objects >= FEWEST_HITS;
        let has_only_grown = site.rose_from_the_start && site.live.bytes >= site.peak.bytes / 2;
        site.hits >= FEWEST_HITS && (has_several_objects || has_only_grown)
    }

    fn may_leak_when_folded(&self, live: Amount) -> bool {
        live.objects >= FEWEST_HITS
    }

    fn may_have_garbage(&self, site: &SiteOutline) -> bool {
        is_much_garbage(site.resource, site.most_garbage_bytes) && site.live.objects > 0
    }

    fn grown_bytes(&self, site: &SiteOutline, end: u64) -> Option<u64> {
        let held = site.live_at_last_hit;
        let grew_in_number = held.objects >= FEWEST_STEPS && held.objects >= site.peak.objects;
        let grew_in_size = u64::from(site.rises) >= FEWEST_STEPS && held.bytes >= site.peak.bytes;

        let (first_hit, last_hit) = site.span;
        let part = end / PARTS;
        let has_lasted = last_hit >= end - part && last_hit.min(end).saturating_sub(first_hit) >= part;
        ((grew_in_number || grew_in_size) && has_lasted && !site.is_import).then_some(held.bytes)
    }

    fn grown_resident_bytes(&self, curve: &[(u64, u64)]) -> Option<u64> {
        let &(_, at_the_end) = curve.last()?;
        let (_, halfway) = curve[curve.len() / 2];
        at_the_end.checked_sub(halfway).filter(|&gain| gain >= LEAST_RESIDENT_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Resource;

    /// A site that has kept a block of 10 bytes from each of its hits.
    fn keeping(hits: u64, span: (u64, u64)) -> SiteOutline {
        let live = Amount { objects: hits, bytes: 10 * hits };
        SiteOutline {
            resource: Resource::Heap,
            hits,
            span,
            live,
            live_at_last_hit: live,
            peak: live,
            rises: 0,
            rose_from_the_start: true,
            most_garbage_bytes: 0,
            is_import: false,
        }
    }

    #[test]
    fn a_site_that_has_hardly_been_hit_or_has_freed_all_is_not_worth_a_verdict() {
        let emptied = SiteOutline { live: Amount::default(), ..keeping(50, (1, 99)) };
        let sites = [keeping(3, (1, 99)), emptied, keeping(4, (1, 99))];
        assert_eq!(sites.map(|site| RoughVerdict.may_leak(&site)), [false, false, true]);
    }

    #[test]
    fn growth_counts_only_if_it_was_long_and_lasted_until_late() {
        let grown = |span| RoughVerdict.grown_bytes(&keeping(20, span), 100);
        assert_eq!([(1, 50), (90, 99), (40, 99)].map(grown), [None, None, Some(200)]);
    }
}
