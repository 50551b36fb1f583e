//! For the sites with large blocks or mappings, their resident bytes at each look.

use crate::process::{Identity, Sites};
use leakline_recording::SiteId;
use rustc_hash::FxHashMap;

/// A site gets a curve once its large blocks or its mappings come to this many bytes.
const LEAST_BYTES: u64 = 1 << 20;
/// Past this many curves in a process, the site that holds the least gives up its own.
const MAX_CURVES: usize = 128;

/// What one look found of a site's large blocks or mappings.
#[derive(Clone, Copy, Default)]
pub struct Measured {
    pub bytes: u64,
    pub resident: u64,
}

/// Each curve has one value for every look from its first to the latest.
#[derive(Default)]
pub struct Curves(FxHashMap<Identity, Vec<u64>>);

impl Curves {
    /// Adds a look. A site's small blocks are taken to be resident.
    pub fn add(&mut self, measured: &FxHashMap<SiteId, Measured>, sites: &Sites) {
        for (&site, found) in measured {
            if found.bytes >= LEAST_BYTES {
                self.0.entry(sites[site].identity).or_default();
            }
        }
        // A site that has been folded has no id.
        let mut ranked: Vec<SiteId> = self.0.keys().filter_map(|&identity| sites.id(identity)).collect();
        ranked.sort_by_key(|&site| {
            let state = &sites[site];
            std::cmp::Reverse((state.series.live().bytes, state.series.peak().bytes, site))
        });
        let mut old = std::mem::take(&mut self.0);
        for site in ranked.into_iter().take(MAX_CURVES) {
            let (state, found) = (&sites[site], measured.get(&site).copied().unwrap_or_default());
            let mut curve = old.remove(&state.identity).unwrap_or_default();
            curve.push(state.series.live().bytes.saturating_sub(found.bytes).saturating_add(found.resident));
            self.0.insert(state.identity, curve);
        }
    }

    /// Drops the values of some looks. `stays` says for each look so far whether it is kept.
    pub fn thin(&mut self, stays: &[bool]) {
        for curve in self.0.values_mut() {
            let mut own = stays[stays.len().saturating_sub(curve.len())..].iter();
            curve.retain(|_| own.next() == Some(&true));
        }
    }

    /// Each site's curve, given the logical times of all looks.
    pub fn at(&self, times: &[u64]) -> FxHashMap<Identity, Vec<(u64, u64)>> {
        let timed = |curve: &[u64]| {
            times[times.len().saturating_sub(curve.len())..].iter().copied().zip(curve.iter().copied()).collect()
        };
        self.0.iter().map(|(&identity, curve)| (identity, timed(curve))).collect()
    }
}
