//! `leakline run` and `leakline attach`.

use crate::cli::{self, Check};
use crate::{AGENT, failure};
use anyhow::Result;
use leakline_recording::Limits;
use leakline_session::{Deadline, Inside, Options, Process, Program, Subject, Then, programs_status};
use leakline_verdict::Judgement;

pub fn run(arguments: &cli::Run) -> Result<i32> {
    let cli::Run { then, max_in_flight, device_budget, host_limit, dormant, .. } = *arguments;
    if dormant {
        match Program::find(&arguments.command)?.become_dormant(AGENT)? {}
    }
    let limits = Limits { max_in_flight, device_budget, host_limit };
    let options = Options { limits, ..options(&arguments.watch, then.into())? };
    watch(&Program::find(&arguments.command)?, options, arguments.watch.check)
}

pub fn attach(arguments: &cli::Attach) -> Result<i32> {
    let (options, check) = (options(&arguments.watch, Then::Detach)?, arguments.watch.check);
    let process = Process::find(arguments.pid)?;
    if arguments.from_inside { watch(&Inside::new(process), options, check) } else { watch(&process, options, check) }
}

fn options(arguments: &cli::Watch, then: Then) -> Result<Options> {
    Ok(Options {
        heap: arguments.heap.into(),
        exact_stacks: arguments.heap == cli::Heap::Exact,
        limits: Limits::default(),
        deadline: arguments.time.map(|after| Deadline { after, then }),
        output: arguments.output.clone(),
        metrics: arguments.metrics,
        gate: arguments.config.load()?,
    })
}

fn watch(subject: &dyn Subject, options: Options, check: Option<Check>) -> Result<i32> {
    let outcome = leakline_session::run(subject, AGENT, options)?;
    let status = exit_status(programs_status(&outcome.recording.run), outcome.judgement.as_ref(), check);
    // The process is about to end, and freeing a large recording takes a while.
    std::mem::forget(outcome);
    Ok(status)
}

/// The program's own status, unless the program succeeded and `--check` finds fault with it.
fn exit_status(programs_status: i32, judgement: Option<&Judgement>, check: Option<Check>) -> i32 {
    let (0, Some(check)) = (programs_status, check) else { return programs_status };
    match judgement {
        Some(judgement) if check == Check::All && judgement.has_faults() => failure::FAULT,
        Some(judgement) if judgement.has_serious_faults() => failure::FAULT,
        Some(judgement) if !judgement.is_unsure() => 0,
        _ => failure::INCONCLUSIVE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_could_not_be_judged_keeps_the_programs_status_or_is_inconclusive() {
        let cases = [(3, None), (3, Some(Check::All)), (0, None), (0, Some(Check::All))];
        assert_eq!(cases.map(|(own, check)| exit_status(own, None, check)), [3, 3, 0, failure::INCONCLUSIVE]);
    }
}
