//! Starts programs without leakline, and attaches to them.

use crate::rig::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use tempfile::TempDir;

/// The scenes of a C program wait before this pass, unless a test says otherwise.
pub const GATE: u64 = 20;

/// A program that is running, and that is killed if the test fails.
pub struct Program {
    child: Child,
    stdout: BufReader<ChildStdout>,
    /// The process to attach to.
    pub pid: u32,
}

/// A leakline that has attached.
pub struct Watcher {
    child: Child,
    pub said: String,
    pub scratch: TempDir,
}

pub fn build_older() {
    build(
        "cc $FLAGS $SRC/older.c -o older -ldl; cc $FLAGS -shared -fPIC $SRC/older_plugin.c -o older_plugin.so
        cc $FLAGS -rdynamic $SRC/busy.c -o busy -ldl",
    );
}

/// A command line that runs among the test programs. `leakline` stands for the binary.
pub fn command(words: &str) -> Command {
    let mut words = words.split_whitespace().map(|word| if word == "leakline" { LEAKLINE } else { word });
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder()).envs([LAVAPIPE]).env("GATE", GATE.to_string());
    command.env("OCL_ICD_VENDORS", "pocl.icd").env("XDG_CACHE_HOME", folder().join("cache"));
    command
}

impl Program {
    /// Returns once it has printed its first line, with that line.
    pub fn start_and_read(command: &mut Command) -> (Program, String) {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        let mut program = Program { stdout: BufReader::new(child.stdout.take().unwrap()), pid: child.id(), child };
        let line = program.read_line();
        (program, line)
    }

    /// Returns once it waits to be attached to.
    pub fn start(command: &mut Command) -> Program {
        let (program, line) = Program::start_and_read(command);
        assert_eq!(line, "waiting\n");
        program
    }

    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    /// Lets it do its passes, and returns when it waits again.
    pub fn work(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        assert_eq!(self.read_line(), "waiting\n");
    }

    /// Attaches, lets it do its passes, and returns the report.
    pub fn watch_work(&mut self, flags: &str) -> Run {
        let watcher = attach(self.pid, flags);
        self.work();
        watcher.interrupt()
    }

    /// Ends its input, checks that it succeeds, and returns the rest of its output.
    pub fn finish(mut self) -> String {
        drop(self.child.stdin.take());
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        assert!(self.child.wait().unwrap().success(), "{rest}");
        rest
    }

    /// Takes its only child for the process to attach to, as for a program under `unshare`.
    pub fn in_child(mut self) -> Program {
        let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid)).unwrap();
        self.pid = children.trim().parse().unwrap();
        self
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            signal(-(self.child.id() as i32), libc::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}

fn signal(id: i32, signal: i32) {
    // SAFETY: it only sends a signal, to a child that has not been waited for or to that child's group.
    unsafe { libc::kill(id, signal) };
}

pub fn attach(pid: u32, flags: &str) -> Watcher {
    attach_with(leakline(), pid, flags)
}

/// Returns at once, with the folder that leakline runs in.
pub fn begin_to_attach(pid: u32) -> (Child, TempDir) {
    let (mut leakline, scratch) = (leakline(), TempDir::new().unwrap());
    leakline.args(["attach", &pid.to_string()]).current_dir(&scratch).stderr(Stdio::null());
    (leakline.spawn().unwrap(), scratch)
}

/// Returns once that leakline has said its first line, which is that it watches or why it can't.
pub fn attach_with(mut leakline: Command, pid: u32, flags: &str) -> Watcher {
    let scratch = TempDir::new().unwrap();
    std::fs::set_permissions(&scratch, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    leakline.args(["attach", &pid.to_string(), "-o"]).arg(scratch.path().join("run.leakline"));
    let mut child = leakline.args(flags.split_whitespace()).stderr(Stdio::piped()).spawn().unwrap();
    // It is read byte by byte, so that the rest stays in the pipe.
    let mut said = String::new();
    BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    Watcher { child, said, scratch }
}

impl Watcher {
    /// Presses Ctrl-C.
    pub fn interrupt(self) -> Run {
        assert!(self.said.contains("Ctrl-C gives the report"), "{}", self.said);
        signal(self.child.id() as i32, libc::SIGINT);
        self.report()
    }

    pub fn report(self) -> Run {
        Run::after(self.child.wait_with_output().unwrap(), self.scratch)
    }

    /// Checks that it has failed, and returns what it said.
    pub fn refusal(self) -> String {
        let Output { status, .. } = self.child.wait_with_output().unwrap();
        assert_eq!(status.code(), Some(125), "{}", self.said);
        self.said
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
