//! Makes the inspector's request from a judgement.

use leakline_collector::{Census, Snapshot};
use leakline_inspector::{Answers, Failure, Libraries, Reach, Request};
use leakline_recording::SiteId;
use leakline_verdict::{Judgement, searches};

/// One search that is to be made.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub snapshot: &'a Snapshot,
    pub judgement: &'a Judgement,
    /// The process, as an index into the snapshot.
    pub process: usize,
    /// The sites whose holders are to be found.
    pub wanted: &'a [SiteId],
    /// The sites whose garbage has a cycle to be found.
    pub garbage: &'a [SiteId],
    pub reach: Reach,
    /// Whether the process runs on while it is searched.
    pub is_moving: bool,
    pub is_too_late: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Task<'a> {
    /// A full search of the copy that the only process of a snapshot left. It wants nothing yet.
    pub fn of_copy(snapshot: &'a Snapshot, judgement: &'a Judgement) -> Task<'a> {
        Task {
            snapshot,
            judgement,
            process: 0,
            wanted: &[],
            garbage: &[],
            reach: Reach::Everything,
            is_moving: false,
            is_too_late: &|| false,
        }
    }

    /// Searches the memory of `pid`, which is the process or its copy.
    pub fn run(&self, pid: u32, census: Census) -> Result<Answers, Failure> {
        let Task { snapshot, judgement, process, wanted, garbage, reach, is_moving, is_too_late } = *self;
        let bookkeeping = leakline_verdict::bookkeeping(&snapshot.recording, &judgement.plumbing, process);
        let findings = searches::findings(judgement, process);
        let growing: Vec<SiteId> = findings.iter().flat_map(|finding| &finding.sites).copied().collect();
        let names = &judgement.names;
        let request = Request {
            process,
            wanted,
            garbage,
            growing: &growing,
            plumbing: &judgement.plumbing,
            bookkeeping_sites: &bookkeeping.sites,
            bookkeeping_modules: &bookkeeping.modules,
            libraries: Libraries {
                references: &names.references,
                stateless_classes: &names.stateless_classes,
                frameworks: &names.wrapper_packages,
                command_functions: &names.command_functions,
                shell_classes: &names.shell_classes,
                shell_handles: &names.shell_handles,
                result_caches: &names.result_caches,
                result_aliases: &names.result_aliases,
            },
            reach,
            is_moving,
            is_too_late,
        };
        leakline_inspector::search(snapshot, &request, pid, census)
    }
}
