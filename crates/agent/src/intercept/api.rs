//! What the agent needs to know of a device API.

use super::call::Function;
use super::older::Pointers;
use super::survey::{Show, Survey};
use super::table::Table;
use crate::limits::budget;
use crate::os::Module;
use crate::record::shield;
use crate::thread::Agent;
use leakline_wire::{Api, Resource};
use std::ffi::CStr;

/// Gets the address of a real function. Returns what to hand out in its place, or nothing to leave it alone.
pub type Wrapper = fn(usize) -> Option<usize>;

/// `function_table!` implements this.
pub trait HasTable {
    fn table(&self) -> &'static Table;
}

/// What a program may have from an API before the agent is loaded into it.
pub trait HasOlder {
    /// Adds the addresses, besides the exported ones, that the program may have been given for this API's functions.
    /// It runs on a thread of the agent's, and may call the drivers that are loaded.
    fn find_older_pointers(&self, _pointers: &mut Pointers) {}
}

/// A device API. Any of these functions may be called on any thread, in a program that does not use the API.
pub trait DeviceApi: HasTable + HasOlder + Sync {
    /// Which of the model's APIs it is.
    fn id(&self) -> Api;

    /// The result of an exported function that nothing else in the process defines. Only a weak reference gets this
    /// far, and without the agent it would have been null.
    fn result_without_library(&self, function: &Function) -> usize;

    /// Whether a module is a loader of this API. What a loader gets from `dlsym` during a device call is not hooked,
    /// since the calls that it passes on have been counted on their way in.
    fn is_loader(&self, _module: &Module) -> bool {
        false
    }

    /// Whether its calls are watched when they come from inside another device call or from a driver's thread. That is
    /// where a program's callbacks run.
    fn watches_drivers(&self) -> bool {
        true
    }

    /// Lists this machine's loaders, drivers and devices for `leakline doctor`.
    fn survey(&self, _survey: &Survey) {}

    /// How to wrap a function that is in no table, when a program asks one library for it with `dlsym`.
    fn wrapper_for(&self, _name: &CStr) -> Option<Wrapper> {
        None
    }

    /// How one of this API's kinds of object counts against `--device-budget`, if not as [`budget::Rule::usual`] says.
    fn budget_rule(&self, _resource: Resource) -> Option<budget::Rule> {
        None
    }

    /// Whether a function's handler has to run while the process is dormant, since what it does or learns can't be made
    /// up for later.
    fn is_needed_while_dormant(&self, _function: &Function) -> bool {
        false
    }

    /// The watching has ended, and objects will come and go unseen before it begins again. It may run inside `malloc`.
    fn forget_objects(&self) {}

    /// Python has started, or has been found running. This runs with the GIL, once for each session.
    fn python_has_started(&self) {}

    /// A thread has finished an import in Python. This may run inside `malloc`.
    fn python_has_imported(&self) {}
}

/// The list in `apis/mod.rs` implements this for the [`Agent`].
pub trait ApiList {
    const ALL: &'static [&'static dyn DeviceApi];
}

pub fn apis() -> impl Iterator<Item = &'static dyn DeviceApi> {
    <Agent as ApiList>::ALL.iter().copied()
}

/// The function of this name in any API.
pub fn function_named(name: &CStr) -> Option<&'static Function> {
    apis().find_map(|api| api.table().named(name.to_bytes()))
}

impl Function {
    /// The API in whose table it is.
    pub fn api(&self) -> Option<&'static dyn DeviceApi> {
        apis().find(|api| api.table().contains(self))
    }

    /// The function of this name in the same API.
    pub fn sibling(&self, name: &[u8]) -> Option<&'static Function> {
        self.api()?.table().named(name)
    }
}

/// Gives the doctor the rows of one API.
/// `api` is a number from [`Api`].
#[unsafe(no_mangle)]
extern "C" fn leakline_survey(api: u8, show: Show) {
    shield::own(|| apis().filter(|known| known.id() as u8 == api).for_each(|known| known.survey(&Survey(show))));
}
