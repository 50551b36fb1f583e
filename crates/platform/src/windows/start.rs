//! Starts a program with a library loaded before its own.

use super::handles::{Handle, check, wide};
use super::own::Interruption;
use super::{command_line, control, executable};
use crate::program::{Invocation, Termination};
use leakline_preload::Refusal;
use std::io;
use std::ptr::null;
use windows_sys::Win32::Foundation::ERROR_BAD_EXE_FORMAT;
use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CreateProcessW, GetExitCodeProcess, GetStartupInfoW, PROCESS_INFORMATION, ResumeThread,
    STARTUPINFOW, TerminateProcess, WaitForSingleObject,
};

/// A program that leakline has started. It shares the console, so Ctrl-C reaches it directly. leakline lives to report.
pub struct Started {
    process: Handle,
    pid: u32,
}

/// It fails, since a process can't take another's place here, and none could be attached to.
pub fn become_program(_: &Invocation) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "nothing can be attached to on Windows, so leave out `--dormant`")
}

/// It fails, since no signals are passed on here.
pub fn serve_as_witness() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn explained(refusal: Refusal) -> io::Error {
    io::Error::other(match refusal {
        Refusal::OtherProcessor => format!("it is {}", executable::OTHER_PROCESSOR.what),
        Refusal::Managed => format!("it is {}", executable::MANAGED.what),
        Refusal::Failed => format!("the agent could not be put into it: {}", io::Error::last_os_error()),
    })
}

impl Started {
    /// Starts a program, with the handles and the window that leakline was given.
    pub fn start(&Invocation { path, command, library, variable: (name, value) }: &Invocation) -> io::Result<Started> {
        Interruption::catch()?;
        let (path, mut line) = (wide(std::path::absolute(path)?), command_line::of(command));
        let (mut given, mut made) = (STARTUPINFOW::default(), PROCESS_INFORMATION::default());
        // SAFETY: on Windows any thread may change the environment. Both texts end with a zero, the two structures
        // outlive the calls, and the handles are new. The process is suspended until the library has been sent.
        unsafe {
            std::env::set_var(name, value);
            GetStartupInfoW(&mut given);
            let (path, line, inherits) = (path.as_ptr(), line.as_mut_ptr(), 1);
            let outcome = check(CreateProcessW(
                path,
                line,
                null(),
                null(),
                inherits,
                CREATE_SUSPENDED,
                null(),
                null(),
                &given,
                &mut made,
            ));
            std::env::remove_var(name);
            outcome.map_err(|error| match error.raw_os_error().map(|code| code as u32) {
                Some(ERROR_BAD_EXE_FORMAT) => {
                    io::Error::other("it is no program; put its interpreter, such as `python`, in front")
                }
                _ => error,
            })?;
            let (process, thread) = (Handle::new(made.hProcess)?, Handle::new(made.hThread)?);
            let (library, note) = (library.as_os_str().as_encoded_bytes(), format!("{name}={value}"));
            if let Err(error) = leakline_preload::send(process.raw(), library, note.as_bytes()).map_err(explained) {
                TerminateProcess(process.raw(), 1);
                return Err(error);
            }
            control::take_into_job(&process);
            ResumeThread(thread.raw());
            Ok(Started { process, pid: made.dwProcessId })
        }
    }

    /// The id of its process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// How it ended, or nothing if it has not. This does not wait.
    pub fn termination(&mut self) -> io::Result<Option<Termination>> {
        let mut status = 0;
        // SAFETY: the handle is open, and the status outlives the call.
        unsafe {
            if WaitForSingleObject(self.process.raw(), 0) == WAIT_TIMEOUT {
                return Ok(None);
            }
            check(GetExitCodeProcess(self.process.raw(), &mut status))?;
        }
        Ok(Some(Termination::Status(status as i32)))
    }

    /// Nothing is passed on here. Ctrl-C is still ignored, since more of it may follow the one that ended the program.
    pub fn stop_relaying(&mut self) {}
}
