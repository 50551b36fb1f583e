//! What `leakline doctor` says of CUDA.

use crate::intercept::{Survey, text_in};
use crate::os::{FileName, Library};
use std::ffi::CStr;

const FILE: FileName = FileName { linux: c"libcuda.so.1", windows: c"nvcuda.dll" };

pub fn list(survey: &Survey) {
    let Some(driver) = Library::open(FILE.here()) else {
        return survey.row("CUDA driver", &format!("no {}", FILE.here().to_string_lossy()));
    };
    // SAFETY: each use gives the function's arguments, of which it takes at most three.
    let call =
        |name: &CStr, arguments: [usize; 3]| unsafe { driver.call(name, arguments) }.map_or(-1, |status| status as i32);
    let (mut version, mut count) = (0i32, 0u32);
    call(c"cuDriverGetVersion", [&raw mut version as usize, 0, 0]);
    let status = call(c"cuInit", [0; 3]);
    let problem = if status == 0 { String::new() } else { format!(", but it does not start (error {status})") };
    survey.row("CUDA driver", &format!("for CUDA {}.{}{problem}", version / 1000, version % 1000 / 10));
    call(c"cuDeviceGetCount", [&raw mut count as usize, 0, 0]);
    for device in 0..count as usize {
        let (mut name, mut bytes) = ([0u8; 256], 0u64);
        call(c"cuDeviceGetName", [name.as_mut_ptr() as usize, name.len() - 1, device]);
        call(c"cuDeviceTotalMem_v2", [&raw mut bytes as usize, device, 0]);
        survey.device(&text_in(&name), bytes);
    }
}
