//! Calls that give storage to buffers and renderbuffers.

use super::calls::number;
use super::current::{self, Context};
use super::driver::Subject;
use super::formats::{Block, Image};
use super::live;
use super::objects::{Found, Which, find};
use super::older;
use crate::intercept::Call;
use leakline_wire::Resource::{self, *};
use leakline_wire::{Event, WHOLE};

/// Makes a call that gives storage, and finds the object that it was for. A name that has been generated and never bound
/// has no object yet. The driver refuses it, and would refuse questions about it.
pub fn give_storage(call: &Call, kind: Resource, which: Which) -> Option<(Context, Found)> {
    call.forward();
    let context = older::context()?;
    let found = find(call, &context, kind, which)?;
    match found.subject {
        Subject::Named(name) if context.driver.exists(kind, name) == Some(false) => None,
        _ => Some((context, found)),
    }
}

/// `glBufferData`, `glBufferStorage` and their like, whose second argument is the size.
pub fn buffer_storage(call: &mut Call, which: Which) {
    let Some((context, buffer)) = give_storage(call, GlBuffer, which) else { return };
    let Ok(wanted) = u64::try_from(call.arguments[1] as isize) else { return };
    // Programs that stream give a buffer the same size again for every draw.
    if wanted == buffer.object.bytes {
        return;
    }
    let bytes = context.driver.bytes_of_buffer(buffer.subject).unwrap_or(wanted);
    if bytes != wanted {
        current::note_refused(wanted);
    }
    // After a failure the buffer has what it had, or nothing.
    live::change(buffer.handle, |object| object.bytes = bytes);
    call.send(Event::Storage { handle: buffer.handle, part: WHOLE, bytes });
}

/// `index` is that of the format, which the width and the height follow. Any count of samples comes just before it.
pub fn renderbuffer_storage(call: &mut Call, which: Which, index: usize) {
    let Some((context, renderbuffer)) = give_storage(call, GlRenderbuffer, which) else { return };
    let [format, width, height] = [index, index + 1, index + 2].map(|index| number(call, index));
    let samples = if index > which.next_argument() { number(call, index - 1) } else { 1 };
    let bytes = Image { sides: [width, height, 1], samples, block: Block::of(format) }.bytes();
    if context.driver.sides_of_renderbuffer(renderbuffer.subject).is_none_or(|sides| sides == [width, height]) {
        call.send(Event::Storage { handle: renderbuffer.handle, part: WHOLE, bytes });
    } else {
        current::note_refused(bytes);
    }
}
