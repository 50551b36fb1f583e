//! The hook of `prctl`, which notes what the agent must not set itself.

use crate::arch::{Jump, before};
use crate::os::{self, next};

before!(prctl, before_option);
extern "C" fn before_option(option: usize) -> Jump {
    os::sharing::note_process_option(option as libc::c_int);
    Jump { to: next!(prctl), first_argument: option }
}
