//! Folds the ranks into one, in room that follows the number of different findings.

use super::copy::{Copier, Target};
use super::doubts::{self, ByMember};
use super::spread;
use crate::views::{MAX_CHARTS, is_notable};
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
    findings: Vec<Merged>,
    /// By id.
    places: FxHashMap<String, usize>,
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

struct Whole {
    member: usize,
    recording: Recording,
    plumbing: Vec<bool>,
    memory: Option<Memory>,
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
        let Judgement { verdict, severity, passes, plumbing, memory, processes: judged, names, .. } = judgement;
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
            self.excerpts.extend(Some(excerpt).filter(|excerpt| !self.excerpts.contains(excerpt)).cloned());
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
        for mut finding in judgement.findings {
            let (share, next) = (Share { member, rate: finding.rate, far: None }, self.findings.len());
            let place = *self.places.entry(finding.id.clone()).or_insert(next);
            if self.findings.get(place).is_none_or(|known| worst_first(&finding, &known.finding).is_lt()) {
                let outline = copier.outline(&finding);
                copier.finding(&mut finding);
                let shares = self.findings.get_mut(place).map(|known| std::mem::take(&mut known.spread.shares));
                let spread = Spread { worst: member, shares: shares.unwrap_or_default(), ..Spread::default() };
                self.findings.splice(place..next.min(place + 1), [Merged { finding, outline, spread }]);
            }
            self.findings[place].spread.shares.push(share);
        }
        self.whole.push(Whole { member, recording, plumbing, memory, judged, names });
        self.drop_uncharted();
    }

    fn drop_uncharted(&mut self) {
        let mut notable: Vec<_> = self.findings.iter().filter(|merged| is_notable(&merged.finding)).collect();
        notable.sort_by(|a, b| worst_first(&a.finding, &b.finding));
        let place = |whole: &Whole| notable.iter().position(|merged| merged.spread.worst == whole.member);
        self.whole.sort_by_key(|whole| (place(whole).unwrap_or(usize::MAX), whole.recording.processes.is_empty()));
        let wanted = self.whole.iter().filter(|whole| place(whole).is_some()).count();
        self.whole.truncate(wanted.clamp(1, MAX_CHARTS));
    }

    /// The job as one run. If no file could be read, this says why the first could not.
    pub fn finish(self) -> Result<(Recording, Judgement), String> {
        let Merger { mut job, mut target, mut findings, whole, .. } = self;
        let Some(lead) = whole.first() else {
            return Err(job.members.into_iter().find_map(|member| member.seen.err()).unwrap_or_default());
        };
        let (run, memory, names) = (lead.recording.run.clone(), lead.memory, lead.names.clone());
        job.lead = lead.member;
        doubts::check_numbering(&mut job);

        let (mut processes, mut all_judged, mut starts) = (Vec::new(), Vec::new(), FxHashMap::default());
        for Whole { member, mut recording, plumbing, judged, .. } in whole {
            let mut own = std::mem::take(&mut recording.processes);
            let mut copier = Copier::new(&recording, &plumbing, &mut target);
            own.iter_mut().for_each(|process| copier.process(process));
            own.iter_mut()
                .flat_map(|one| &mut one.devices)
                .for_each(|one| _ = one.memory.take_if(|_| member != job.lead));
            for JudgedProcess { index, mut loops } in judged {
                copier.stacks(loops.iter_mut().map(|found| &mut found.stack));
                all_judged.push(JudgedProcess { index: processes.len() + index, loops });
            }
            starts.insert(member, processes.len());
            processes.append(&mut own);
            job.member_of.resize(processes.len(), member);
        }
        job.whole_processes = processes.len();
        findings.sort_by(|a, b| worst_first(&a.finding, &b.finding));
        let place = |Merged { mut finding, outline, mut spread }| {
            match starts.get(&spread.worst) {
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
        let findings = findings.into_iter().map(place).collect();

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
            shared_stream,
            plumbing: target.plumbing,
            suspects: Vec::new(),
            job: Some(job),
        };
        judgement.settle();
        Ok((Recording { run, processes, ..target.recording }, judgement))
    }
}
