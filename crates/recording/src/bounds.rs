//! What a file may make its reader spend, since it can come from anybody. `docs/limits.md` has the same figures.

use crate::{Process, ReadError, Recording, Site, Stack, Worker};

pub const MAX_LINE_BYTES: u64 = 64 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// An empty object takes a few bytes in the file and hundreds in memory, so each counts as this many more.
const OBJECT_BYTES: u64 = 128;
/// So many bytes, and so many more for each one of the file.
const UNPACKED: (u64, u64) = (32 << 20, 300);
/// The same for the names of frames, counted in every stack that they are in, as the verdict reads them.
const NAMES: (u64, u64) = (256 << 20, 10_000);
/// The same for the frames that stacks take from earlier ones, and the most of those in all.
const SHARED_FRAMES: (u64, u64) = (8 << 20, 1000);
const MAX_SHARED_FRAMES: u64 = 500_000_000;
/// Each of these is several times what a collector writes.
const MAX_PROCESSES: usize = 65_536;
const MAX_POINTS: usize = 1024;
const MAX_DEPTH: usize = 16_384;

/// The bytes so far.
#[derive(Default)]
pub struct Spent {
    packed: u64,
    unpacked: u64,
    names: u64,
    shared_frames: u64,
}

fn within<T: Ord>(size: T, limit: T, otherwise: &'static str) -> Result<(), ReadError> {
    if size <= limit { Ok(()) } else { Err(ReadError::TooLarge(otherwise)) }
}

/// Checks the lengths of the histories of a process's threads.
pub fn check_process(process: &Process) -> Result<(), ReadError> {
    within(process.busy_threads.len(), Worker::MOST, "a process lists more than 64 busy threads")?;
    let times = process.busy_threads.iter().map(|thread| thread.times.len()).max();
    within(times.unwrap_or(0), MAX_POINTS, "a thread has more than 1,024 checkpoints")
}

/// Checks the lengths of a site's histories.
pub fn check_site(site: &Site) -> Result<(), ReadError> {
    within(site.points.len(), MAX_POINTS, "a site has more than 1,024 checkpoints")?;
    within(site.resident.len(), MAX_POINTS, "a site has more than 1,024 looks at its resident bytes")?;
    let cohorts = site.ages.as_ref().map(|ages| ages.survivors.len().max(ages.left.as_ref().map_or(0, Vec::len)));
    within(cohorts.unwrap_or(0), MAX_POINTS, "a site has more than 1,024 cohorts")
}

impl Spent {
    fn allowed(&self, (first, ratio): (u64, u64)) -> u64 {
        first + ratio * self.packed
    }

    /// Counts a line before it is parsed. `packed` is how much of the file has been read.
    pub fn line(&mut self, line: &[u8], packed: u64) -> Result<(), ReadError> {
        self.packed = packed;
        self.unpacked += line.len() as u64 + OBJECT_BYTES * line.iter().filter(|&&byte| byte == b'{').count() as u64;
        within(line.len() as u64, MAX_LINE_BYTES - 1, "a record has more than 64 MiB")?;
        within(self.unpacked, MAX_UNPACKED_BYTES, "it unpacks to more than 2 GiB")?;
        within(self.unpacked, self.allowed(UNPACKED), "it unpacks to more than 300 times its size")
    }

    /// Counts the frames that a stack is about to take from an earlier one.
    pub fn shared(&mut self, frames: usize) -> Result<(), ReadError> {
        self.shared_frames += frames as u64;
        within(
            self.shared_frames,
            self.allowed(SHARED_FRAMES),
            "its stacks share more than 1,000 frames for each byte",
        )?;
        within(self.shared_frames, MAX_SHARED_FRAMES, "its stacks share more than 500 million frames")
    }

    /// Counts the parts of a process or a site that is about to be added.
    pub fn parts<'a>(
        &mut self,
        recording: &Recording,
        stacks: impl Iterator<Item = &'a Stack>,
    ) -> Result<(), ReadError> {
        within(recording.processes.len(), MAX_PROCESSES, "it has more than 65,536 processes")?;
        for stack in stacks {
            within(stack.len(), MAX_DEPTH, "a stack has more than 16,384 frames")?;
            for frame in stack.iter().filter_map(|&id| recording.frames.get(id as usize)) {
                let module = frame.module.and_then(|module| recording.modules.get(module as usize));
                let names = [frame.function.as_ref(), frame.file.as_ref(), module.map(|module| &module.path)];
                self.names += names.into_iter().flatten().map(|name| name.len() as u64).sum::<u64>();
            }
            within(self.names, self.allowed(NAMES), "its stacks spell out to more than 10,000 times its size")?;
        }
        Ok(())
    }
}
