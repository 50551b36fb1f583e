//! The file: a line that names the format, then a gzip stream of JSON lines.
//!
//! Each line refers only to frames that came before it, and the sites that matter most come first, so a file that
//! was cut short still gives what it holds.
//!
//! Format 2 has all the lines of format 1, and one more, in which a site [`sharing`](crate::sharing) outer frames with
//! an earlier one does not repeat them. Format 3 has the lines of format 2. Its sites may be of file mappings,
//! descriptors and threads, which an earlier reader does not know, and a Python process ends before its exit handlers.
//! Format 4 has more kinds of device object and of gap, which an earlier reader does not know either. In format 5,
//! devices, failures and gaps say which API they belong to, and [`migrate`] adds that to earlier ones.
//! Format 6 may come from Windows, and then has sites of handles and the parts of the commit size.

use crate::bounds::{self, MAX_LINE_BYTES, Spent};
use crate::migrate;
use crate::sharing::{self, Shared};
use crate::{Frame, FrameId, Keeper, Module, Process, Recording, Run, Site, Stack};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

/// The version of the format that is written. Every earlier one can be read.
pub const FORMAT: u32 = 6;
const MAGIC: &str = "leakline recording ";

/// Why a file gave no recording.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It has no bytes.
    #[error("it is empty")]
    Empty,
    /// It is some other kind of file.
    #[error("it is not a leakline recording")]
    Foreign,
    /// A later leakline wrote it.
    #[error("it has format {0}, and this leakline reads up to format {FORMAT}; open it with a newer leakline")]
    Newer(u32),
    /// It ends before the first fact.
    #[error("it is cut short before its first record; copy it again")]
    Truncated,
    /// Its contents make no sense.
    #[error("it is damaged ({0}); copy it again, as a binary file")]
    Damaged(String),
    /// It is past a limit.
    #[error("it is too large: {0}")]
    TooLarge(&'static str),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Run(Cow<'a, Run>),
    Module(Cow<'a, Module>),
    Frame(Cow<'a, Frame>),
    Process(Cow<'a, Process>),
    /// The index of its process, and the site.
    Site(usize, Cow<'a, Site>),
    /// As `Site`, but the site's stack has only the frames inside those that it shares.
    Branch(usize, Shared, Cow<'a, Site>),
    End,
}

fn stacks_of_process(process: &Process) -> impl Iterator<Item = &Stack> {
    let misuses = process.misuses.iter().flat_map(|misuse| [&misuse.stack, &misuse.created, &misuse.other]);
    misuses
        .chain(process.shared_streams.iter().flat_map(|shared| &shared.stacks))
        .chain(process.out_of_memory.iter().map(|failure| &failure.stack))
}

fn stacks_of_site(site: &Site) -> impl Iterator<Item = &Stack> {
    let path = site.held_by.iter().flat_map(|held_by| &held_by.path).map(|step| &step.stack);
    site.references.iter().map(|reference| &reference.stack).chain(path).chain([&site.stack])
}

/// How many frames must have come for these stacks to make sense.
fn frames_needed<'a>(stacks: impl Iterator<Item = &'a Stack>) -> usize {
    stacks.flatten().max().map_or(0, |&last: &FrameId| last as usize + 1)
}

/// Whether a file that starts with these bytes claims to be a recording, of any format.
pub fn is_recording(start: &[u8]) -> bool {
    start.starts_with(MAGIC.as_bytes())
}

/// Writes a recording.
pub fn write(recording: &Recording, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{MAGIC}{FORMAT}")?;
    let mut out = BufWriter::with_capacity(1 << 16, flate2::write::GzEncoder::new(out, flate2::Compression::new(2)));
    let mut frames_written = 0;
    let mut put = |frames: usize, line: Line| -> io::Result<()> {
        let frames = recording.frames.iter().take(frames).skip(frames_written).inspect(|_| frames_written += 1);
        for line in frames.map(|frame| Line::Frame(Cow::Borrowed(frame))).chain([line]) {
            serde_json::to_writer(&mut out, &line)?;
            out.write_all(b"\n")?;
        }
        Ok(())
    };
    put(0, Line::Run(Cow::Borrowed(&recording.run)))?;
    for module in &recording.modules {
        put(0, Line::Module(Cow::Borrowed(module)))?;
    }
    for (index, process) in recording.processes.iter().enumerate() {
        put(frames_needed(stacks_of_process(process)), Line::Process(Cow::Borrowed(process)))?;
        for (site, shared) in process.sites.iter().zip(sharing::among(&process.sites)) {
            let line = match shared {
                Some(shared) => Line::Branch(index, shared, Cow::Owned(shared.take_from(site))),
                None => Line::Site(index, Cow::Borrowed(site)),
            };
            put(frames_needed(stacks_of_site(site)), line)?;
        }
    }
    if !recording.cut_short {
        put(usize::MAX, Line::End)?;
    }
    out.into_inner()?.finish()?.flush()
}

/// Reads a recording. Every index in the result is in range.
pub fn read(input: impl Read) -> Result<Recording, ReadError> {
    // Its limit counts down, and so says how much has been read.
    let mut input = BufReader::new(input.take(u64::MAX));
    let format = read_first_line(&mut input)?;
    let mut lines = BufReader::with_capacity(1 << 16, flate2::bufread::GzDecoder::new(input));
    let mut recording = Recording { cut_short: true, ..Recording::default() };
    let (mut line, mut spent) = (Vec::new(), Spent::default());
    for number in 1.. {
        line.clear();
        match lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
            Err(error) => return Err(ReadError::Damaged(error.to_string())),
        }
        spent.line(&line, u64::MAX - lines.get_ref().get_ref().get_ref().limit())?;
        match (line.last(), number) {
            (Some(b'\n'), _) => {}
            (_, 1) => return Err(ReadError::Truncated),
            _ => break,
        }
        let damaged = |why: &dyn std::fmt::Display| ReadError::Damaged(format!("record {number}: {why}"));
        let parsed = parse(&line, format).map_err(|error| damaged(&error))?;
        let parsed = match parsed {
            Line::Branch(index, shared, mut site) => {
                let earlier = recording.processes.get(index).map_or(&[][..], |process| &process.sites);
                let frames = shared.frames_in(earlier).ok_or_else(|| damaged(&"an unknown stack"))?;
                spent.shared(frames.len())?;
                site.to_mut().stack.extend(frames);
                Line::Site(index, site)
            }
            whole => whole,
        };
        match &parsed {
            Line::Process(process) => {
                bounds::check_process(process)?;
                spent.parts(&recording, stacks_of_process(process))?
            }
            Line::Site(_, site) => {
                bounds::check_site(site)?;
                spent.parts(&recording, stacks_of_site(site))?
            }
            _ => {}
        }
        add(&mut recording, parsed).map_err(|why| damaged(&why))?;
    }
    recording.processes.iter_mut().for_each(drop_links_to_missing_sites);
    Ok(recording)
}

fn parse(line: &[u8], format: u32) -> serde_json::Result<Line<'static>> {
    if format >= migrate::SAYS_APIS || !line.starts_with(br#"{"process""#) {
        return serde_json::from_slice(line);
    }
    let mut old: serde_json::Value = serde_json::from_slice(line)?;
    old.get_mut("process").into_iter().for_each(migrate::add_apis);
    serde_json::from_value(old)
}

/// Returns the number of the format.
fn read_first_line(input: &mut impl BufRead) -> Result<u32, ReadError> {
    let mut first = Vec::new();
    input.take(64).read_until(b'\n', &mut first)?;
    if first.is_empty() {
        return Err(ReadError::Empty);
    }
    let Some(rest) = first.strip_prefix(MAGIC.as_bytes()) else {
        return Err(if MAGIC.as_bytes().starts_with(&first) { ReadError::Truncated } else { ReadError::Foreign });
    };
    match (String::from_utf8_lossy(rest).trim().parse::<u32>(), rest) {
        (Ok(format), _) if format > FORMAT => Err(ReadError::Newer(format)),
        (Ok(_), [.., b'\r', b'\n']) => Err(ReadError::Damaged("its line ends were converted".into())),
        (Ok(format @ 1..), _) => Ok(format),
        (_, []) => Err(ReadError::Truncated),
        _ => Err(ReadError::Foreign),
    }
}

fn add(recording: &mut Recording, line: Line) -> Result<(), &'static str> {
    let frames = recording.frames.len();
    match line {
        Line::Run(run) => recording.run = run.into_owned(),
        Line::Module(module) => recording.modules.push(module.into_owned()),
        Line::Frame(frame) if frame.module.is_some_and(|module| module as usize >= recording.modules.len()) => {
            return Err("an unknown module");
        }
        Line::Frame(frame) => recording.frames.push(frame.into_owned()),
        Line::Process(process) if frames_needed(stacks_of_process(&process)) > frames => {
            return Err("an unknown frame");
        }
        Line::Process(process) => recording.processes.push(process.into_owned()),
        Line::Site(_, site) if frames_needed(stacks_of_site(&site)) > frames => return Err("an unknown frame"),
        Line::Site(_, site) if !site.points.is_sorted_by(|a, b| a.time <= b.time && a.hits <= b.hits) => {
            return Err("a history out of order");
        }
        Line::Site(_, site) if !site.resident.is_sorted_by_key(|&(time, _)| time) => {
            return Err("resident bytes out of order");
        }
        Line::Site(index, site) => {
            recording.processes.get_mut(index).ok_or("an unknown process")?.sites.push(site.into_owned())
        }
        Line::Branch(..) => return Err("a stack that is not whole"),
        Line::End => recording.cut_short = false,
    }
    Ok(())
}

