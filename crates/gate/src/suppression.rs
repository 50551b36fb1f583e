//! Findings that the user knows about, and how they are recognised.

use leakline_model::symbol_names::spellings;
use leakline_recording::Recording;
use leakline_verdict::Finding;
use wildmatch::WildMatchPattern;

/// `*` stands for any text. No name holds a NUL, so there is no wildcard for one character.
pub type Pattern = WildMatchPattern<'*', '\0'>;

/// One `[[suppress]]`. At least one pattern is set, and all that are set must match.
#[derive(Debug, Default)]
pub struct Suppression {
    pub line: usize,
    pub owner: Option<Pattern>,
    pub function: Option<Pattern>,
    pub id: Option<Pattern>,
    pub reason: String,
}

impl Suppression {
    pub fn matches(&self, recording: &Recording, finding: &Finding) -> bool {
        let has_id = |id: &Pattern| id.matches(&finding.id) || id.matches(finding.id_of_whole());
        let has_owner = |owner: &Pattern| owner.matches(&finding.owner.module) || owner.matches(&finding.maker.module);
        let functions = || finding.stack.iter().filter_map(|&id| recording.frames[id as usize].function.as_deref());
        let has_function = |function: &Pattern| functions().flat_map(spellings).any(|name| function.matches(name));
        self.id.as_ref().is_none_or(has_id)
            && self.owner.as_ref().is_none_or(has_owner)
            && self.function.as_ref().is_none_or(has_function)
    }
}
