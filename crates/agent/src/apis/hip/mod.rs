//! HIP, whose objects are not followed. Its use is noticed, so that no verdict passes a device that was never seen.

mod table;

use crate::intercept::{DeviceApi, Function, HasOlder};
use leakline_wire::Api;

pub struct Hip;

impl HasOlder for Hip {}

impl DeviceApi for Hip {
    fn id(&self) -> Api {
        Api::Hip
    }

    fn result_without_library(&self, _: &Function) -> usize {
        /// Any status but zero is an error.
        const FAILED: isize = -1001;
        FAILED as usize
    }
}
