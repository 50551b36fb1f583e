//! A program that leakline starts itself. One that no agent can enter is refused before it runs.

use crate::agent::Agent;
use crate::entrance::Entrance;
use crate::facts;
use crate::subject::{Running, Subject};
use anyhow::{Result, bail};
use leakline_collector::Launch;
use leakline_platform::program::{
    Invocation, Obstacle, Started, Termination, become_program, is_executable, locate, obstacle,
};
use leakline_platform::shared_memory::SharedMemory;
use leakline_recording::{Exit, Run};
use leakline_wire::attach::DORMANT;
use leakline_wire::session::VARIABLE;
use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// A recording is named after a script with one of these extensions, and not after its interpreter.
const SCRIPT_EXTENSIONS: [&str; 2] = ["py", "sh"];

/// A command line, and the file that it runs.
pub struct Program {
    path: PathBuf,
    /// It is never empty.
    command: Vec<OsString>,
}

/// The program could not be started.
#[derive(Debug, thiserror::Error)]
#[error("can't run {name}: {why}")]
pub struct NotStarted {
    name: String,
    why: String,
    /// The program, or its interpreter, is not there. Otherwise it is there and can't be run.
    pub is_missing: bool,
}

impl Program {
    /// Looks the first word of a command up as a shell would, and checks that the program can be watched.
    pub fn find(command: &[OsString]) -> Result<Program> {
        let Some(first_word) = command.first() else { bail!("there is no program to run") };
        let name = first_word.to_string_lossy().into_owned();
        let Some(path) = locate(first_word, Path::new(""), std::env::var_os("PATH")) else {
            let mut why = String::from("it is not on the PATH");
            if Path::new(first_word).is_file() {
                why += &format!("; for the one in this folder, type ./{name}");
            }
            bail!(NotStarted { name, why, is_missing: true });
        };
        // A file that can't be run at all gets the system's own error, once it is tried.
        if is_executable(&path)
            && let Some(Obstacle { what, advice }) = obstacle(&path)
        {
            bail!("can't watch {name}: it is {what}, so the agent can't be loaded into it; {advice}");
        }
        Ok(Program { path, command: command.to_vec() })
    }

    /// Runs it in leakline's place, with an agent that does nothing until somebody attaches. Returns only if that fails.
    pub fn become_dormant(&self, agent: Agent) -> Result<Infallible> {
        let error = become_program(&self.invocation(&agent.install()?, DORMANT));
        Err(self.not_started(&error).into())
    }

    fn invocation<'a>(&'a self, agent: &'a Path, address: &'a str) -> Invocation<'a> {
        Invocation { path: &self.path, command: &self.command, library: agent, variable: (VARIABLE, address) }
    }

    fn not_started(&self, error: &io::Error) -> NotStarted {
        let why = match error.kind() {
            ErrorKind::NotFound if self.path.exists() => error.to_string(),
            ErrorKind::NotFound => "there is no such file".into(),
            _ if self.path.is_dir() => "it is a folder".into(),
            ErrorKind::PermissionDenied => "it is not executable (permission denied)".into(),
            _ => error.to_string(),
        };
        let name = self.command[0].to_string_lossy().into_owned();
        NotStarted { name, why, is_missing: error.kind() == ErrorKind::NotFound }
    }
}

impl Subject for Program {
    fn facts(&self) -> Run {
        let command = self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        facts::of(command, |name| std::env::var(name).ok())
    }

    fn name(&self) -> String {
        name_for(&self.command)
    }

    fn begin(&self, agent: Agent, memory: &SharedMemory) -> Result<Box<dyn Running>> {
        let mut entrance = Entrance::own(agent, memory)?;
        let address = entrance.address(memory);
        let started = Started::start(&self.invocation(&entrance.agent, &address));
        let started = started.map_err(|error| self.not_started(&error))?;
        // Without this thread, only a child in a namespace of its own goes unwatched, and the report says so.
        let _ = entrance.serve(is_programs);
        Ok(Box::new(Child { started, _entrance: entrance }))
    }
}

/// What to call the recording of a command: its program's name, or the script's if the program only runs one.
pub fn name_for(command: &[impl AsRef<Path>]) -> String {
    let words = || command.iter().map(AsRef::as_ref);
    let script = words().take(2).find(|word| is_script(word));
    let name = script.and_then(Path::file_stem).or_else(|| {
        let program = words().next()?;
        if program.extension().is_some_and(|end| end.eq_ignore_ascii_case("exe")) {
            program.file_stem()
        } else {
            program.file_name()
        }
    });
    name.map_or("run".into(), |name| name.to_string_lossy().into_owned())
}

fn is_programs(pid: u32) -> bool {
    leakline_platform::control::is_ours(pid, VARIABLE)
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
}

struct Child {
    started: Started,
    _entrance: Entrance,
}

impl Running for Child {
    fn pid(&self) -> u32 {
        self.started.pid()
    }

    fn has_process(&self, pid: u32) -> bool {
        is_programs(pid)
    }

    fn exit(&mut self) -> Result<Exit> {
        Ok(match self.started.termination()? {
            Some(Termination::Status(status)) => Exit::Status(status),
            Some(Termination::Signal(signal)) => Exit::Signal(signal),
            None => Exit::Running,
        })
    }

    fn release(&mut self) -> Vec<String> {
        self.started.stop_relaying();
        Vec::new()
    }
}

/// Names a program that a watched process has run, with the reason, if the agent can't enter it.
pub fn unwatchable_child(Launch { name, folder, search_path, is_without_agent }: Launch) -> Option<String> {
    let path = locate(name.as_os_str(), &folder, search_path)?;
    // Python's `ctypes` runs `ldconfig` to look for a library, which is of no interest.
    if path.file_stem().is_some_and(|stem| stem == "ldconfig") {
        return None;
    }
    let what =
        obstacle(&path).map(|obstacle| obstacle.what).or(is_without_agent.then_some("sandboxed or another user's"))?;
    Some(format!("{}, which is {what}", name.display()))
}
