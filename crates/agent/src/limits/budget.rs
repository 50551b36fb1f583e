//! The device memory of the process, against `--device-budget`.

use super::{DEVICE_BUDGET, Map, empty, lock};
use crate::hook::Call;
use crate::os;
use leakline_wire::{Event, Handle, Resource};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

static USED: AtomicU64 = AtomicU64::new(0);
static BIRTHS: AtomicU64 = AtomicU64::new(0);
static OBJECTS: Mutex<Map<Handle, Object>> = Mutex::new(empty());

/// Tells an object from the others that have had its handle.
#[derive(Clone, Copy, PartialEq)]
pub struct Birth(u64);

/// Device memory, or a mapping that keeps some alive.
struct Object {
    birth: Birth,
    bytes: u64,
    references: u64,
    parent: Handle,
    context: u64,
}

#[inline(always)]
pub fn is_set() -> bool {
    DEVICE_BUDGET.load(Relaxed) != 0
}

/// Bytes that are set aside for an allocation in progress, until this is dropped.
pub struct Reserved(u64);

impl Reserved {
    /// Keeps them, until [`give_back`] is called with the result.
    pub fn keep(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        give_back(self.0);
    }
}

pub fn give_back(bytes: u64) {
    if bytes > 0 {
        USED.fetch_sub(bytes, Relaxed);
    }
}

/// Sets bytes aside, or says that the call is past the budget. It first waits so many milliseconds for a driver
/// that frees on a thread of its own.
pub fn reserve(call: &Call, bytes: u64, patience_ms: u32) -> Option<Reserved> {
    let budget = DEVICE_BUDGET.load(Relaxed);
    if budget == 0 || bytes == 0 {
        return Some(Reserved(0));
    }
    let fits =
        || USED.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|&sum| sum <= budget)).is_ok();
    let after_a_nap = |_| {
        os::sleep_ns(1_000_000);
        fits()
    };
    if fits() || bytes <= budget && (0..patience_ms).any(after_a_nap) {
        return Some(Reserved(bytes));
    }
    call.record(|recorder| recorder.send(Event::OverBudget {}));
    None
}

/// Follows the life of device memory through its events. `cl_mem` is not here, since its driver says when it ends.
#[cold]
pub fn follow(event: Event) {
    let counts = |handle: Handle| match handle.resource() {
        Some(Resource::ClMem) | None => false,
        Some(resource) => resource.is_device_memory() || resource == Resource::CudaMapping,
    };
    match event {
        Event::Create { handle, parent, bytes, flags } if counts(handle) => {
            let objects = &mut *lock(&OBJECTS);
            if let Some(same) = objects.get_mut(&handle).filter(|_| flags.stacks) {
                return same.references += 1;
            }
            release(objects, handle, u64::MAX);
            objects.get_mut(&parent).into_iter().for_each(|parent| parent.references += 1);
            let (birth, bytes) = (Birth(BIRTHS.fetch_add(1, Relaxed)), if flags.on_host { 0 } else { bytes });
            objects.insert(handle, Object { birth, bytes, references: 1, parent, context: 0 });
            USED.fetch_add(bytes, Relaxed);
        }
        Event::Placed { handle, scope: context, .. } if counts(handle) => {
            lock(&OBJECTS).get_mut(&handle).into_iter().for_each(|object| object.context = context)
        }
        Event::Retain { handle } if counts(handle) => {
            lock(&OBJECTS).get_mut(&handle).into_iter().for_each(|object| object.references += 1)
        }
        Event::ScopeEnded { scope: context } if context != 0 => release_all(|_, object| object.context == context),
        Event::DeviceUnmap { address, bytes } => release_all(|handle, _| {
            handle.resource() == Some(Resource::CudaMapping) && handle.value().wrapping_sub(address) < bytes
        }),
        _ => {}
    }
}

pub fn birth_of(handle: Handle) -> Option<Birth> {
    lock(&OBJECTS).get(&handle).map(|object| object.birth)
}

/// The program has given up one reference. Another thread may have a new object with that handle by now.
pub fn released(handle: Handle, birth: Birth) {
    let objects = &mut *lock(&OBJECTS);
    if objects.get(&handle).is_some_and(|object| object.birth == birth) {
        release(objects, handle, 1);
    }
}

fn release(objects: &mut Map<Handle, Object>, handle: Handle, references: u64) {
    let Some(object) = objects.get_mut(&handle) else { return };
    object.references = object.references.saturating_sub(references);
    if object.references == 0
        && let Some(object) = objects.remove(&handle)
    {
        give_back(object.bytes);
        release(objects, object.parent, 1);
    }
}

fn release_all(is_meant: impl Fn(Handle, &Object) -> bool) {
    let objects = &mut *lock(&OBJECTS);
    let meant: Vec<Handle> =
        objects.iter().filter(|(handle, object)| is_meant(**handle, object)).map(|(&handle, _)| handle).collect();
    meant.into_iter().for_each(|handle| release(objects, handle, u64::MAX));
}
