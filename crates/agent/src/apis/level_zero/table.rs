//! The functions that show a program to be using Level Zero. Those that look for devices do not: many libraries call
//! them, and go on without one.

use super::LevelZero;
use crate::intercept::{Call, function_table};
use crate::record::session;
use leakline_wire::{Api, Gap};

fn notice(call: &mut Call) -> usize {
    session::report(Gap::Unwatched(Api::LevelZero));
    call.forward()
}

function_table! {
    api: LevelZero,

    exported {
        zeMemAllocDevice 6 => notice();
        zeMemAllocHost 5 => notice();
        zeMemAllocShared 7 => notice();
        zePhysicalMemCreate 4 => notice();
        zeImageCreate 4 => notice();
        zeEventPoolCreate 5 => notice();
        zeModuleCreate 5 => notice();
        zeCommandQueueCreate 4 => notice();
        zeCommandListCreate 4 => notice();
        zeCommandListCreateImmediate 4 => notice();
    }

    looked_up {}
}
