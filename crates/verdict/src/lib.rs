//! Pure functions from a recording to findings.
//!
//! For each process: [`blame`] says whose each site is, [`loops`] finds the work, [`growth`] puts one test to what
//! each site kept through it, [`findings`] names what that shows, and the [`books`] tell what the findings leave
//! unexplained. [`processes`] weighs the processes against each other, [`causes`] groups the leaks that would end
//! together, and [`conclude`] says what it all amounts to. The thresholds are in [`constants`]. `docs/verdict.md` explains the model to users.

#![forbid(unsafe_code)]

mod answers;
mod blame;
mod bookkeeping;
mod books;
mod causes;
mod conclude;
mod constants;
mod devices;
mod doubt;
mod finding;
mod findings;
mod growth;
mod identity;
mod job;
mod loops;
mod makers;
mod names;
mod notes;
mod processes;
pub mod searches;
mod triage;
mod view;

pub use bookkeeping::{Bookkeeping, bookkeeping};
pub use causes::{Cause, Sum, Ties, best_held, is_users_container};
pub use constants::{MIN_MARKED_PASSES, MIN_PASSES};
pub use doubt::*;
pub use finding::*;
pub use job::*;
pub use leakline_model::NameList;
use leakline_recording::Recording;
pub use loops::clock::hits_within;
pub use makers::{Maker, makers};
pub use names::{Cache, Habit, Names, OpaquePool};
pub use processes::is_helper;
pub use triage::RoughVerdict;
use view::View;

/// Judges a recording by the built-in names.
pub fn judge(recording: &Recording) -> Judgement {
    judge_with(recording, Names::built_in())
}

/// Judges a recording.
pub fn judge_with(recording: &Recording, names: &Names) -> Judgement {
    let plumbing = blame::plumbing(recording, names);
    let marks = blame::Marks::new(recording, names, &plumbing);
    let views: Vec<View> =
        processes::judged(recording, names).into_iter().map(|index| View::new(recording, &marks, index)).collect();
    let surveys = loops::settle(&views, views.iter().map(loops::survey).collect());
    let judge_one = |(view, survey): (&View, loops::Survey)| {
        let mut gathered = findings::find(view, &survey.loops);
        let books = books::still_growing(view, &recording.run, &survey.loops, &gathered.findings);
        gathered.findings = books::with_pinned_holes(view, gathered.findings, &books);
        conclude::Judged {
            index: view.index,
            loops: survey.loops.iter().map(|found| found.counted(view)).collect(),
            answers: answers::of_process(view, &survey.loops, &gathered.findings, &books),
            books,
            copied_bytes: books::copied_pages(&recording.processes, view.process),
            failure: findings::failure(view),
            survey,
            gathered,
        }
    };
    let judged = views.iter().zip(processes::with_tools_aside(&views, surveys)).map(judge_one).collect();
    let judged = processes::with_replaced_workers_aside(recording, &plumbing, judged);
    conclude::conclude(recording, names, &views, processes::main_first(recording, judged), &plumbing)
}
