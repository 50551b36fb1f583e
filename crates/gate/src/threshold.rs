//! How much of one resource may leak in each pass.

use leakline_recording::Resource;
use leakline_verdict::{Class, Finding, Judgement, Rate};

/// Rates are estimates, so one that is exactly at its threshold may come out a little above it.
const SLACK: f64 = 1.01;

/// At least one of the two amounts is set.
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
        leaks.iter().for_each(|leak| sum += leak.rate);
        let name = format!("the {} threshold", self.resource.name());
        match self.objection(sum) {
            Some(why) => judgement.notes.push(format!("Not within {name} ({file}:{}): {why}.", self.line)),
            None => {
                leaks.into_iter().for_each(|leak| leak.excused = Some(format!("within {name} ({file}:{})", self.line)))
            }
        }
    }

    fn objection(&self, sum: Rate) -> Option<String> {
        match (self.bytes, self.objects) {
            (Some(most), _) if sum.bytes > most as f64 * SLACK => {
                Some(format!("{:.0} bytes leak each pass, and it allows {most}", sum.bytes))
            }
            (_, Some(most)) if sum.objects > most * SLACK => {
                Some(format!("{:.2} objects leak each pass, and it allows {most}", sum.objects))
            }
            // Otherwise any number of events or kernels would pass.
            (_, None) if sum.bytes == 0.0 => Some("these objects have no size, so set `objects`".into()),
            _ => None,
        }
    }
}
