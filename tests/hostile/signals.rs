//! A signal reaches the program once, whether it was sent to leakline or to the process group that the two share.

use crate::compare::build;
use crate::rig::{LEAKLINE, folder, leakline, text, until};
use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

/// Of the signals that wait, the one with the highest number is taken last. So once this one has come through, nothing
/// that was sent before is to come.
const FENCE: c_int = 64;

/// `signals.c` under a leakline that leads a session, as a rank of torchrun does. The session has a terminal.
struct Job {
    leakline: Child,
    lines: Lines<BufReader<ChildStdout>>,
    keyboard: File,
}

impl Job {
    fn start(arguments: &[&str]) -> Job {
        build("cc $FLAGS $HERE/signals.c -o signals");
        let (mut keyboard, mut terminal) = (0, 0);
        // SAFETY: on success the call gives two new descriptors.
        let [keyboard, terminal] = unsafe {
            let none = std::ptr::null_mut();
            assert_eq!(libc::openpty(&mut keyboard, &mut terminal, none, none.cast(), none.cast()), 0);
            [keyboard, terminal].map(|descriptor| File::from_raw_fd(descriptor))
        };
        let mut command = leakline();
        command.args(["run", "-o", "/dev/null"]).arg(folder().join("hostile/signals")).args(arguments);
        // SAFETY: both calls are safe after a fork.
        unsafe {
            command.pre_exec(move || {
                libc::setsid();
                libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        let mut leakline = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(leakline.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        Job { leakline, lines, keyboard }
    }

    fn pid(&self) -> i32 {
        self.leakline.id() as i32
    }

    /// leakline's children, the oldest first.
    fn children(&self) -> Vec<i32> {
        let listed = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid())).unwrap();
        listed.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    fn next_signal(&mut self) -> c_int {
        self.lines.next().unwrap().unwrap().parse().unwrap()
    }

    /// All signals that the program has not yet reported, once leakline has dealt with its own.
    fn further_signals(&mut self) -> Vec<c_int> {
        wait_for_status(self.pid(), "ShdPnd:\t0000000000000000");
        send(self.pid(), FENCE);
        std::iter::repeat_with(|| self.next_signal()).take_while(|&signal| signal != FENCE).collect()
    }

    /// What the program gets of a signal that reaches it directly. leakline is stopped until the program has taken
    /// it, since the kernel would merge it with a second one.
    fn signals_after(&mut self, cause: impl FnOnce(&mut Job)) -> Vec<c_int> {
        send(self.pid(), SIGSTOP);
        wait_for_status(self.pid(), "State:\tT");
        cause(self);
        let first = self.next_signal();
        send(self.pid(), SIGCONT);
        [vec![first], self.further_signals()].concat()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        send(self.pid(), SIGCONT);
        // This closes the program's input first, which ends it.
        self.leakline.wait().unwrap();
    }
}

fn send(pid: i32, signal: c_int) {
    // SAFETY: a plain system call, for processes that this test has started.
    unsafe { libc::kill(pid, signal) };
}

fn wait_for_status(pid: i32, part: &str) {
    until(|| fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), |status| status.contains(part));
}

fn assert_each_arrives_once(signals: &[c_int]) {
    let mut job = Job::start(&[]);
    for &signal in signals {
        assert_eq!(job.signals_after(|job| send(-job.pid(), signal)), [signal], "to the group");
        send(job.pid(), signal);
        assert_eq!(job.further_signals(), [signal], "to leakline");
    }
}

#[test]
fn a_signal_to_the_group_or_to_leakline_alone_arrives_once() {
    assert_each_arrives_once(&[SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM]);
}

#[test]
fn so_do_a_schedulers_warnings_and_real_time_signals() {
    assert_each_arrives_once(&[libc::SIGXCPU, libc::SIGPWR, libc::SIGRTMIN() + 1]);
}

#[test]
fn ctrl_c_arrives_once_and_hides_no_later_signal() {
    let mut job = Job::start(&[]);
    assert_eq!(job.signals_after(|job| job.keyboard.write_all(b"\x03").unwrap()), [SIGINT]);
    send(job.pid(), SIGINT);
    assert_eq!(job.further_signals(), [SIGINT]);
}

#[test]
fn a_program_that_has_left_the_group_still_gets_its_signals() {
    let mut job = Job::start(&["apart"]);
    send(-job.pid(), SIGTERM);
    assert_eq!(job.further_signals(), [SIGTERM]);
}

#[test]
fn a_signal_to_leaklines_children_hides_none_from_another_sender() {
    let mut job = Job::start(&[]);
    let children = job.children().into_iter().map(|pid| pid.to_string());
    assert!(Command::new("kill").args(children).status().unwrap().success());
    assert_eq!(job.next_signal(), SIGTERM);
    send(job.pid(), SIGTERM);
    assert_eq!(job.further_signals(), [SIGTERM]);
}

/// A signal that is sent by name must not look like one to the group.
#[test]
fn the_witness_does_not_go_by_leaklines_name_or_file() {
    let mut job = Job::start(&[]);
    assert!(job.further_signals().is_empty());
    for flags in [&[][..], &["-f"]] {
        let found = Command::new("pgrep").args(flags).args(["-s", &job.pid().to_string(), "^[^ ]*leakline"]).output();
        assert_eq!(text(&found.unwrap().stdout), format!("{}\n", job.pid()));
    }
    let witness = job.children()[1];
    assert_ne!(fs::read_link(format!("/proc/{witness}/exe")).unwrap(), fs::canonicalize(LEAKLINE).unwrap());
}

#[test]
fn signals_are_passed_on_without_the_witness() {
    let mut job = Job::start(&[]);
    send(job.children()[1], SIGKILL);
    send(job.pid(), SIGTERM);
    assert_eq!(job.further_signals(), [SIGTERM]);
}

#[test]
fn the_witness_ends_when_leakline_is_killed() {
    let job = Job::start(&[]);
    let status = format!("/proc/{}/status", job.children()[1]);
    send(job.pid(), SIGKILL);
    until(|| fs::read_to_string(&status).unwrap_or_default(), |now| now.is_empty() || now.contains("State:\tZ"));
}
