//! Pools, streams and blocks.

use super::{Out, Status, create, destroy, give, required, status};
use crate::backend::{Cuda, Handle, Host, OpenCl};
use crate::{Block, Config, Error, Pool, Stats, Stream, Wait};
use std::ffi::c_int;
use std::time::Duration;

/// An `llpool_config`, where 0 stands for the default.
#[repr(C)]
pub struct Sizes {
    budget_bytes: usize,
    chunk_bytes: usize,
}

pub fn config(sizes: Option<&Sizes>) -> Config {
    let or_default =
        |field: fn(&Sizes) -> usize, default| sizes.map(field).filter(|&bytes| bytes > 0).unwrap_or(default);
    let default = Config::default();
    Config {
        budget_bytes: or_default(|sizes| sizes.budget_bytes, default.budget_bytes),
        chunk_bytes: or_default(|sizes| sizes.chunk_bytes, default.chunk_bytes),
    }
}

#[unsafe(no_mangle)]
extern "C" fn llpool_create_host(sizes: Option<&Sizes>, out: Out<Box<Pool>>) -> Status {
    create(out, || Ok(Pool::new(Host, config(sizes))))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_create_cuda(device: c_int, sizes: Option<&Sizes>, out: Out<Box<Pool>>) -> Status {
    create(out, || Ok(Pool::new(Cuda::new(device)?, config(sizes))))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_create_opencl(
    context: Handle,
    device: Handle,
    sizes: Option<&Sizes>,
    out: Out<Box<Pool>>,
) -> Status {
    // SAFETY: the header asks for a context and one of its devices.
    create(out, || Ok(Pool::new(unsafe { OpenCl::adopt(context, device) }?, config(sizes))))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_destroy(pool: Option<Box<Pool>>) {
    destroy(pool);
}

#[unsafe(no_mangle)]
extern "C" fn llpool_trim(pool: Option<&Pool>, keep_bytes: usize) -> Status {
    status(|| required(pool)?.trim(keep_bytes).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_get_stats(pool: Option<&Pool>, out: Out<Stats>) -> Status {
    give(out, || Ok(required(pool)?.stats()))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_stream_create(pool: Option<&Pool>, out: Out<Box<Stream>>) -> Status {
    create(out, || required(pool)?.stream())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_stream_adopt(pool: Option<&Pool>, stream: Handle, out: Out<Box<Stream>>) -> Status {
    // SAFETY: the header asks for what `adopt_stream` does.
    create(out, || unsafe { required(pool)?.adopt_stream(stream) })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_stream_handle(stream: Option<&Stream>) -> Handle {
    stream.map_or(0, Stream::handle)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llpool_stream_enqueue(
    stream: Option<&Stream>,
    work: Option<unsafe extern "C" fn(usize)>,
    argument: usize,
) -> Status {
    status(|| {
        let work = required(work)?;
        // SAFETY: the caller asked for this call.
        Host::enqueue(required(stream)?, move || unsafe { work(argument) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_stream_synchronize(stream: Option<&Stream>) -> Status {
    status(|| required(stream)?.synchronize())
}

#[unsafe(no_mangle)]
extern "C" fn llpool_stream_destroy(stream: Option<Box<Stream>>) {
    destroy(stream);
}

#[unsafe(no_mangle)]
extern "C" fn llpool_alloc(stream: Option<&Stream>, bytes: usize, wait_ms: i64, out: Out<Box<Block>>) -> Status {
    create(out, || {
        let wait = match wait_ms {
            0 => Wait::Never,
            -1 => Wait::AtMost(Duration::MAX),
            -2 => Wait::ForStreams,
            1.. => Wait::AtMost(Duration::from_millis(wait_ms.unsigned_abs())),
            _ => return Err(Error::Invalid("wait_ms is neither a time nor an LLPOOL_WAIT constant")),
        };
        required(stream)?.alloc_with(bytes, wait)
    })
}

#[unsafe(no_mangle)]
extern "C" fn llpool_block_handle(block: Option<&Block>) -> Handle {
    block.map_or(0, Block::handle)
}

#[unsafe(no_mangle)]
extern "C" fn llpool_block_use_on(block: Option<&mut Block>, stream: Option<&Stream>) -> Status {
    status(|| required(block)?.use_on(required(stream)?))
}

#[unsafe(no_mangle)]
extern "C" fn llpool_free(block: Option<Box<Block>>) {
    destroy(block);
}
