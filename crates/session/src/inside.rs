//! A program that asks to be watched, as `leakline.watch()` does in Python. It starts leakline, and loads the
//! agent itself.
//!
//! leakline prints two lines: the path of the agent, and the address to call its entry with. It prints `ready` once all
//! hooks are in. The watching ends with a line of [`Notes`] on its standard input, or when that input ends. The line is
//! needed because a process that the program has forked keeps the pipe open.

use crate::agent::Agent;
use crate::attach::{Process, exit_of};
use crate::entrance::Entrance;
use crate::notes::Notes;
use crate::subject::{Running, Subject};
use anyhow::Result;
use leakline_platform::control::has_ancestor;
use leakline_platform::shared_memory::SharedMemory;
use leakline_platform::threads;
use leakline_recording::{Exit, Piece, Recording, Run};
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

/// The process that has started leakline in order to be watched.
pub struct Inside {
    process: Process,
    /// What it has said at the end.
    notes: Arc<OnceLock<Notes>>,
}

impl Inside {
    /// Nothing is read or printed yet.
    pub fn new(process: Process) -> Inside {
        Inside { process, notes: Arc::default() }
    }
}

impl Subject for Inside {
    fn facts(&self) -> Run {
        Run { piece: Some(Piece::Block), ..self.process.facts() }
    }

    fn name(&self) -> String {
        self.process.name()
    }

    fn begin(&self, agent: Agent, memory: &SharedMemory) -> Result<Box<dyn Running>> {
        let (pid, notes) = (self.process.pid, Arc::clone(&self.notes));
        let mut entrance = Entrance::own(agent, memory)?;
        entrance.serve(move |other| other == pid || has_ancestor(other, pid))?;
        writeln!(io::stdout(), "{}\n{}", entrance.agent.display(), entrance.address(memory))?;
        threads::spawn(move || {
            let line = io::stdin().lines().next().and_then(Result::ok);
            let _ = notes.set(Notes::parse(&line.unwrap_or_default()));
        })?;
        Ok(Box::new(Parent { pid, notes: Arc::clone(&self.notes), _entrance: entrance }))
    }

    fn annotate(&self, recording: &mut Recording) {
        if let Some(notes) = self.notes.get() {
            notes.apply(recording);
        }
    }
}

struct Parent {
    pid: u32,
    notes: Arc<OnceLock<Notes>>,
    _entrance: Entrance,
}

impl Running for Parent {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn exit(&mut self) -> Result<Exit> {
        Ok(exit_of(self.pid))
    }

    fn note_ready(&mut self) {
        // A program that has stopped listening has closed the other pipe too.
        let _ = writeln!(io::stdout(), "ready");
    }

    fn is_let_go(&self) -> bool {
        self.notes.get().is_some()
    }

    fn release(&mut self) -> Vec<String> {
        Vec::new()
    }
}
