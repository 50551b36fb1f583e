//! Folds the ranks into one, in room that follows the number of different findings.

use super::doubts::{self, ByMember};
use super::frames::{Copier, Target};
use super::spread;
use crate::topics::is_notable;
use crate::views::MAX_CHARTS;
use leakline_recording::{Excerpt, Exit, Limited, Memory, Process, Recording, Run};
use leakline_verdict::{
    Class, Doubt, Failure, Finding, Job, JudgedProcess, Judgement, Member, Names, Note, Seen, Share, SharedStream,
    Spread, Verdict,
};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;

/// The ranks so far.
#[derive(Default)]
pub struct Merger {
    job: Job,
    target: Target,
    findings: MergedFindings,
    /// The ranks with the worst findings, the very worst first.
    whole: Vec<Whole>,
    doubts: ByMember<Doubt>,
    notes: ByMember<Note>,
    excerpts: Vec<Excerpt>,
    smallest_leak: Option<f64>,
    failure: Option<Failure>,
    shared_stream: Option<(SharedStream, Exit)>,
}

/// A finding from the rank where it is worst. Its frames are the target's; its process and sites are still the rank's.
struct Merged {
    finding: Finding,
    outline: Process,
    spread: Spread,
}

/// The findings of all ranks, each kept once.
#[derive(Default)]
struct MergedFindings {
    all: Vec<Merged>,
    index_by_id: FxHashMap<String, usize>,
}

impl MergedFindings {
    /// Notes that a member has a finding, and keeps the finding itself if it is the worst of its id so far.
    fn add(&mut self, member: usize, mut finding: Finding, copier: &mut Copier) {
        let share = Share { member, rate: finding.rate, far: None };
        let index = *self.index_by_id.entry(finding.id.clone()).or_insert(self.all.len());
        if self.all.get(index).is_none_or(|known| worst_first(&finding, &known.finding).is_lt()) {
            let outline = copier.outline(&finding);
            copier.finding(&mut finding);
            match self.all.get_mut(index) {
                Some(known) => (known.finding, known.outline) = (finding, outline),
                None => self.all.push(Merged { finding, outline, spread: Spread::default() }),
            }
            self.all[index].spread.worst = member;
        }
        self.all[index].spread.shares.push(share);
    }
}

/// A rank that is kept with its whole recording, for the charts.
struct Whole {
    member: usize,
    recording: Recording,
    plumbing: Vec<bool>,
    memory: Option<Memory>,
    commit: Option<Memory>,
    judged: Vec<JudgedProcess>,
    names: Names,
}

fn worst_first(a: &Finding, b: &Finding) -> Ordering {
    let kind = |finding: &Finding| (finding.class, finding.excused.is_some(), finding.severity, !finding.undecided);
    let cost =
        |finding: &Finding| if finding.class == Class::Leak { finding.cost() } else { finding.held.bytes as f64 };
    kind(a).cmp(&kind(b)).then(cost(b).total_cmp(&cost(a))).then(b.rate.objects.total_cmp(&a.rate.objects))
}

impl Merger {
    /// Takes note of a file that gave no recording.
    pub fn add_unreadable(&mut self, file: String, why: String) {
        self.job.members.push(Member { file, rank: None, shares_rank: false, host: None, seen: Err(why) });
    }

    /// Takes one rank, which has been judged alone.
    pub fn add(&mut self, file: String, recording: Recording, judgement: Judgement) {
        let (member, &Run { exit, stop, rank, .. }) = (self.job.members.len(), &recording.run);
        let Judgement { verdict, severity, passes, plumbing, memory, commit, processes: judged, names, .. } = judgement;
        let limited = recording.processes.iter().map(|one| one.limited).filter(|one| *one != Limited::default());
        let ran_out = judgement.failure.is_some();
        let seen = Ok(Seen {
            verdict,
            severity,
            passes,
            ranks: recording.run.ranks,
            exit,
            stop,
            ran_out,
            limited: limited.collect(),
        });
        self.job.members.push(Member { file, rank, shares_rank: false, host: recording.run.host.clone(), seen });
        self.doubts.add(member, judgement.doubts);
        self.notes.add(member, judgement.notes);
        self.smallest_leak = self.smallest_leak.into_iter().chain(judgement.smallest_leak).reduce(f64::max);
        for excerpt in &recording.run.excerpts {
            if !self.excerpts.contains(excerpt) {
                self.excerpts.push(excerpt.clone());
            }
        }

        let mut copier = Copier::new(&recording, &plumbing, &mut self.target);
        if let Some(mut failure) = judgement.failure.filter(|_| self.failure.is_none()) {
            copier.failure(&mut failure);
            self.failure = Some(failure);
        }
        // A shared stream matters most where it may explain a crash.
        let is_wanted = self.shared_stream.is_none() || matches!(exit, Exit::Signal(_));
        if let Some(mut shared) = judgement.shared_stream.filter(|_| is_wanted) {
            copier.stacks(&mut shared.stacks);
            self.shared_stream = Some((shared, exit));
        }
        for finding in judgement.findings {
            self.findings.add(member, finding, &mut copier);
        }
        self.whole.push(Whole { member, recording, plumbing, memory, commit, judged, names });
        self.drop_uncharted();
    }

