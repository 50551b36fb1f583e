//! How much of one resource may leak in each pass.

use leakline_recording::Resource;
use leakline_verdict::{Class, Excess, Finding, Judgement, Note, Rate};

/// Rates are estimates, so one that is exactly at its threshold may come out a little above it.
const SLACK: f64 = 1.01;

/// One `[threshold.RESOURCE]`. At least one of the two amounts is set.
#[derive(Debug)]
pub struct Threshold {
    pub line: usize,
    pub resource: Resource,
    pub bytes: Option<u64>,
    pub objects: Option<f64>,
}

impl Threshold {
    /// Excuses all of the resource's remaining leaks, or none and notes why.
    pub fn apply(&self, file: &str, judgement: &mut Judgement) {
        let is_covered =
            |finding: &Finding| finding.class == Class::Leak && finding.is_fault() && finding.resource == self.resource;
        let leaks: Vec<_> = judgement.findings.iter_mut().filter(|finding| is_covered(finding)).collect();
        if leaks.is_empty() {
            return;
        }
        let mut sum = Rate::default();
        for leak in &leaks {
            sum += leak.rate;
        }
        let (resource, place) = (self.resource, format!("{file}:{}", self.line));
        match self.excess(sum) {
            Some(excess) => judgement.notes.push(Note::OverThreshold { resource, place, excess }),
            None => {
                let excuse = format!("within the {} threshold ({place})", resource.name());
                for leak in leaks {
                    leak.excused = Some(excuse.clone());
                }
            }
        }
    }

    /// How a rate is over the threshold, if it is.
    fn excess(&self, sum: Rate) -> Option<Excess> {
        match (self.bytes, self.objects) {
            (Some(most), _) if sum.bytes > most as f64 * SLACK => Some(Excess::Bytes(sum.bytes, most)),
            (_, Some(most)) if sum.objects > most * SLACK => Some(Excess::Objects(sum.objects, most)),
            // A threshold in bytes alone would let any number of events or kernels pass.
            (_, None) if sum.bytes == 0.0 => Some(Excess::NoSize),
            _ => None,
        }
    }
}
