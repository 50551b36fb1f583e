//! Where the results of a run go, while it lasts and at its end.

use crate::destination::Destination;
use leakline_gate::Gate;
use leakline_report::Report;

/// A function that is given the report of each of the observer's updates.
pub type Listener = Box<dyn FnMut(Report) + Send>;

/// The observer has these while the run lasts, and gives them back for the conclusion.
#[derive(Default)]
pub struct Outputs {
    /// It excuses findings before anything is written or shown.
    pub gate: Gate,
    /// Without one, no recording is kept.
    pub destination: Option<Destination>,
    pub listeners: Vec<Listener>,
    /// Each gets a thread, once the program has started.
    pub servers: Vec<Box<dyn FnOnce() + Send>>,
}