    /// Keeps only the whole recordings that will get a chart: those with the worst findings, and at least one.
    fn drop_uncharted(&mut self) {
        let mut notable: Vec<_> = self.findings.all.iter().filter(|merged| is_notable(&merged.finding)).collect();
        notable.sort_by(|a, b| worst_first(&a.finding, &b.finding));
        let place = |whole: &Whole| notable.iter().position(|merged| merged.spread.worst == whole.member);
        self.whole.sort_by_key(|whole| (place(whole).unwrap_or(usize::MAX), whole.recording.processes.is_empty()));
        let wanted = self.whole.iter().filter(|whole| place(whole).is_some()).count();
        self.whole.truncate(wanted.clamp(1, MAX_CHARTS));
    }

    /// The job as one run. If no file could be read, this says why the first could not.
    pub fn finish(self) -> Result<(Recording, Judgement), String> {
        let Merger { mut job, mut target, findings: MergedFindings { all: mut findings, .. }, whole, .. } = self;
        let Some(lead) = whole.first() else {
            return Err(job.members.into_iter().find_map(|member| member.seen.err()).unwrap_or_default());
        };
        let (run, memory, commit, names) = (lead.recording.run.clone(), lead.memory, lead.commit, lead.names.clone());
        job.lead = lead.member;
        doubts::check_numbering(&mut job);

        let (mut processes, mut all_judged) = (Vec::new(), Vec::new());
        let mut first_process_of = FxHashMap::default();
        for Whole { member, mut recording, plumbing, judged, .. } in whole {
            let mut own = std::mem::take(&mut recording.processes);
            let mut copier = Copier::new(&recording, &plumbing, &mut target);
            for process in &mut own {
                copier.process(process);
                // A report accounts for the memory of the lead's devices only.
                if member != job.lead {
                    process.devices.iter_mut().for_each(|device| device.memory = None);
                }
            }
            for JudgedProcess { index, mut loops } in judged {
                copier.stacks(loops.iter_mut().map(|found| &mut found.stack));
                all_judged.push(JudgedProcess { index: processes.len() + index, loops });
            }
            first_process_of.insert(member, processes.len());
            processes.append(&mut own);
            job.member_of.resize(processes.len(), member);
        }
        job.whole_processes = processes.len();
        findings.sort_by(|a, b| worst_first(&a.finding, &b.finding));
        // A finding from a rank that was not kept whole gets its outline as its process.
        let with_process = |Merged { mut finding, outline, mut spread }| {
            match first_process_of.get(&spread.worst) {
                Some(start) => finding.process += start,
                None => {
                    (finding.process, finding.sites) = (processes.len(), (0..outline.sites.len() as u32).collect());
                    processes.push(outline);
                    job.member_of.push(spread.worst);
                }
            }
            spread::compare(&mut spread, finding.class == Class::Leak);
            Finding { spread: Some(spread), ..finding }
        };
        let findings = findings.into_iter().map(with_process).collect();

        let (shared_stream, exit) = self.shared_stream.unzip();
        let run = Run { exit: exit.unwrap_or(run.exit), excerpts: self.excerpts, ..run };
        let mut judgement = Judgement {
            verdict: Verdict::Inconclusive,
            severity: None,
            pass_stack: all_judged.first().and_then(|main| main.loops.first()).map(|main| main.stack.clone()),
            processes: all_judged,
            names,
            passes: job.seen().filter_map(|(_, seen)| seen.passes).min(),
            findings,
            causes: Vec::new(),
            doubts: doubts::doubts(&job, self.doubts),
            notes: doubts::notes(&job, self.notes),
            smallest_leak: self.smallest_leak,
            failure: self.failure,
            memory,
            commit,
            shared_stream,
            plumbing: target.plumbing,
            suspects: Vec::new(),
            job: Some(job),
        };
        judgement.settle();
        Ok((Recording { run, processes, ..target.recording }, judgement))
    }
}
