//! Views of a judgement. Each format has its own module, and none works anything out for itself.

#![forbid(unsafe_code)]

mod json;
mod text;
mod words;

pub use json::json;
pub use text::text;
pub use words::{bytes, printable};

use leakline_recording::{Frame, FrameId, Module, Recording};
use leakline_verdict::Judgement;

/// What a report is about.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    /// What was seen.
    pub recording: &'a Recording,
    /// What it means.
    pub judgement: &'a Judgement,
    /// The recording's file, as the user would type it. Empty if it was not kept.
    pub file: &'a str,
    /// Whether to show every finding and every frame.
    pub all: bool,
}

impl<'a> Report<'a> {
    fn frame(&self, id: FrameId) -> &'a Frame {
        &self.recording.frames[id as usize]
    }

    fn module(&self, frame: &Frame) -> Option<&'a Module> {
        frame.module.map(|module| &self.recording.modules[module as usize])
    }
}
