//! Makes one judgement of the recordings of a job's ranks.
//!
//! A [`Merger`] takes them one at a time. It keeps each finding from the rank where it is worst, a few whole
//! recordings for the charts, and a few figures for every rank. The result is a recording and a judgement like any
//! other, with a `Job` and a `Spread` for each finding added.

mod doubts;
mod frames;
mod merge;
mod spread;

pub use merge::Merger;
pub use spread::{Outliers, outliers};
