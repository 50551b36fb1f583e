//! Reads a process's memory from outside, and records who points to what. It can't change the process, and it judges
//! nothing: a [`Request`] says which sites to [`search`] for, and [`Results`] writes the answers into a recording.
//!
//! In a Python process, a `walk` follows real references from the variables. For what that does not reach, and in any
//! other process, every word that points into a live block, or equals a live handle, is an edge of the `graph`. `paths`
//! goes through that from the `roots`, and `describe` names the path that most of a sample shares.
//!
//! Only names from the program's code come out: those of variables, attributes and types. A plainer search, of a
//! [`FrozenCopy`], counts the objects to which nothing points. What is assumed of the machine and of glibc is in `abi`.

mod abi;
mod allocators;
mod cached;
mod describe;
mod garbage;
mod graph;
mod leaks;
mod links;
mod lookup;
mod lost;
mod memory;
mod modules;
mod naming;
mod numbers;
mod older;
mod paths;
mod python;
mod request;
mod results;
mod roots;
mod search;
mod unreferenced;
mod walk;

pub use request::{Answer, Answers, Failure, Libraries, Reach, Request};
pub use results::Results;
pub use search::search;
pub use unreferenced::{Dropped, FrozenCopy};
