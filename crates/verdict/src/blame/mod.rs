//! Whose code a stack is: the innermost frame that is not plumbing.
//!
//! Hardly any driver is known by name. What runs inside a device call, or on a thread that was started there, is the
//! driver's, unless it is a module that makes device calls itself: that is a callback.

mod plumbing;
mod retains;
mod shell;

pub use plumbing::{is_wrapper, plumbing};
pub use retains::unbalanced;

use crate::{Names, Owner, Role};
use leakline_recording::{Frame, FrameId, FrameKind, Module, Origin, Process, Recording, cells, file_name};

/// What a stack says about a site.
#[derive(Clone, Copy, Debug)]
pub struct Blame {
    /// The frame that names the owner.
    owner: Option<FrameId>,
    /// The index of the innermost frame that is neither plumbing nor the driver's. With none, the stack's length.
    pub own: usize,
    /// The driver made it.
    pub in_driver: bool,
    /// It happened while a module was being loaded, or the process was ending.
    pub at_start_or_end: bool,
    /// A notebook's kernel did it for itself: the stack has the kernel's frames, and no Python but plumbing.
    pub in_shell: bool,
}

/// What the names of a recording's frames and modules say, whichever process they are in. Names are read only here,
/// since a frame can be in thousands of stacks.
pub struct Marks<'a> {
    pub names: &'a Names,
    /// By frame.
    plumbing: &'a [bool],
    at_start_or_end: Vec<bool>,
    in_api_runtime: Vec<bool>,
    in_shell: Vec<bool>,
    /// By module: it is Python code, and if so, whether it is the user's.
    is_users_python: Vec<Option<bool>>,
    is_wrapper: Vec<bool>,
}

impl<'a> Marks<'a> {
    pub fn new(recording: &Recording, names: &'a Names, plumbing: &'a [bool]) -> Marks<'a> {
        let module_names: Vec<&str> = recording.modules.iter().map(Module::name).collect();
        let module_name = |frame: &Frame| frame.module.map_or("", |module| module_names[module as usize]);
        let marks_start_or_end = |frame: &Frame| {
            let (module, function) = (module_name(frame), frame.function.as_deref().unwrap_or_default());
            names.start_and_end_modules.has(module)
                || names.start_and_end_functions.has(function)
                || function == "exit" && names.c_libraries.has(module)
        };
        let in_api_runtime = |frame: &Frame| {
            frame.kind != FrameKind::Python
                && frame.file.is_none()
                && frame.function.as_deref().is_some_and(|name| plumbing::is_api_runtime(names, name))
                || names.apis.iter().any(|api| api.runtime_modules.has(module_name(frame)))
        };
        let mut is_users_python = vec![None; recording.modules.len()];
        let python_frames = recording.frames.iter().filter(|frame| frame.kind == FrameKind::Python);
        for module in python_frames.filter_map(|frame| frame.module) {
            is_users_python[module as usize] = Some(recording.modules[module as usize].origin == Origin::Other);
        }
        Marks {
            names,
            plumbing,
            at_start_or_end: recording.frames.iter().map(marks_start_or_end).collect(),
            in_api_runtime: recording.frames.iter().map(in_api_runtime).collect(),
            in_shell: shell::frames(recording, names),
            is_users_python,
            is_wrapper: recording.modules.iter().map(|module| is_wrapper(names, module)).collect(),
        }
    }
}

/// Reads the stacks of one process.
pub struct Stacks<'a> {
    recording: &'a Recording,
    marks: &'a Marks<'a>,
    /// The program's file: its script, if it has one.
    executable: &'a str,
    /// By module: it is the program.
    is_program: Vec<bool>,
    /// By module: it makes device calls, or is the program.
    is_caller: Vec<bool>,
    /// By module: device calls lead into it.
    is_driver: Vec<bool>,
    has_python_frames: bool,
}

