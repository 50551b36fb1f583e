//! What gets a number in a report, and which findings the user should see without asking.

use leakline_model::Trait;
use leakline_verdict::{Cause, Class, Finding, Judgement, Sum};

/// Growth that is in doubt is not worth the user's time beside a serious leak that gained this many times as much.
const DWARFING_FACTOR: u64 = 10;

/// A cause with its leaks, or one finding of another class.
pub struct Topic<'a> {
    /// Its findings, worst first.
    pub parts: Vec<&'a Finding>,
    /// All of them as one, with the stack of the first.
    pub whole: Finding,
    /// What they add up to, by resource.
    pub sum: Sum,
    /// The cause that they share, if they are leaks.
    pub cause: Option<&'a Cause>,
}

impl<'a> Topic<'a> {
    /// There must be at least one part.
    pub(crate) fn new(parts: Vec<&'a Finding>, cause: Option<&'a Cause>) -> Topic<'a> {
        let sum = Sum::of(parts.iter().copied());
        Topic { whole: sum.as_one(&parts), parts, sum, cause }
    }

    /// A finding by itself, whatever its cause.
    pub fn of_one(finding: &'a Finding) -> Topic<'a> {
        Topic::new(vec![finding], None)
    }

    /// A cause of this judgement, with all of its leaks.
    pub fn of_cause(judgement: &'a Judgement, cause: &'a Cause) -> Topic<'a> {
        Topic::new(judgement.findings_of(cause).iter().collect(), Some(cause))
    }

    /// What a suppression would name, or for several findings, their cause.
    pub fn id(&self) -> &str {
        match self.cause {
            Some(cause) if self.parts.len() > 1 => &cause.id,
            _ => &self.whole.id,
        }
    }

    /// The bytes that it takes in each pass, over all kinds of host memory. Nothing if it has none of those.
    pub fn host_bytes_per_pass(&self) -> Option<f64> {
        let on_host = self.sum.rates.iter().filter(|(resource, _)| resource.is_host_memory());
        on_host.map(|(_, rate)| rate.bytes).reduce(|sum, bytes| sum + bytes)
    }
}

/// The causes, and the findings that belong to none, in the order of the findings. A cause is wanted if its worst
/// finding is.
pub fn topics(judgement: &Judgement, is_wanted: impl Fn(&Finding) -> bool) -> Vec<Topic<'_>> {
    let mut topics = Vec::new();
    for (index, finding) in judgement.findings.iter().enumerate().filter(|(_, finding)| is_wanted(finding)) {
        match judgement.cause_of(index) {
            Some(cause) if cause.findings.start == index => topics.push(Topic::of_cause(judgement, cause)),
            Some(_) => {}
            None => topics.push(Topic::of_one(finding)),
        }
    }
    topics
}

/// Whether a finding may call for action: it is a fault, a backlog, growth that is in doubt, or what a watched cell or
/// block has kept.
pub fn is_notable(finding: &Finding) -> bool {
    // Running far ahead of a stream and then waiting for it is how every framework keeps a GPU busy.
    let is_routine = finding.resource.has(Trait::Bounded) && finding.rate.objects == 0.0;
    finding.is_fault() || finding.class == Class::Backlog && !is_routine || finding.undecided || finding.is_kept
}

/// Whether the user should see a finding without asking: it is notable, and nothing far worse has to be fixed first.
pub fn is_prominent(judgement: &Judgement, finding: &Finding) -> bool {
    is_notable(finding) && (!finding.is_minor() || has_only_minor_news(judgement)) && !is_dwarfed(judgement, finding)
}

/// Whether a minor leak would be all that there is to say. Beside anything worse, minor leaks share one line.
pub fn has_only_minor_news(judgement: &Judgement) -> bool {
    !judgement.has_serious_faults() && !judgement.is_unsure()
}

/// Whether a finding is growth in doubt, or memory that was kept, and slight beside a serious leak.
fn is_dwarfed(judgement: &Judgement, finding: &Finding) -> bool {
    let worst = judgement.leaks().next().filter(|leak| !leak.is_minor());
    let is_in_doubt = finding.class == Class::Plateau && finding.undecided && finding.resource.is_host_memory();
    (is_in_doubt || finding.is_kept) && worst.is_some_and(|leak| finding.held.bytes < leak.gained / DWARFING_FACTOR)
}
