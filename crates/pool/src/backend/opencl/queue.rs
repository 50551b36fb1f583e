//! Command queues, and the events that are their fences.

use super::Object;
use crate::backend::library::call;
use crate::backend::{Handle, Queue, Signal, signal_of};
use crate::{Error, Fence, Result};
use std::ptr::{null, null_mut};

const EVENT_EXECUTION_STATUS: u32 = 0x11d3;
const BLOCKING: u32 = 1;

pub(super) struct CommandQueue(pub Object);
pub(super) struct Event(pub Object);

impl Queue for CommandQueue {
    fn handle(&self) -> Handle {
        self.0.handle
    }

    fn fence(&self) -> Result<Fence> {
        let (api, mut handle) = (self.0.api, 0);
        // SAFETY: the queue is retained, and the new event's reference goes to an `Object`.
        unsafe {
            call!(api, clEnqueueMarkerWithWaitList(self.0.handle, 0, null(), &mut handle))?;
            let event = Event(Object { api, handle, release: api.clReleaseEvent });
            call!(api, clFlush(self.0.handle)).map(|()| Fence::new(event))
        }
    }

    fn wait_for(&self, fence: Fence) -> Result<()> {
        let event = &signal_of::<Event>(&fence)?.0;
        // SAFETY: both are retained, and the list has one event.
        unsafe { call!(self.0.api, clEnqueueBarrierWithWaitList(self.0.handle, 1, &event.handle, null_mut())) }
    }

    unsafe fn write(&self, view: Handle, data: &[u8]) -> Result<()> {
        let (queue, bytes, data) = (self.0.handle, data.len(), data.as_ptr());
        // SAFETY: the caller vouches for the view, and the call blocks until it is done with the data.
        unsafe {
            call!(self.0.api, clEnqueueWriteBuffer(queue, view, BLOCKING, 0, bytes, data, 0, null(), null_mut()))
        }?;
        // A blocking write may return as soon as the driver has its own copy.
        self.fence()?.wait()
    }

    unsafe fn read(&self, view: Handle, data: &mut [u8]) -> Result<()> {
        let (queue, bytes, data) = (self.0.handle, data.len(), data.as_mut_ptr());
        // SAFETY: as for `write`.
        unsafe { call!(self.0.api, clEnqueueReadBuffer(queue, view, BLOCKING, 0, bytes, data, 0, null(), null_mut())) }
    }
}

impl Signal for Event {
    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is retained, and the property has this type.
        match unsafe { info!(self.0.api, clGetEventInfo(self.0.handle, EVENT_EXECUTION_STATUS) as i32) }? {
            code @ ..0 => Err(Error::Driver { call: "an OpenCL command or user event", code }),
            status => Ok(status == 0),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is retained, and the list has one event.
        unsafe { call!(self.0.api, clWaitForEvents(1, &self.0.handle)) }
    }
}
