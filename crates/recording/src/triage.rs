//! The questions about a process that can't wait for a recording. The collector supplies the facts, and the verdict
//! supplies a [`Triage`] that answers from them.

use crate::{Amount, Resource};

/// The figures of one site that are known without resolving its stack or copying its history.
#[derive(Clone, Copy, Debug)]
pub struct SiteOutline {
    /// What it makes.
    pub resource: Resource,
    /// How often it has been hit.
    pub hits: u64,
    /// The times of its first hit and of its last, by the process's logical clock.
    pub span: (u64, u64),
    /// What it holds now.
    pub live: Amount,
    /// What it held just after its last hit.
    pub live_at_last_hit: Amount,
    /// The most that it has held.
    pub peak: Amount,
    /// At how many checkpoints its floor was higher than ever before.
    pub rises: u32,
    /// Whether it held more bytes at each of its first few checkpoints than at the one before.
    pub rose_from_the_start: bool,
    /// The most bytes of it that one collection of Python's garbage has freed.
    pub most_garbage_bytes: u64,
    /// Whether it is the one site that stands for all that Python imports.
    pub is_import: bool,
}

/// Rough answers about a process. A process that begins to exit waits for them, so each must take next to no time.
pub trait Triage: Send + Sync {
    /// Whether this site makes its process worth a verdict as it exits.
    fn may_leak(&self, site: &SiteOutline) -> bool;

    /// The same for a site that many stacks were folded into, of which only what is `live` is known.
    fn may_leak_when_folded(&self, live: Amount) -> bool;

    /// Whether this site makes its process worth a search for cycles before Python's last collection.
    fn may_have_garbage(&self, site: &SiteOutline) -> bool;

    /// The bytes that a site holds, if it was still gaining late in a process whose work ended at the time `end`.
    /// When too many processes have ended for all to be kept, those that grew the most stay.
    fn grown_bytes(&self, site: &SiteOutline, end: u64) -> Option<u64>;

    /// The resident bytes that a site gained late, if they count as growth. `curve` has times and resident bytes.
    fn grown_resident_bytes(&self, curve: &[(u64, u64)]) -> Option<u64>;
}
