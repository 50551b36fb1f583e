//! Sends a finished report where the options ask: to standard output, to a file, or to a browser.

use crate::cli::{Format, ReportOptions};
use crate::output;
use crate::overwrite::overwrite;
use anyhow::{Context, Result, ensure};
use leakline_report::printable;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A browser that is still running after this long has started.
const BROWSER_STARTS: Duration = Duration::from_secs(1);

/// How the name of a report ends, in any letter case, and its format. The first that matches counts.
const ENDINGS: [(&str, Format); 9] = [
    (".html", Format::Html),
    (".htm", Format::Html),
    (".sarif", Format::Sarif),
    (".sarif.json", Format::Sarif),
    (".json", Format::Json),
    (".md", Format::Markdown),
    (".markdown", Format::Markdown),
    (".pprof", Format::Pprof),
    (".pb.gz", Format::Pprof),
];

fn format_by_name(path: &Path) -> Option<Format> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
}

pub struct Delivery<'a> {
    pub format: Format,
    options: &'a ReportOptions,
}

impl Delivery<'_> {
    /// Checks that the options go together.
    pub fn new(options: &ReportOptions) -> Result<Delivery<'_>> {
        let implied =
            if options.open { Some(Format::Html) } else { options.output.as_deref().and_then(format_by_name) };
        let format = options.format.or(implied).unwrap_or(Format::Text);
        ensure!(!options.open || format == Format::Html, "--open shows an HTML page; leave out --format");
        let to_terminal = options.output.is_none() && io::stdout().is_terminal();
        ensure!(!(format == Format::Pprof && to_terminal), "a pprof profile is binary; name a file for it with -o");
        if let Some(path) = &options.output {
            ensure!(!output::is_recording(path), "won't write the report over the recording {}", path.display());
        }
        Ok(Delivery { format, options })
    }

    /// A page that is opened and was given no name is named after `recording`, with `suffix`.
    pub fn send(&self, report: &[u8], recording: &Path, suffix: &str) -> Result<()> {
        let path = match &self.options.output {
            Some(path) => {
                let written = overwrite(path, |file| self.write(file, report));
                written.with_context(|| format!("can't write the report {}", path.display()))?;
                path.clone()
            }
            None if self.options.open => keep_page(report, recording, suffix)?,
            None => return self.write(io::stdout(), report).context("can't write the report"),
        };
        if self.options.open {
            let advice =
                if browse(&path) { "" } else { " No browser could be started: open it yourself, or set BROWSER." };
            let _ = writeln!(io::stderr(), "Wrote {}.{advice}", printable(&path.to_string_lossy()));
        }
        Ok(())
    }

    /// Only text has colours to drop. The same filter would damage a binary format.
    fn write<S>(&self, mut stream: S, report: &[u8]) -> io::Result<()>
    where
        S: anstream::stream::RawStream + anstream::stream::AsLockedWrite,
    {
        if self.format == Format::Text {
            return output::show(stream, report);
        }
        match stream.write_all(report).and_then(|()| stream.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}

/// Writes the page beside the recording, where it is easy to find and to send. If that place is taken by another kind
/// of file, or can't be written, it goes to the temporary folder.
fn keep_page(page: &[u8], recording: &Path, suffix: &str) -> Result<PathBuf> {
    let mut beside = recording.as_os_str().to_owned();
    beside.push(suffix);
    let beside = PathBuf::from(beside);
    if recording.is_file() && is_free_or_a_page(&beside) && overwrite(&beside, |file| file.write_all(page)).is_ok() {
        return Ok(beside);
    }
    let elsewhere = || {
        let mut file = tempfile::Builder::new().prefix("leakline-").suffix(".html").tempfile()?;
        file.as_file_mut().write_all(page)?;
        io::Result::Ok(file.keep()?.1)
    };
    elsewhere().context("can't write the page beside the recording or in the temporary folder; name a file with -o")
}

fn is_free_or_a_page(path: &Path) -> bool {
    let mut start = Vec::new();
    path.symlink_metadata().ok().is_none_or(|found| {
        found.is_file()
            && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
            && leakline_report::is_html_report(&start)
    })
}

/// Tries the commands in `BROWSER`, which colons separate, and then the desktop's choice.
fn browse(page: &Path) -> bool {
    let Ok(page) = std::path::absolute(page) else { return false };
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    chosen.split(':').chain(["xdg-open"]).any(|line| {
        // A path with spaces is one word.
        let words: Vec<_> = if Path::new(line).is_file() { vec![line] } else { line.split_whitespace().collect() };
        let Some((program, arguments)) = words.split_first() else { return false };
        let mut command = Command::new(program);
        command.args(arguments.iter().filter(|&&word| word != "%s")).arg(&page);
        let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else {
            return false;
        };
        let started = Instant::now();
        while started.elapsed() < BROWSER_STARTS {
            match child.try_wait() {
                Ok(None) => std::thread::sleep(Duration::from_millis(20)),
                ended => return ended.is_ok_and(|status| status.is_some_and(|status| status.success())),
            }
        }
        true
    })
}
