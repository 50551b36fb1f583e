//! What stands in the way of calling a whole job clean, and what its ranks have to note.

use leakline_recording::Exit;
use leakline_verdict::{Doubt, Job, Note};
use std::collections::BTreeMap;

/// Notes that name a process differ on every rank, so a job keeps no more than this.
const MAX_NOTES: usize = 12;

/// Things that were said, in the order in which they first came, each with the members that said it.
pub struct ByMember<T>(Vec<(T, Vec<usize>)>);

impl<T> Default for ByMember<T> {
    fn default() -> ByMember<T> {
        ByMember(Vec::new())
    }
}

impl<T: PartialEq> ByMember<T> {
    pub fn add(&mut self, member: usize, all: impl IntoIterator<Item = T>) {
        for one in all {
            match self.0.iter_mut().find(|(known, _)| *known == one) {
                Some((_, members)) if members.last() == Some(&member) => {}
                Some((_, members)) => members.push(member),
                None => self.0.push((one, vec![member])),
            }
        }
    }
}

/// Finds the ranks that are missing, and those that come twice.
pub fn check_numbering(job: &mut Job) {
    let mut files_of_rank = BTreeMap::<u32, usize>::new();
    for rank in job.members.iter().filter_map(|member| member.rank) {
        *files_of_rank.entry(rank).or_default() += 1;
    }
    for member in &mut job.members {
        member.shares_rank = member.rank.is_some_and(|rank| files_of_rank[&rank] > 1);
    }
    // Each rank should follow the one before it, and the job's size should follow the last.
    let expected = [0].into_iter().chain(files_of_rank.keys().map(|rank| rank.saturating_add(1)));
    let size = job.seen().filter_map(|(_, seen)| seen.ranks).max();
    let gaps = expected.zip(files_of_rank.keys().chain(&size)).filter(|&(expected, &rank)| expected < rank);
    job.missing = gaps.map(|(expected, rank)| expected..=rank - 1).collect();
}

/// The doubts about the job as a whole, and then those that its ranks had.
pub fn doubts(job: &Job, said: ByMember<Doubt>) -> Vec<Doubt> {
    let (mut doubts, mut errors) = (Vec::new(), ByMember::default());
    for (index, member) in job.members.iter().enumerate() {
        errors.add(index, member.seen.as_ref().err());
    }
    for (error, members) in errors.0 {
        doubts.push(Doubt::UnreadableRanks { members, error: error.clone() });
    }
    if !job.missing.is_empty() {
        doubts.push(Doubt::MissingRanks(job.missing.clone()));
    }
    let is_open = |exit, stop: Option<_>| exit == Exit::Running && stop.is_none();
    let open: Vec<_> = job.seen().filter(|(_, seen)| is_open(seen.exit, seen.stop)).map(|(at, _)| at).collect();
    if !open.is_empty() && open.len() < job.seen().count() {
        doubts.push(Doubt::UnfinishedRanks(open));
    }
    doubts.extend(said.0.into_iter().map(|(doubt, members)| Doubt::OnRanks(members, Box::new(doubt))));
    doubts
}

/// The notes of the job. One that not all ranks had says which did.
pub fn notes(job: &Job, said: ByMember<Note>) -> Vec<Note> {
    let mut notes = Vec::new();
    let repeated: Vec<_> = job.members.iter().filter(|one| one.shares_rank).filter_map(|one| one.rank).collect();
    if !repeated.is_empty() {
        notes.push(Note::RepeatedRanks(repeated));
    }
    let has_more = said.0.len() > MAX_NOTES;
    for (note, members) in said.0.into_iter().take(MAX_NOTES) {
        let is_on_all = members.len() == job.seen().count();
        notes.push(if is_on_all { note } else { Note::OnRanks(members, Box::new(note)) });
    }
    if has_more {
        notes.push(Note::MoreOnRanks);
    }
    notes
}
