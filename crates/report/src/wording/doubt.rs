//! Why *clean* can't be said, and what to do about it.

use super::ranks::{self, ranges};
use super::run::signal_name;
use crate::words::{self, bytes, counted};
use leakline_recording::{Api, Exit, Gap, Piece, file_name};
use leakline_verdict::{Book, Doubt, Judgement, MIN_PASSES, Undecided};

/// A doubt in words. They may hold text from the program, and have not been made printable, since JSON has them too.
#[derive(Clone, PartialEq)]
pub struct Worded {
    /// What could not be seen or told, as a clause.
    pub why: String,
    /// What to do about it, in sentences.
    pub advice: String,
}

fn say(why: impl Into<String>, advice: impl Into<String>) -> Worded {
    Worded { why: why.into(), advice: advice.into() }
}

/// The doubts of a judgement.
pub fn doubts(judgement: &Judgement) -> Vec<Worded> {
    worded(judgement, |_| true)
}

/// The same for only some of the doubts.
pub fn worded(judgement: &Judgement, is_wanted: impl Fn(&Doubt) -> bool) -> Vec<Worded> {
    let mut worded: Vec<_> =
        judgement.doubts.iter().filter(|one| is_wanted(one)).map(|one| doubt(judgement, one)).collect();
    worded.dedup();
    worded
}

fn repeat(needed: u64) -> String {
    format!("Have the program repeat its work at least {needed} times; 100 is better.")
}

fn doubt(judgement: &Judgement, one: &Doubt) -> Worded {
    let members = |members: &[usize]| ranks::name_in(judgement, members);
    match one {
        Doubt::CutShort => {
            say("the recording is cut short, so some call sites are missing", "Copy the file again, or record again.")
        }
        Doubt::AgentNeverLoaded => say("the agent never loaded into the program", "Run `leakline doctor`."),
        Doubt::AgentNeverAnswered => say(
            "the agent never began to watch",
            "A dormant program is woken by its next allocation, so attach while it works. In any other, a thread may have held the loader's lock all along.",
        ),
        Doubt::Gap(one) => gap(*one),
        Doubt::ProgramFailed { exit } => failure(*exit),
        Doubt::Unwatched { program } => say(
            format!("a program that it started could not be watched: {program}"),
            "If that program does a part of the work, run a dynamically linked build of it, without set-user-id.",
        ),
        Doubt::Outlived { executable, pid } => say(
            format!(
                "{} (pid {pid}) was still running when the program ended, so its end was not seen",
                file_name(executable)
            ),
            "Have the program wait for its children, or run that one under leakline itself, in the foreground.",
        ),
        Doubt::GrowingProcessesLeftOut { count } => say(
            format!(
                "the recording had no room for {} that kept more and more",
                counted(*count, "process", "processes")
            ),
            "Start fewer processes, or run one of them under leakline itself.",
        ),
        Doubt::PythonObjectsUnseen { version } => say(
            format!("the small objects of Python {version} can't be seen"),
            "Use CPython 3.6 or later. If the program embeds it, run some Python on the main thread before any other. To be attached to, it must let go of the GIL now and then, and a free-threaded one must have one thread.",
        ),
        Doubt::Bypassed { api, child } => say(
            match child {
                Some(path) => {
                    format!(
                        "{} ran in a child, {}, yet none of its calls passed the hooks",
                        api.title(),
                        file_name(path)
                    )
                }
                None => format!("{} ran, yet none of its calls passed the hooks", api.title()),
            },
            "The program reaches the driver in a way that a preloaded library can't see, such as dlmopen or dlvsym.",
        ),
        Doubt::UnknownFunction { name } => say(
            format!("the program called {name}, which leakline does not know, so what that makes or frees is unseen"),
            "From that call on, released objects were not checked for misuse. Please report the function, so that it can be added.",
        ),
        Doubt::UnhookedPool { framework, setting } => say(
            format!("the hook for {framework} did not bind, so the arrays in its pool can't be seen"),
            format!("To see each array, run again with {setting}. Please report the version of {framework}."),
        ),
        Doubt::OpaquePool { framework, setting, bytes: size, grown_bytes, holder } => {
            let growth = match *grown_bytes {
                0 => "did not grow".into(),
                grown => format!("grew by {}", bytes(grown as f64)),
            };
            let lead = holder.as_ref().map(|name| format!("{name} keeps more and more of them. "));
            say(
                format!(
                    "{framework} keeps its arrays in a pool that can't be seen through, which has {} and {growth} during the work",
                    bytes(*size as f64)
                ),
                format!("{}To see each array, run again with {setting}.", lead.unwrap_or_default()),
            )
        }
        Doubt::NoLoop => say("no repeating work was seen", repeat(MIN_PASSES)),
        Doubt::RanOnce(Piece::Cell) => say(
            "one run of this cell can't tell whether it leaks",
            format!("`%%leakline -r {MIN_PASSES}` repeats it, and tells whether each run keeps more."),
        ),
        Doubt::RanOnce(Piece::Block) => say(
            "no repeating work was seen in the block",
            format!("Repeat the work inside it, as with `for _ in leakline.passes(range({MIN_PASSES})):`."),
        ),
        Doubt::NoLoopInSample => {
            say("no repeating work was seen in the sample", "Run for longer, or leave out `--heap sampled`.")
        }
        Doubt::NoDeviceLoop => say(
            "no repeating device calls were seen, and host memory was not watched",
            format!("Leave out `--heap off` if the program uses no device. {}", repeat(MIN_PASSES)),
        ),
        Doubt::TooFewPasses { passes, needed } => {
            say(format!("the work was repeated only {passes} times"), repeat(*needed))
        }
        Doubt::SetUpOnly { passes } => say(
            format!("a loop of {passes} passes only filled memory, as loading data does, and little repeated after it"),
            "If that loop is the program's work, see --all for what it kept. Otherwise run the main work for longer.",
        ),
        Doubt::HeldUp { seconds } => say(
            format!("leakline was held up for {}, in which most of the work was done", words::duration(*seconds)),
            "Memory that grew past the hooks meanwhile was not measured. Run again, and stop leakline only with its program.",
        ),
        Doubt::BookGrows { book, bytes, bytes_per_pass } => book_grows(judgement, *book, *bytes, *bytes_per_pass),
        Doubt::Undecided { why, resource, owner } => undecided(*why, &words::owned(*resource, owner)),
        Doubt::UnreadableRanks { members: which, error } => {
            say(format!("{} can't be read: {error}", members(which)), "Copy it again, or record again.")
        }
        Doubt::MissingRanks(missing) => say(
            format!("there is no recording of {}", ranges(missing.clone())),
            "Gather the files from every machine, and check that the launcher started every rank.",
        ),
        Doubt::UnfinishedRanks(which) => say(
            format!("the end of {} was not recorded, unlike that of the others", members(which)),
            "It is still running, or leakline was killed with it: see the scheduler's log.",
        ),
        Doubt::OnRanks(which, theirs) => {
            let Worded { why, advice } = doubt(judgement, theirs);
            say(format!("on {}, {why}", members(which)), advice)
        }
    }
}