fn drop_links_to_missing_sites(process: &mut Process) {
    let count = process.sites.len() as u32;
    for site in &mut process.sites {
        site.origin = site.origin.filter(|&origin| origin < count);
        site.bound_to = site.bound_to.filter(|&memory| memory < count);
        site.beside = site.beside.filter(|&fold| fold < count);
        if matches!(site.keeper, Keeper::Object(keeper) if keeper >= count) {
            site.keeper = Keeper::Command;
        }
    }
    let at_failure = process.out_of_memory.iter_mut().map(|failure| &mut failure.holders);
    for holders in at_failure.chain(process.peak.iter_mut().map(|peak| &mut peak.holders)) {
        holders.retain(|held| held.site < count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Amount, Point, Resource};

    fn sample() -> (Recording, Vec<u8>) {
        let frames = (0..400).map(|n| Frame { function: Some(format!("f{}", n * 7919)), ..Frame::default() }).collect();
        let site = |n: u32| Site {
            points: vec![Point { time: n.into(), hits: 1, live: Amount::one(n.into()), low: Amount::default() }],
            ..Site::new(Resource::Heap, vec![n, n / 2, n / 8, n / 32, 0])
        };
        let process = Process { sites: (0..400).map(site).collect(), ..Process::default() };
        let recording = Recording { frames, processes: vec![process], ..Recording::default() };
        let mut bytes = Vec::new();
        write(&recording, &mut bytes).unwrap();
        (recording, bytes)
    }

    #[test]
    fn what_was_written_is_read() {
        let (recording, bytes) = sample();
        assert_eq!(read(&bytes[..]).unwrap(), recording);
    }

    #[test]
    fn every_cut_gives_the_sites_before_it_or_says_so() {
        let (whole, bytes) = sample();
        let mut most = 0;
        for length in (1..bytes.len() - 20).step_by(13) {
            match read(&bytes[..length]) {
                Ok(part) => {
                    let sites = part.processes.first().map_or(&[][..], |process| &process.sites);
                    assert!(part.cut_short && whole.processes[0].sites.starts_with(sites) && sites.len() >= most);
                    most = sites.len();
                }
                Err(error) => assert!(matches!(error, ReadError::Truncated) && most == 0, "{length}: {error}"),
            }
        }
        assert!(most > 390);
    }

    #[test]
    fn a_flipped_bit_never_passes_for_a_whole_recording_that_differs() {
        let (whole, bytes) = sample();
        for index in (0..bytes.len()).step_by(11) {
            let mut bytes = bytes.clone();
            bytes[index] ^= 1 << (index % 8);
            assert!(read(&bytes[..]).map_or(true, |read| read.cut_short || read == whole), "byte {index}");
        }
    }

    #[test]
    fn other_files_are_named_for_what_they_are() {
        assert!(matches!(read(&b""[..]), Err(ReadError::Empty)));
        assert!(matches!(read(&b"\x7fELF"[..]), Err(ReadError::Foreign)));
        assert!(matches!(read(&b"leakline recording 99\n"[..]), Err(ReadError::Newer(99))));
        assert!(matches!(read(&b"leakline recording 1\r\n"[..]), Err(ReadError::Damaged(_))));
    }
}
