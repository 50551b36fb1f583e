//! The entry points for PyTorch's `CUDAPluggableAllocator`, which passes no state and knows blocks by their addresses.
//!
//! The pools are never dropped: tensors are freed until the process ends.

use super::pool::{Sizes, config};
use super::{Out, Status, caught, give, status};
use crate::backend::{Cuda, Handle};
use crate::{Block, Config, Error, Pool, Result, Stats, Stream};
use rustc_hash::FxHashMap;
use std::ffi::c_int;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const MAX_DEVICES: usize = 64;

/// Neither lock is held across a call to the driver.
struct Device {
    pool: Pool,
    streams: Mutex<FxHashMap<Handle, Stream>>,
    blocks: Mutex<FxHashMap<Handle, Block>>,
}

static DEVICES: [OnceLock<Device>; MAX_DEVICES] = [const { OnceLock::new() }; MAX_DEVICES];

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn slot(ordinal: c_int) -> Result<&'static OnceLock<Device>> {
    DEVICES.get(ordinal as usize).ok_or(Error::Invalid("a device's number must be from 0 to 63"))
}

fn opened() -> impl Iterator<Item = &'static Device> {
    DEVICES.iter().filter_map(OnceLock::get)
}

impl Device {
    fn open(ordinal: c_int, config: Config) -> Result<Self> {
        Ok(Self { pool: Pool::new(Cuda::new(ordinal)?, config), streams: Mutex::default(), blocks: Mutex::default() })
    }

    fn get(ordinal: c_int) -> Result<&'static Self> {
        let slot = slot(ordinal)?;
        match slot.get() {
            Some(device) => Ok(device),
            None => Self::open(ordinal, Config::default()).map(|device| slot.get_or_init(|| device)),
        }
    }

    /// # Safety
    /// It must be a stream of this device that is never destroyed, as PyTorch's own are.
    unsafe fn stream(&self, handle: Handle) -> Result<Stream> {
        if let Some(stream) = lock(&self.streams).get(&handle) {
            return Ok(stream.clone());
        }
        // SAFETY: the caller's promise.
        let stream = unsafe { self.pool.adopt_stream(handle) }?;
        Ok(lock(&self.streams).entry(handle).or_insert_with(|| stream.clone()).clone())
    }
}

/// These calls have no way to give an error to PyTorch.
fn or_complain<T: Default>(call: impl FnOnce() -> Result<T>) -> T {
    caught(call).unwrap_or_else(|error| {
        writeln!(std::io::stderr(), "leakline-pool: {error}").ok();
        T::default()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_torch_alloc(bytes: usize, device: c_int, stream: Handle) -> Handle {
    or_complain(|| {
        if bytes == 0 {
            return Ok(0);
        }
        let device = Device::get(device)?;
        // SAFETY: PyTorch passes the device's current stream.
        let block = unsafe { device.stream(stream) }?.alloc(bytes)?;
        let address = block.handle();
        // The table's growth is no part of any one block.
        let _ignored = leakline_marks::ignore();
        lock(&device.blocks).insert(address, block);
        Ok(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_torch_free(address: Handle, _bytes: usize, device: c_int, _stream: Handle) {
    or_complain(|| {
        let block = slot(device)?.get().and_then(|device| lock(&device.blocks).remove(&address));
        match block {
            None if address != 0 => Err(Error::Invalid("an address was freed twice, or is not of this pool")),
            _ => Ok(()),
        }
    });
}

/// PyTorch also calls this for tensors whose memory is not the allocator's.
#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_torch_record_stream(address: Handle, stream: Handle) {
    or_complain(|| {
        let Some(device) = opened().find(|device| lock(&device.blocks).contains_key(&address)) else { return Ok(()) };
        // SAFETY: the manual asks for a stream of the tensor's own device.
        let stream = unsafe { device.stream(stream) }?;
        lock(&device.blocks).get_mut(&address).map_or(Ok(()), |block| block.note_use_on(&stream))
    });
}

#[unsafe(no_mangle)]
extern "C" fn llpool_torch_empty_cache() {
    for device in opened() {
        or_complain(|| {
            let streams: Vec<Stream> = lock(&device.streams).values().cloned().collect();
            streams.iter().try_for_each(Stream::synchronize)?;
            device.pool.trim(0)
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn llpool_torch_configure(device: c_int, sizes: Option<&Sizes>) -> Status {
    const TOO_LATE: Error = Error::Invalid("the device's pool is already in use: configure it before any allocation");
    status(|| slot(device)?.set(Device::open(device, config(sizes))?).or(Err(TOO_LATE)))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_torch_get_stats(device: c_int, out: Out<Stats>) -> Status {
    give(out, || Ok(slot(device)?.get().map(|device| device.pool.stats()).unwrap_or_default()))
}