fn gap(gap: Gap) -> Worded {
    match gap {
        Gap::LostEvents => say(
            "some threads could not be watched",
            "The agent needs address space and a free descriptor when a thread starts: raise `ulimit -v` and `ulimit -n`. It can't follow a change of user, or into a container that lacks the agent's folder: use `leakline attach` on that process.",
        ),
        Gap::Panic => say("the agent failed and stopped watching", "This is a bug in leakline: please report it."),
        Gap::OwnAllocator => say(
            "the program has its own malloc linked in, so its heap can't be seen",
            "Link the allocator as a shared library, or judge device objects alone with `--heap off`.",
        ),
        Gap::Sanitizer => say(
            "the program was built with a sanitizer, so its heap was not watched",
            "Build it without `-fsanitize`, or judge device objects alone with `--heap off`.",
        ),
        Gap::UnseenLoader(api) => say(
            format!("{} calls went through a loader that could not be watched", api.title()),
            format!("Link the program against {}'s loader as a shared library.", api.title()),
        ),
        Gap::DeepBinding => say(
            "a plugin that was opened with RTLD_DEEPBIND could not be watched in full",
            "Open it without that flag. With it, the plugin must use the same malloc as the program, and be linked with the compiler's start files.",
        ),
        Gap::PythonAllocatorSet => say(
            "something replaced Python's allocators, so small objects went unseen for a while",
            "Run without the profiler or extension that calls PyMem_SetAllocator.",
        ),
        Gap::OlderPointers(api) => say(
            format!("the program may call {} through addresses that it looked up before leakline came", api.title()),
            "Start it with `leakline run --dormant`, and attach then.",
        ),
        Gap::Unwatched(api) => unwatched_api(api),
        Gap::Damaged => say(
            "the program wrote over the agent's memory, and events were lost",
            "Look for a stray pointer with AddressSanitizer or valgrind.",
        ),
    }
}

