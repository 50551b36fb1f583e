//! What `leakline doctor` says of OpenCL.

use crate::intercept::{Survey, text_in};
use crate::os::{FileName, Library};
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

const CL_PLATFORM_VERSION: usize = 0x901;
const CL_PLATFORM_NAME: usize = 0x902;
const CL_DEVICE_GLOBAL_MEM_SIZE: usize = 0x101f;
const CL_DEVICE_NAME: usize = 0x102b;
const CL_DEVICE_TYPE_ALL: usize = 0xffff_ffff;
const MAX_LISTED: usize = 64;

const FILE: FileName = FileName { linux: c"libOpenCL.so.1", windows: c"OpenCL.dll" };

pub fn list(survey: &Survey) {
    // Windows has no files that name the drivers, and there only the platforms below tell of them.
    if cfg!(unix) {
        let drivers = registered_drivers();
        drivers.iter().for_each(|driver| survey.row("OpenCL driver", driver));
        if drivers.is_empty() {
            survey.no_driver("OpenCL driver", "none is registered", "pocl-opencl-icd");
        }
    }
    let Some(loader) = Library::open(FILE.here()) else {
        return survey.row(
            "OpenCL loader",
            &format!("no {}; programs that bundle their own can still be watched", FILE.here().to_string_lossy()),
        );
    };
    survey.row("OpenCL loader", &loader.path());
    let (mut platforms, mut count) = ([0usize; MAX_LISTED], 0u32);
    // SAFETY: the function takes the length of an array, that array, and a place for the count.
    unsafe { loader.call(c"clGetPlatformIDs", [MAX_LISTED, platforms.as_mut_ptr() as usize, &raw mut count as usize]) };
    platforms.iter().take(count as usize).for_each(|&platform| list_platform(survey, &loader, platform));
}

fn list_platform(survey: &Survey, loader: &Library, platform: usize) {
    let info = |function: &CStr, object: usize, what: usize| {
        let mut value = [0u8; 1024];
        // SAFETY: both functions take an object that the loader gave out, what is asked, and a buffer with its size.
        unsafe { loader.call(function, [object, what, value.len(), value.as_mut_ptr() as usize, 0]) };
        value
    };
    let [name, version] =
        [CL_PLATFORM_NAME, CL_PLATFORM_VERSION].map(|what| text_in(&info(c"clGetPlatformInfo", platform, what)));
    survey.row("OpenCL platform", &format!("{name}, {version}"));
    let (mut devices, mut count) = ([0usize; MAX_LISTED], 0u32);
    let arguments = [platform, CL_DEVICE_TYPE_ALL, MAX_LISTED, devices.as_mut_ptr() as usize, &raw mut count as usize];
    // SAFETY: these are the function's arguments, and the array is as long as they say.
    unsafe { loader.call(c"clGetDeviceIDs", arguments) };
    for &device in devices.iter().take(count as usize) {
        let size = info(c"clGetDeviceInfo", device, CL_DEVICE_GLOBAL_MEM_SIZE);
        let bytes = size.first_chunk().map_or(0, |size| u64::from_ne_bytes(*size));
        survey.device(&text_in(&info(c"clGetDeviceInfo", device, CL_DEVICE_NAME)), bytes);
    }
    if count == 0 {
        survey.device("none", 0);
    }
}

/// The libraries that the loader's `.icd` files name, each with its file.
fn registered_drivers() -> Vec<String> {
    let chosen =
        ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].iter().find_map(env::var_os).filter(|place| !place.is_empty());
    let place = Path::new("/etc/OpenCL/vendors").join(chosen.clone().unwrap_or_default());
    let mut files: Vec<PathBuf> =
        fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.push(place.clone());
    files.retain(|file| file.extension().is_some_and(|end| end == "icd"));
    files.sort();
    let named = |file: &PathBuf| Some(format!("{} ({})", fs::read_to_string(file).ok()?.trim(), file.display()));
    let mut drivers: Vec<String> = files.iter().filter_map(named).collect();
    let library = chosen.filter(|name| name.to_string_lossy().contains(".so")).or(env::var_os("OCL_ICD_FILENAMES"));
    drivers.extend(library.map(|name| format!("{} (from the environment)", name.display())));
    drivers
}
