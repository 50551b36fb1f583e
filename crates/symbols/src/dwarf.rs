//! Makes frames of what debug info says of an address.

use addr2line::FrameIter;
use addr2line::gimli::Reader;
use leakline_model::{Frame, FrameKind};
use std::borrow::Cow;

/// The frames that DWARF has found, innermost first. `bare` has the module and the offset.
pub fn frames<R: Reader>(mut found: FrameIter<R>, bare: &Frame) -> Vec<Frame> {
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let location = frame.location.as_ref();
        frames.push(Frame {
            kind: FrameKind::Inlined,
            function: frame.function.and_then(|name| name.demangle().ok().map(Cow::into_owned)),
            file: location.and_then(|location| location.file.map(str::to_owned)),
            line: location.and_then(|location| location.line),
            column: location.and_then(|location| location.column),
            ..bare.clone()
        });
    }
    frames
}

/// Makes the last of some frames, or else the `bare` one, that of the function in which the others were inlined.
pub fn with_outermost(mut frames: Vec<Frame>, bare: Frame, symbol: impl FnOnce() -> Option<String>) -> Vec<Frame> {
    let outermost = frames.pop().unwrap_or(bare);
    let function = outermost.function.or_else(symbol);
    frames.push(Frame { kind: FrameKind::Native, function, ..outermost });
    frames
}