fn unwatched_api(api: Api) -> Worded {
    let watched: Vec<&str> =
        Api::ALL.iter().filter(|api| api.kinds().next().is_some()).map(|api| api.title()).collect();
    say(
        format!("the program uses {}, so its device is not watched", api.title()),
        format!(
            "Only its host memory was judged. Use the vendor's tools for the device, or run its build for one of {}.",
            super::list(watched.into_iter().map(String::from).collect())
        ),
    )
}

fn failure(exit: Exit) -> Worded {
    let ended = match exit {
        Exit::Status(status) => format!("failed with status {}", crate::words::status(status)),
        Exit::Signal(signal) => format!("was ended by {}", signal_name(signal)),
        Exit::Running | Exit::Unknown => "did not finish".into(),
    };
    say(
        format!("the program {ended}, so the run may not be typical"),
        "Run it again so that it ends well, or give it a time with --for.",
    )
}

fn book_grows(judgement: &Judgement, book: Book, size: u64, bytes_per_pass: Option<f64>) -> Worded {
    let pace = bytes_per_pass
        .filter(|&rate| rate <= size as f64)
        .map(|rate| format!(" (about {} a pass)", bytes(rate)))
        .unwrap_or_default();
    let grew = format!("grew steadily by {}{pace}", bytes(size as f64));
    match book {
        Book::Unexplained if judgement.commit.is_some() => say(
            format!("the working set {grew} that no allocation explains"),
            "Look for heaps from HeapCreate, fibers, moveable blocks of GlobalAlloc, or a large static array.",
        ),
        Book::Unexplained => say(
            format!("resident memory {grew} that no allocation explains"),
            "Look for direct system calls, sbrk, stacks that keep getting deeper, or a large static array.",
        ),
        Book::Allocator => say(
            format!("the free space inside the heap {grew}, which is fragmentation"),
            "Blocks that live on lie between freed ones. Reuse buffers, call malloc_trim now and then, or try another allocator.",
        ),
        Book::Shared => say(
            format!("shared memory {grew} that no allocation explains"),
            "Look for a shared segment that is still being filled, or for segments that are never removed.",
        ),
        Book::Anonymous => say(
            format!("resident memory {grew}, and host memory was not watched"),
            "Leave out `--heap off` to see where.",
        ),
        Book::Device => say(
            format!("device memory {grew} that no allocation explains"),
            "Look for kernels that are compiled in every pass, another API on the same device, or a library's own memory.",
        ),
    }
}

fn undecided(why: Undecided, what: &str) -> Worded {
    match why {
        Undecided::StillFilling => say(
            format!("{what} is still growing, though more and more slowly"),
            "A cache that is still filling looks like this. Run at least three times as long to tell.",
        ),
        Undecided::TooFewSteps => say(
            format!("{what} grew steadily, but too few times to call it a leak"),
            "Run at least three times as long.",
        ),
        Undecided::NeverDrained => say(
            "commands piled up on a queue and were still waiting at the end",
            "Wait for the queue now and then, and check that every user event is set.",
        ),
        Undecided::PoolGrows => say(
            "a framework's pool keeps growing, though no more of it is seen to be in use",
            "That is fragmentation: new sizes fit none of its free blocks. Round the sizes to a few, or in PyTorch, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        ),
        Undecided::BuiltAndFreed => say(
            format!("the only loop built up {what}, which was freed afterwards"),
            "Have the program repeat the whole of its work, or run for longer.",
        ),
        Undecided::GrewWithoutLoop => say(
            format!("{what} grew to the end of the run, but no repeating work was seen"),
            "Have the program repeat its work, or mark the end of each pass.",
        ),
        Undecided::BlockFilling => say(
            format!("{what} is still growing, as more pages of one large block are touched"),
            "That stops at the size of the block. Run for longer to see whether another block follows.",
        ),
        Undecided::CollectedHeap => say(
            format!("{what} grows, but it belongs to a runtime with its own garbage collector and can't be seen into"),
            "It may be garbage that has not been collected yet. Run for longer, cap that runtime's heap, or use its own profiler.",
        ),
        Undecided::MayReplaceOlder => say(
            format!("{what} grows, but may only be taking the place of objects from before leakline came"),
            "A full cache looks like this until all its entries have been replaced. Watch for longer.",
        ),
        Undecided::KeptByEarlierWork => say(
            format!("an earlier stretch of work built up {what} and kept it, which is either loading or a leak"),
            "If that stretch only loads data, all is well: mark the passes of the main work to say so.",
        ),
    }
}
