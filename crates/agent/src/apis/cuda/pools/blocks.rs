//! The events for the blocks of any framework's pool.

use crate::arch::Caller;
use crate::record::ONE_ORDER;
use crate::thread;
use leakline_wire::{Api, Event};

/// Stands for the device of pinned host memory.
pub const ON_HOST: i32 = -1;

/// See [`Event::BlockTaken`].
pub struct Block {
    pub key: u64,
    pub address: u64,
    pub bytes: u64,
    pub device: i32,
}

/// Records that a pool has handed out a block.
pub fn taken(Block { key, address, bytes, device }: Block, caller: Caller) {
    thread::with(|thread| {
        let stack = thread.stack(caller);
        thread.channel.send(ONE_ORDER, stack, Event::BlockTaken { api: Api::Cuda, key, address, bytes, device });
    });
}

/// Records that the block with this key is back in its pool.
pub fn given_back(key: u64) {
    thread::send(Event::BlockReturned { key });
}

/// Records that a framework's pool handed out a block, or got one back if `bytes` is negative.
pub fn block(address: u64, bytes: i64, device: i32, caller: Caller) {
    match u64::try_from(bytes) {
        Ok(bytes) => taken(Block { key: address, address, bytes, device }, caller),
        Err(_) => given_back(address),
    }
}
