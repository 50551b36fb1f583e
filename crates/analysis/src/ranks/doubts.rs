//! What stands in the way of calling a whole job clean, and what its ranks have to note.

use leakline_recording::Exit;
use leakline_verdict::{Doubt, Job, Note};
use std::collections::BTreeMap;

/// Notes that name a process differ on every rank.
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
                Some((_, members)) => members.extend(Some(member).filter(|member| members.last() != Some(member))),
                None => self.0.push((one, vec![member])),
            }
        }
    }
}

/// Finds the ranks that are missing, and those that come twice.
pub fn check_numbering(job: &mut Job) {
    let mut files = BTreeMap::<u32, usize>::new();
    job.members.iter().filter_map(|member| member.rank).for_each(|rank| *files.entry(rank).or_default() += 1);
    job.members.iter_mut().for_each(|member| member.shares_rank = member.rank.is_some_and(|rank| files[&rank] > 1));
    let expected = [0].into_iter().chain(files.keys().map(|rank| rank.saturating_add(1)));
    let size = job.seen().filter_map(|(_, seen)| seen.ranks).max();
    let gaps = expected.zip(files.keys().chain(&size)).filter(|&(expected, &rank)| expected < rank);
    job.missing = gaps.map(|(expected, rank)| expected..=rank - 1).collect();
}

pub fn doubts(job: &Job, said: ByMember<Doubt>) -> Vec<Doubt> {
    let (mut doubts, mut errors) = (Vec::new(), ByMember::default());
    job.members.iter().enumerate().for_each(|(at, member)| errors.add(at, member.seen.as_ref().err()));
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

pub fn notes(job: &Job, said: ByMember<Note>) -> Vec<Note> {
    let twice: Vec<_> = job.members.iter().filter(|one| one.shares_rank).filter_map(|one| one.rank).collect();
    let twice = (!twice.is_empty()).then_some(Note::RepeatedRanks(twice));
    let more = (said.0.len() > MAX_NOTES).then_some(Note::MoreOnRanks);
    let note = |(note, members): (Note, Vec<usize>)| match members.len() == job.seen().count() {
        true => note,
        false => Note::OnRanks(members, Box::new(note)),
    };
    twice.into_iter().chain(said.0.into_iter().take(MAX_NOTES).map(note)).chain(more).collect()
}
