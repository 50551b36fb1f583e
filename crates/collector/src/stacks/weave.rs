//! Weaves a Python stack into its native one.

use super::Stack;
use leakline_wire::frame::Code;
use leakline_wire::{Frame, PythonFrame};

/// Deeper stacks lose their outermost frames.
const MAX_NATIVE_FRAMES: usize = 512;
const MAX_PYTHON_FRAMES: usize = 256;

/// A frame before its symbols are resolved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    /// An encoded [`Frame`].
    Native(u64),
    Python(PythonFrame),
}

impl Stack {
    /// Its frames, innermost first. Those of each call of the evaluator lie just inside it.
    pub fn locations(&self) -> Vec<Location> {
        let native: Vec<u64> =
            self.native.frames().filter(|&word| Frame::decode(word) != Frame::Agent).take(MAX_NATIVE_FRAMES).collect();
        let python = self.python.frames().map(PythonFrame).filter(|&frame| frame != PythonFrame::NONE);
        let python: Vec<PythonFrame> = python.take(MAX_PYTHON_FRAMES).collect();
        let calls: Vec<&[PythonFrame]> = python.split_inclusive(|frame| frame.is_entry()).collect();

        let places = places_of_calls(&native, calls.len());
        let mut woven = Vec::with_capacity(native.len() + python.len());
        let mut done = 0;
        for (place, call) in places.into_iter().zip(calls) {
            woven.extend(native[done..place].iter().copied().map(Location::Native));
            woven.extend(call.iter().map(|frame| Location::Python(frame.with_entry(false))));
            done = place;
        }
        woven.extend(native[done..].iter().copied().map(Location::Native));
        woven
    }
}

/// For each of so many calls of the evaluator, innermost first, the index of the native frame that its Python frames go
/// in front of. Calls and the evaluator's frames are paired from the outside in.
fn places_of_calls(native: &[u64], calls: usize) -> Vec<usize> {
    let is = |wanted: Code, word: u64| matches!(Frame::decode(word), Frame::Native { code, .. } if code == wanted);
    let mut places: Vec<usize> = (0..native.len()).filter(|&index| is(Code::Evaluator, native[index])).collect();
    // Some calls may have no frame: the compiler may have moved a part of the evaluator elsewhere, and the native stack
    // may be cut short.
    let outermost_of_interpreter = || native.iter().rposition(|&word| is(Code::Interpreter, word));
    let fallback = places.first().copied().or_else(outermost_of_interpreter).unwrap_or(native.len());
    places.drain(..places.len().saturating_sub(calls));
    places.splice(..0, vec![fallback; calls - places.len()]);
    places
}
