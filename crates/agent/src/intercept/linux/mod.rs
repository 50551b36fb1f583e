//! On Linux the loader binds calls to the agent's exported names. [`dlsym`] hands out stubs, and so does [`deep`] to a
//! plugin that the loader binds past the agent. In an agent that was loaded into a running program, [`late`] does the
//! loader's part.

pub mod deep;
mod dlsym;
pub mod late;
mod namesakes;
pub mod resolve;
