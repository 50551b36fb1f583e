//! `leakline top`, in tmux.

use crate::made::{Made, full_of_markup};
use crate::rig::{LEAKLINE, leakline, text, until};
use crate::waiting::serving;
use leakline_recording::{Exit, Resource};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

/// A tmux server of its own, with one pane.
struct Pane(TempDir);

impl Pane {
    /// When `top` has ended, the pane says with what status, and whether the terminal is as it was.
    fn top(variables: &str, file: &Path) -> Pane {
        let script = format!(
            "echo before; was=$(stty -g); {variables} sh -c 'echo $$ >pid; exec \"$0\" top \"$1\"' '{LEAKLINE}' '{}'
            status=$?; test \"$was\" = \"$(stty -g)\" && echo restored, status $status; cat",
            file.display()
        );
        let pane = Pane(TempDir::new().unwrap());
        pane.tmux(&["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", &script]);
        pane
    }

    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket")).args(words).current_dir(&self.0);
        text(&tmux.env_remove("NO_COLOR").output().expect("tmux is missing; scripts/test installs it").stdout)
    }

    #[track_caller]
    fn shows(&self, parts: &[&str]) -> String {
        until(|| self.tmux(&["capture-pane", "-p"]), |screen| parts.iter().all(|part| screen.contains(part)))
    }

    fn has_colour(&self) -> bool {
        self.tmux(&["capture-pane", "-pe"]).replace("\x1b[39m", "").contains("\x1b[3")
    }

    #[track_caller]
    fn assert_restored(&self, status: i32) {
        self.shows(&[&format!("before\nrestored, status {status}\n")]);
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn it_follows_a_run_from_before_its_start_to_its_end_in_any_size() {
    let place = TempDir::new().unwrap();
    let pane = Pane::top("", &place.path().join("live.leakline"));
    pane.shows(&["WAITING for"]);
    let _run = serving(place.path(), &[]);
    let parts =
        ["RUNNING", "LEAK    4 KiB of device memory", "/s, full in", "resident of", "in flight", "serving.c:7", "█"];
    let first = pane.shows(&parts);
    let passes = |screen: &str| screen.lines().find(|line| line.starts_with("LEAK")).map(str::to_owned);
    until(|| pane.shows(&parts), |screen| passes(screen) != passes(&first));
    assert!(pane.has_colour());

    // tmux cuts the old screen to the new size. What is waited for here shows only once `top` has drawn it again.
    pane.tmux(&["resize-window", "-x", "1", "-y", "1"]);
    until(|| pane.shows(&[]), |screen| screen == "R\n");
    for (width, height, parts) in [("24", "3", ["RUNNING", "LEAK"]), ("44", "14", ["full in", "leaks 1 cl_mem"])] {
        pane.tmux(&["resize-window", "-x", width, "-y", height]);
        pane.shows(&parts);
    }
    pane.tmux(&["resize-window", "-x", "100", "-y", "30"]);
    std::fs::write(place.path().join("stop"), "").unwrap();
    until(|| pane.shows(&["ENDED   with status 0", "LEAK", "█"]), |screen| !screen.contains("full in"));
    pane.tmux(&["send-keys", "q"]);
    pane.shows(&["restored, status 0"]);
}

#[test]
fn escapes_stay_text_and_no_color_is_honoured() {
    let saved = full_of_markup();
    let pane = Pane::top("NO_COLOR=1", &saved.path);
    pane.shows(&["ENDED", "LEAK", r"\u{1b}[2J\u{9b}"]);
    assert!(!pane.has_colour());
    pane.tmux(&["send-keys", "C-c"]);
    pane.assert_restored(0);
}

#[test]
fn an_old_file_is_stale_and_a_damaged_one_leaves_the_last_view() {
    let mut made = Made::new(50).with(Resource::Heap, "app:load app:main", 9000);
    made.recording.run.exit = Exit::Running;
    let saved = made.save();
    let file = std::fs::File::options().write(true).open(&saved.path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3 * 3600)).unwrap();
    let pane = Pane::top("", &saved.path);
    pane.shows(&["STALE   no update for 3 hours", "app leaks"]);
    std::fs::write(&saved.path, "something else").unwrap();
    pane.shows(&["not a leakline", "app leaks"]);

    let pid = std::fs::read_to_string(pane.0.path().join("pid")).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill {pid}")]).status().unwrap().success());
    pane.assert_restored(143);
    Pane::top("", &saved.path).shows(&["can't follow", "restored, status 125"]);
}

#[test]
fn without_a_terminal_it_prints_one_snapshot() {
    let saved = full_of_markup();
    let output = leakline().arg("top").arg(&saved.path).output().unwrap();
    let seen = text(&output.stdout);
    assert!(
        output.status.success() && seen.contains("\nENDED") && seen.contains("\nHost") && !seen.contains('\x1b'),
        "{seen}"
    );
    let output = leakline().args(["top", "absent.leakline"]).output().unwrap();
    assert!(output.status.code() == Some(125) && text(&output.stderr).contains("can't read absent.leakline"));
}
