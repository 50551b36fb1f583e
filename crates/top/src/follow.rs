//! Reads a recording each time that it is replaced, and tells whether it is still current.

use anyhow::{Error, Result, ensure};
use leakline_analysis::views;
use leakline_files::{is_recording, read_recording};
use leakline_gate::Gate;
use leakline_platform::files::FileId;
use leakline_report::{Live, Report, Tone, duration, printable};
use leakline_session::host_room;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A file is stale after this long without a change, or after several of its own intervals if those are longer.
const STALE_AFTER: Duration = Duration::from_secs(15);
const STALE_INTERVALS: u32 = 3;

/// One version of the file.
pub struct Version {
    pub live: Live,
    /// When it was written, by this machine's clock if it was seen to change.
    written: SystemTime,
    /// How much later in the run it is than the version before.
    interval: Duration,
}

/// Keeps track of one recording's file.
pub struct Follower {
    path: PathBuf,
    gate: Gate,
    /// The id, size and time of the file that was read last.
    stamp: Option<(Option<FileId>, u64, SystemTime)>,
    /// How far into the run that file is.
    seconds: Option<f64>,
}

impl Follower {
    pub fn new(path: &Path, gate: Gate) -> Follower {
        Follower { path: path.to_owned(), gate, stamp: None, seconds: None }
    }

    /// Refuses a file that `run` would never replace.
    pub fn check(&self) -> Result<()> {
        let Ok(found) = fs::metadata(&self.path) else { return Ok(()) };
        let is_right = found.is_file() && (found.len() == 0 || is_recording(&self.path));
        ensure!(is_right, "can't follow {}: it is not a leakline recording", self.path.display());
        Ok(())
    }

    /// Reads the file if it has changed. Gives nothing if it has not, or if it is missing or empty.
    pub fn poll(&mut self) -> Result<Option<Version>> {
        let found = match fs::metadata(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        let stamp = (FileId::at(&self.path), found.len(), found.modified()?);
        if self.stamp.replace(stamp) == Some(stamp) || found.len() == 0 {
            return Ok(None);
        }
        self.read().map(Some)
    }

    /// Reads and judges the file as it is.
    pub fn read(&mut self) -> Result<Version> {
        let recording = read_recording(&self.path)?;
        let judgement = self.gate.judge(&recording);
        let gauges = views::gauges(&recording, &judgement, host_room(&recording));
        let live = leakline_report::live(
            Report { recording: &recording, judgement: &judgement, file: "", all: false },
            &gauges,
        );
        let progress = self.seconds.replace(recording.run.seconds).map(|before| recording.run.seconds - before);
        let interval = progress.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
        // The clock of a file server may be off.
        let modified = fs::metadata(&self.path).and_then(|found| found.modified()).ok().filter(|_| interval.is_zero());
        Ok(Version { live, written: modified.unwrap_or_else(SystemTime::now), interval })
    }
}

/// All that is on the screen.
pub struct Scene {
    pub file: String,
    /// The last version that could be read.
    pub version: Option<Version>,
    /// Why a later one could not.
    pub problem: Option<Error>,
}

impl Scene {
    pub fn new(path: &Path) -> Scene {
        Scene { file: printable(&path.to_string_lossy()), version: None, problem: None }
    }

    /// Takes in what [`Follower::poll`] has found.
    pub fn update(&mut self, news: Result<Option<Version>>) {
        match news {
            Ok(None) => {}
            Ok(version) => (self.version, self.problem) = (version, None),
            Err(problem) => self.problem = Some(problem),
        }
    }

    /// For how long the file has not changed, if that is too long.
    fn stale_for(&self) -> Option<Duration> {
        let version = self.version.as_ref()?;
        let patience = STALE_AFTER.max(version.interval.saturating_mul(STALE_INTERVALS));
        version.written.elapsed().ok().filter(|&age| age > patience)
    }

    pub fn is_running(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.live.ending.is_none()) && self.stale_for().is_none()
    }

    /// A word for the state of the run, and the rest of the sentence.
    pub fn state(&self) -> (Tone, &'static str, String) {
        let Some(Version { live, .. }) = &self.version else {
            return (Tone::Unsure, "WAITING", format!("for {}, which `leakline run` writes", self.file));
        };
        match (&live.ending, self.stale_for()) {
            (Some(ending), _) => (Tone::Plain, "ENDED", format!("{ending}, after {}", live.age)),
            (None, Some(age)) => {
                let age = duration(age.as_secs_f64());
                (Tone::Unsure, "STALE", format!("no update for {age}: leakline was killed, or is held up"))
            }
            (None, None) => (Tone::Plain, "RUNNING", format!("for {}", live.age)),
        }
    }
}
