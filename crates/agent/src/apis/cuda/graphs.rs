//! Who owns a graph. The program has to destroy those that it makes, but not the body of a conditional node, nor a
//! child that it has moved into its parent. A capture into a graph that exists makes none.

use super::calls::{Stream, StreamId, is_success, plain};
use super::objects::{Placement, record_new};
use crate::intercept::Call;
use crate::limits::locked::{Map, empty, lock};
use leakline_wire::{Event, Handle, Resource};
use std::sync::Mutex;

/// The graph that each stream is being captured into, if that existed before.
static TARGETS: Mutex<Map<StreamId, u64>> = Mutex::new(empty());

/// A capture into the graph at this place among the arguments.
pub fn begin_capture_into(call: &mut Call, stream: Stream, graph: usize) -> usize {
    let status = plain(call, &[]);
    if is_success(status) {
        lock(&TARGETS).insert(StreamId::of(stream.value(call)), call.arguments[graph] as u64);
    }
    status
}

pub fn end_capture(call: &mut Call, stream: Stream) -> usize {
    /// The capture was begun on another stream or thread, and goes on.
    const NOT_ENDED: [i32; 2] = [903, 908];
    let status = plain(call, &[]);
    if NOT_ENDED.contains(&(status as i32)) {
        return status;
    }
    let target = lock(&TARGETS).remove(&StreamId::of(stream.value(call)));
    // SAFETY: it is read only if the call has succeeded, and so has stored a graph unless the pointer is null.
    let graph = (is_success(status)).then(|| unsafe { call.arguments.read::<u64>(1) }).flatten();
    if let Some(graph) = graph.filter(|&graph| graph != 0 && Some(graph) != target) {
        record_new(call, Handle::new(Resource::CudaGraph, graph), Placement::OnCurrentDevice.into());
    }
    status
}

/// `cuGraphAddNode`, with the node's parameters at this place.
pub fn add_node(call: &mut Call, parameters: usize) -> usize {
    const CHILD_GRAPH: u32 = 4;
    const MOVED: u32 = 1;
    let status = call.forward();
    // SAFETY: the parameters are read only if the call has succeeded, and so has read them too. They start with the
    // node's type, and a child graph's go on with the graph and its ownership.
    let node = (is_success(status)).then(|| unsafe { call.arguments.read::<[u64; 4]>(parameters) }).flatten();
    if let Some([kind, _, child, ownership]) = node
        && (kind as u32, ownership as u32) == (CHILD_GRAPH, MOVED)
    {
        call.send(Event::Release { handle: Handle::new(Resource::CudaGraph, child) });
    }
    status
}