impl<'a> Stacks<'a> {
    pub fn new(recording: &'a Recording, marks: &'a Marks<'a>, process: &'a Process) -> Stacks<'a> {
        let modules = recording.modules.iter().zip(&marks.is_users_python);
        let is_program: Vec<bool> =
            modules.map(|(module, is_users)| is_users.unwrap_or(module.path == process.executable)).collect();
        let is_script = |id: &FrameId| {
            let frame = &recording.frames[*id as usize];
            frame.kind == FrameKind::Python
                && !marks.plumbing[*id as usize]
                && frame.module.is_some_and(|module| is_program[module as usize])
        };
        let script = process
            .python
            .as_ref()
            .and_then(|_| process.sites.iter().find_map(|site| site.stack.iter().copied().rfind(is_script)));
        let script = script.and_then(|id| recording.frames[id as usize].file.as_deref());
        let named = || process.python.as_ref().and(recording.run.command.iter().find(|word| word.ends_with(".py")));
        let script = script.or(named().map(String::as_str));
        let mut stacks = Stacks {
            recording,
            marks,
            executable: script.unwrap_or(&process.executable),
            is_caller: is_program.clone(),
            is_driver: vec![false; is_program.len()],
            is_program,
            has_python_frames: process.python.as_ref().is_some_and(|python| python.frames),
        };
        for site in process.sites.iter().filter(|site| !site.on_driver_thread) {
            let Some(call) = site.stack.iter().rposition(|&id| stacks.is_api(id)) else { continue };
            for &id in &site.stack[call..] {
                stacks.code_module(id).into_iter().for_each(|module| stacks.is_caller[module] = true);
            }
            let entered = site.stack[..call].iter().rev().find_map(|&id| stacks.code_module(id));
            entered.into_iter().for_each(|module| stacks.is_driver[module] = true);
        }
        for (is_caller, module) in stacks.is_caller.iter_mut().zip(&recording.modules) {
            *is_caller &= !marks.names.layered_drivers.has(module.name());
        }
        stacks.is_driver.iter_mut().zip(&stacks.is_caller).for_each(|(driver, caller)| *driver &= !caller);
        stacks
    }

    pub fn frame(&self, id: FrameId) -> &'a Frame {
        &self.recording.frames[id as usize]
    }

    /// The names of a stack's functions, the innermost first. Frames without a name are left out.
    pub fn functions(&self, stack: &[FrameId]) -> impl DoubleEndedIterator<Item = &'a str> {
        stack.iter().filter_map(|&id| self.frame(id).function.as_deref())
    }

    pub fn module(&self, id: FrameId) -> Option<&'a Module> {
        self.frame(id).module.map(|module| &self.recording.modules[module as usize])
    }

    /// What a frame's owner is called: its package if it is Python code or an extension, and otherwise its file.
    pub fn owner_name(&self, id: FrameId) -> Option<&'a str> {
        let module = self.module(id)?;
        // The file of a cell whose number is not known has only a hash for a name.
        if !cells::is_numbered(&module.path) && cells::title(&module.path).is_some() {
            return Some(cells::NOTEBOOK);
        }
        let by_package = self.frame(id).kind == FrameKind::Python || module.is_extension();
        Some(module.package.as_deref().filter(|_| by_package).unwrap_or(module.name()))
    }

    pub fn is_api(&self, id: FrameId) -> bool {
        self.frame(id).kind == FrameKind::Api
    }

    pub fn is_python(&self, id: FrameId) -> bool {
        self.frame(id).kind == FrameKind::Python
    }

    pub fn is_plumbing(&self, id: FrameId) -> bool {
        self.marks.plumbing[id as usize]
    }

    fn code_module(&self, id: FrameId) -> Option<usize> {
        self.frame(id).module.filter(|_| !self.is_plumbing(id)).map(|module| module as usize)
    }

    /// Whether a frame is the user's own code.
    pub fn is_program(&self, id: FrameId) -> bool {
        self.code_module(id).is_some_and(|module| self.is_program[module])
    }

    /// Whether a frame lies in the program's file, as a runtime that is linked into it does too.
    pub fn is_in_program(&self, id: FrameId) -> bool {
        self.frame(id).module.is_some_and(|module| self.is_program[module as usize])
    }

    /// How many of a stack's innermost frames are a callback's, if a driver called them.
    pub fn callback_depth(&self, own_stack: &[FrameId]) -> Option<usize> {
        let is_drivers = |&id: &FrameId| self.code_module(id).is_some_and(|module| self.is_driver[module]);
        own_stack.iter().position(is_drivers).filter(|&depth| depth > 0)
    }

    pub fn blame(&self, stack: &[FrameId], on_driver_thread: bool) -> Blame {
        let is = |set: &[bool], id: FrameId| self.code_module(id).is_some_and(|module| set[module]);
        // Where the driver's frames end. Some of its functions are not hooked, and are known by their module.
        let inside = match stack.iter().position(|&id| self.is_api(id)) {
            Some(call) => call,
            None if on_driver_thread => stack.len(),
            // What an API's runtime keeps for an object is no more the caller's than what the driver does.
            None => stack
                .iter()
                .rposition(|&id| is(&self.is_driver, id) || self.marks.in_api_runtime[id as usize])
                .map_or(0, |last| last + 1),
        };
        let in_driver = inside > 0 && !stack[..inside].iter().any(|&id| is(&self.is_caller, id));
        let from = if in_driver { inside } else { 0 };
        let own = stack[from..].iter().position(|&id| !self.is_plumbing(id)).map_or(stack.len(), |at| from + at);
        let driver = stack[..from].iter().rev().find(|&&id| !self.is_plumbing(id));
        // With nothing but plumbing in a stack, the interpreter is still never the owner.
        let is_python = |id: FrameId| {
            self.module(id).is_some_and(|module| matches!(module.origin, Origin::Interpreter | Origin::Standard))
        };
        let is_wrapper = |&&id: &&FrameId| self.frame(id).module.is_some_and(|at| self.marks.is_wrapper[at as usize]);
        let has_python = || stack.iter().any(|&id| is_python(id));
        let native = || stack.iter().find(|&&id| self.frame(id).module.is_some()).filter(|_| !has_python());
        let shells = || stack.iter().find(|&&id| self.marks.in_shell[id as usize]);
        let any = || stack.iter().find(is_wrapper).or_else(shells).or_else(native);
        let owner = if in_driver { driver.or_else(any) } else { stack.get(own).or_else(any) }.copied();
        // The interpreter runs without Python frames only before and after the script.
        let has = |wanted: &dyn Fn(FrameId) -> bool| stack.iter().any(|&id| wanted(id));
        let outside_script = self.has_python_frames
            && own == stack.len()
            && has(&is_python)
            && !has(&|id| self.frame(id).kind == FrameKind::Python);
        Blame {
            owner,
            own,
            in_driver,
            at_start_or_end: outside_script || has(&|id| self.marks.at_start_or_end[id as usize]),
            in_shell: has(&|id| self.marks.in_shell[id as usize])
                && !has(&|id| self.is_python(id) && !self.is_plumbing(id)),
        }
    }

    pub fn owner(&self, blame: &Blame) -> Owner {
        let module = blame.owner.and_then(|id| self.frame(id).module).map(|module| module as usize);
        let role = match module {
            _ if blame.in_driver => Role::Driver,
            Some(module) if !self.is_program[module] => Role::Library,
            _ => Role::Program,
        };
        let name = blame.owner.and_then(|id| self.owner_name(id)).unwrap_or(file_name(self.executable));
        Owner { module: name.to_owned(), role }
    }

    /// The owner that this frame would be.
    pub fn owner_at(&self, id: FrameId) -> Owner {
        self.owner(&Blame { owner: Some(id), own: 0, in_driver: false, at_start_or_end: false, in_shell: false })
    }

    /// The owner of a call that the program made.
    pub fn owner_of(&self, stack: &[FrameId]) -> Owner {
        self.owner(&self.blame(stack, false))
    }
}
