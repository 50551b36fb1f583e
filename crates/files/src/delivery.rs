//! Sends a finished report where the user asks: to standard output, to a file, or to a browser.

use crate::overwrite::overwrite;
use crate::recording::is_recording;
use crate::{browser, stream};
use anstream::stream::RawStream;
use anyhow::{Context, Result, ensure};
use leakline_report::{Format, printable};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

/// This much of a file is enough to tell whether it is one of leakline's pages.
const PAGE_START_BYTES: u64 = 256;

/// Where a report goes, and in what format.
pub struct Delivery<'a> {
    /// The format to render the report in.
    pub format: Format,
    output: Option<&'a Path>,
    opens_browser: bool,
}

impl Delivery<'_> {
    /// Settles the format if none was chosen, and checks that the options go together.
    pub fn new(chosen: Option<Format>, output: Option<&Path>, opens_browser: bool) -> Result<Delivery<'_>> {
        let implied = if opens_browser { Some(Format::Html) } else { output.and_then(Format::by_name) };
        let format = chosen.or(implied).unwrap_or(Format::Text);
        ensure!(!opens_browser || format == Format::Html, "--open shows an HTML page; leave out --format");
        let to_terminal = output.is_none() && io::stdout().is_terminal();
        ensure!(!(format == Format::Pprof && to_terminal), "a pprof profile is binary; name a file for it with -o");
        if let Some(path) = output {
            ensure!(!is_recording(path), "won't write the report over the recording {}", path.display());
        }
        Ok(Delivery { format, output, opens_browser })
    }

    /// Sends a rendered report. A page that is opened and was given no name is named after `recording`, with `suffix`.
    pub fn send(&self, report: &[u8], recording: &Path, suffix: &str) -> Result<()> {
        let path = match self.output {
            Some(path) => {
                let written = overwrite(path, |file| self.write(file, report));
                written.with_context(|| format!("can't write the report {}", path.display()))?;
                path.to_owned()
            }
            None if self.opens_browser => keep_page(report, recording, suffix)?,
            None => return self.write(io::stdout(), report).context("can't write the report"),
        };
        if self.opens_browser {
            let has_opened = browser::open(&path);
            let advice =
                if has_opened { "" } else { " No browser could be started: open it yourself, or set BROWSER." };
            let _ = writeln!(io::stderr(), "Wrote {}.{advice}", printable(&path.to_string_lossy()));
        }
        Ok(())
    }

    /// Only text has colours to drop. The same filter would damage a binary format.
    fn write(&self, to: impl RawStream, report: &[u8]) -> io::Result<()> {
        if self.format == Format::Text { stream::show(to, report) } else { stream::write_unchanged(to, report) }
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
    keep_in_temporary_folder(page)
        .context("can't write the page beside the recording or in the temporary folder; name a file with -o")
}

fn keep_in_temporary_folder(page: &[u8]) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("leakline-").suffix(".html").tempfile()?;
    file.as_file_mut().write_all(page)?;
    let (_, path) = file.keep()?;
    Ok(path)
}

/// Whether nothing has this name, or only an earlier page of leakline's.
fn is_free_or_a_page(path: &Path) -> bool {
    let Ok(found) = path.symlink_metadata() else { return true };
    let mut start = Vec::new();
    found.is_file()
        && File::open(path).and_then(|file| file.take(PAGE_START_BYTES).read_to_end(&mut start)).is_ok()
        && leakline_report::is_html_report(&start)
}
