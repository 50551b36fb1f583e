//! Shows a page in the user's browser.

use leakline_platform::machine::FILE_OPENER;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A browser that is still running after this long has started.
const TIME_TO_START: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Tries the commands in `BROWSER`, which colons separate, and then the desktop's choice. Returns whether one started.
pub fn open(page: &Path) -> bool {
    let Ok(page) = std::path::absolute(page) else { return false };
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    chosen.split(':').chain([FILE_OPENER]).any(|line| start(line, &page).is_some_and(has_started))
}

fn start(line: &str, page: &Path) -> Option<Child> {
    // A path with spaces is one word.
    let words = if Path::new(line).is_file() { vec![line] } else { line.split_whitespace().collect() };
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    // `%s` stands for the page, which always goes last.
    command.args(arguments.iter().filter(|&&word| word != "%s")).arg(page);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

/// Whether a browser keeps running, or exits with success as one does that hands the page to another.
fn has_started(mut browser: Child) -> bool {
    let started = Instant::now();
    while started.elapsed() < TIME_TO_START {
        match browser.try_wait() {
            Ok(None) => std::thread::sleep(POLL_INTERVAL),
            Ok(Some(status)) => return status.success(),
            Err(_) => return false,
        }
    }
    true
}
