//! Follows the program into its threads and children, and keeps out of a driver's.

mod environment;
mod exec;
mod threads;

pub use environment::restore_environment;

use crate::hook::{Jump, before};
use crate::os::elf::next;
use crate::thread;

// A vfork child runs on its parent's memory. If it were the first to need the thread's state, that state would be
// filed under the child's ids. The real vfork must be jumped to, since it returns twice.
before!(vfork, before_vfork);
extern "C" fn before_vfork(unused: usize) -> Jump {
    drop(thread::Guard::take());
    Jump { to: next!(vfork), first_argument: unused }
}
