//! Facts that bear on the verdict and do not change it.

use super::ranks::{self, ranges};
use crate::words;
use leakline_recording::{Unnamed, file_name};
use leakline_verdict::{Excess, Judgement, NoHolder, Note};

/// The notes of a judgement, in sentences. They have not been made printable, since JSON has them too.
pub fn notes(judgement: &Judgement) -> Vec<String> {
    judgement.notes.iter().map(|one| note(judgement, one)).collect()
}

fn note(judgement: &Judgement, one: &Note) -> String {
    match one {
        Note::Unwatched(program) => format!("Not watched: {program}."),
        Note::HeapOff => "Host memory was not watched (--heap off).".into(),
        Note::StacksFolded => "The heap had very many stacks, so some are folded into their common callers. No bytes \
            are lost, but when those grew is an estimate. --heap exact keeps them apart."
            .into(),
        Note::ProcessesLeftOut(count) => format!("The {count} least busy processes are left out."),
        Note::Outlived { executable, pid } => {
            format!("{} (pid {pid}) was still running when the program ended.", file_name(executable))
        }
        Note::PythonFramesUnread(version) => format!(
            "The frames of this Python {version} can't be read, so stacks are native only. \
             CPython 3.9 to 3.15 have lines."
        ),
        Note::PassesEstimated(error) => {
            format!("The passes were counted from the sample, to within {:.0}%.", (error * 100.0).ceil())
        }
        Note::Answer(answer) => super::answer::in_words(answer),
        Note::HolderUnknown { leak, why } => {
            let which = leak.as_ref().map_or("the leak".into(), |(resource, owner)| words::owned(*resource, owner));
            format!("What holds {which} is not known: {}.", no_holder(why))
        }
        Note::UnusedSuppression(place) => {
            format!("The suppression at {place} is unused: it matches no leak or misuse.")
        }
        Note::OverThreshold { resource, place, excess } => {
            format!("Not within the {} threshold ({place}): {}.", resource.name(), too_much(*excess))
        }
        Note::RepeatedRanks(twice) => {
            let ranks = ranges(twice.iter().map(|&rank| rank..=rank));
            format!("There is more than one recording of {ranks}, so these may be of several jobs.")
        }
        Note::OnRanks(members, theirs) => {
            format!("On {}: {}", ranks::name_in(judgement, members), note(judgement, theirs))
        }
        Note::MoreOnRanks => "The report of a single rank has more notes.".into(),
    }
}

fn no_holder(why: &NoHolder) -> &str {
    match why {
        NoHolder::NotSearched(why) => why,
        NoHolder::HeapNotExact => "that takes the whole heap, so run without `--heap`",
        NoHolder::Unnamed(Unnamed::OnlyGuesses) => {
            "Python's objects lead to it, but only by words that may be stale pointers"
        }
        NoHolder::Unnamed(Unnamed::NoPythonName) => {
            "no name in Python leads to it, and finding any other holder takes the whole heap, \
             with at most 4 million blocks"
        }
        NoHolder::Unnamed(Unnamed::WasMoving) => {
            "no pointer to it was found, but the program was still changing its memory, so one may have been missed"
        }
        NoHolder::Unnamed(Unnamed::ParentEnded) => {
            "it may be a block from before the fork, and the parent that made those has ended"
        }
        NoHolder::Freed { was_brief: true } => {
            "the program freed it before there was time to look, so have the loop run for 10 seconds"
        }
        NoHolder::Freed { was_brief: false } => {
            "the program freed it before a search had found it, so stop the program while it works, with --for"
        }
        NoHolder::Unnamed(Unnamed::NumbersNotFound) => {
            "its handles are small numbers, and no array or list was found that has them all"
        }
        NoHolder::NotFound => "the search did not come upon it",
        NoHolder::EndedEarly { was_brief: true } => {
            "the process ended before there was time to look, so let it exit normally or run for 10 seconds"
        }
        NoHolder::EndedEarly { was_brief: false } => {
            "the process ended abruptly before it was searched, so let it exit normally or stop it with --for"
        }
    }
}

fn too_much(excess: Excess) -> String {
    match excess {
        Excess::Bytes(leaked, most) => format!("{leaked:.0} bytes leak each pass, and it allows {most}"),
        Excess::Objects(leaked, most) => format!("{leaked:.2} objects leak each pass, and it allows {most}"),
        Excess::NoSize => "these objects have no size, so set `objects`".into(),
    }
}
