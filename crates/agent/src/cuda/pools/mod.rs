//! Sees through the caching allocators of PyTorch, CuPy and JAX.

pub mod pjrt;
mod torch;

use crate::channel::ONE_ORDER;
use crate::hook::Caller;
use crate::thread;
use leakline_wire::Event;

pub use crate::python::look_for_cupy;
pub use torch::look_for_pinned_pool;

/// Stands for the device of pinned host memory.
const ON_HOST: i32 = -1;

/// See [`Event::BlockTaken`].
struct Block {
    key: u64,
    address: u64,
    bytes: u64,
    device: i32,
}

fn taken(Block { key, address, bytes, device }: Block, caller: Caller) {
    thread::with(|thread| {
        let stack = thread.stack(caller);
        thread.channel.send(
            ONE_ORDER,
            stack,
            Event::BlockTaken { api: leakline_wire::Api::Cuda, key, address, bytes, device },
        );
    });
}

fn given_back(key: u64) {
    thread::with(|thread| thread.channel.send(ONE_ORDER, 0, Event::BlockReturned { key }));
}

/// Records that a framework's pool handed out a block, or got one back if `bytes` is negative.
pub fn block(address: u64, bytes: i64, device: i32, caller: Caller) {
    match u64::try_from(bytes) {
        Ok(bytes) => taken(Block { key: address, address, bytes, device }, caller),
        Err(_) => given_back(address),
    }
}
