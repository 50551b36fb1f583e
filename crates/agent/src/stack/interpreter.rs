//! What the agent needs from a language whose frames are not on the native stack. A higher layer implements it.

use super::Reach;
use crate::os::Module;
use crate::record::Channel;
use std::ops::Range;

/// A value of this type follows the interpreted frames of one thread. The functions without `self` are about the
/// process's interpreter, of which there may be none. All may run inside `malloc`.
pub trait Interpreter: Sized {
    fn new() -> Option<Self>;

    /// The value was another thread's, which has ended.
    fn move_to_this_thread(&mut self);

    /// The collector is a new one, which has been told nothing.
    fn move_to_new_session(&mut self);

    /// Finds out where this thread's code is. Returns whether it is known to be importing a module.
    fn update(&mut self, reach: Reach, channel: &mut Channel) -> bool;

    /// Finds the lines of the frames of the last update, which must be of this hook and no glance. Returns whether it is importing.
    fn name(&mut self, channel: &mut Channel) -> bool;

    /// The hash of the frames at the last update.
    fn hash(&self) -> u64;

    /// Brings the collector's copy up to the frames that have been named.
    fn tell(&mut self, channel: &mut Channel);

    /// Whether the thread was running interpreted code at the last update.
    fn is_active(&self) -> bool;

    /// Counts a block. Returns whether the thread runs no interpreted code, or has long been in one native call.
    fn is_long_in_native_code(&mut self) -> bool;

    /// Looks whether a module that has just turned up in a stack is the interpreter.
    fn notice(module: &Module, channel: &mut Channel);

    /// Where the function that runs interpreted frames lies in a module's file, if the interpreter is in that module.
    fn evaluator_in(module: &Module) -> Option<Range<u64>>;

    /// Whether a file of this name that has the interpreter in it has nothing else. A program that has the interpreter
    /// linked in is still the user's code.
    fn is_its_own_file(name: &[u8]) -> bool;

    /// Gives it a chance to do what it could not do earlier. It is called at each new stack, and now and then.
    fn poll(channel: &mut Channel);

    /// Tells the collector of the interpreter, if one has been met. A forked child has to say so again.
    fn announce(channel: &mut Channel);

    /// Whether the interpreter has started, and has not begun to end.
    fn is_running() -> bool;
}
