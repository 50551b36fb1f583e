//! `leakline doctor`: what is on this machine, and whether leakline can work here.

use crate::opencl::{LOADER, OpenCl};
use crate::{AGENT, failure, internal};
use anyhow::{Result, ensure};
use leakline_recording::Exit;
use leakline_report::{bytes, printable};
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn row(label: &str, text: &str) {
    // A reader that has left early is no reason to fail.
    let _ = writeln!(stdout(), "{label:16}{}", printable(text));
}

pub fn doctor() -> Result<u8> {
    row("leakline", env!("CARGO_PKG_VERSION"));
    let agent = try_agent();
    match &agent {
        Ok(path) => row("Agent", &format!("loads, from {}", path.display())),
        Err(error) => row("Agent", &format!("does not load: {error:#}")),
    }
    let drivers = registered_drivers();
    drivers.iter().for_each(|driver| row("OpenCL driver", driver));
    if drivers.is_empty() {
        row("OpenCL driver", "none is registered; on Debian, pocl-opencl-icd is one that needs no GPU");
    }
    // In a process of its own, since a broken driver can crash.
    let listed = Command::new(env::current_exe()?).args(["internal", "list-devices"]).status()?;
    if !listed.success() {
        row("Devices", &format!("a driver failed while they were being listed ({listed})"));
    }
    Ok(if agent.is_ok() { 0 } else { failure::OWN })
}

fn try_agent() -> Result<PathBuf> {
    let recording = internal::record("nothing")?;
    ensure!(recording.run.exit == Exit::Status(0), "a program with the agent in it failed");
    let saw_heap = recording.processes.iter().any(|process| !process.sites.is_empty());
    ensure!(saw_heap, "it reported nothing; it needs /proc, and an LD_PRELOAD that takes effect");
    AGENT.install()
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

pub fn list_devices() -> Result<()> {
    const CL_PLATFORM_VERSION: u32 = 0x901;
    const CL_PLATFORM_NAME: u32 = 0x902;
    const CL_DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101f;
    list_cuda_devices();
    let Ok(cl) = OpenCl::open() else {
        row("OpenCL loader", &format!("no {LOADER}; programs that bundle their own can still be watched"));
        return Ok(());
    };
    for path in leakline_platform::own::loaded_files().iter().filter(|path| path.contains("/libOpenCL")) {
        row("OpenCL loader", path);
    }
    for platform in cl.platforms()? {
        let [name, version] =
            [CL_PLATFORM_NAME, CL_PLATFORM_VERSION].map(|what| cl.text("clGetPlatformInfo", platform, what));
        row("OpenCL platform", &format!("{}, {}", name?, version?));
        let devices = cl.devices(platform)?;
        for &device in &devices {
            let size = cl
                .info("clGetDeviceInfo", device, CL_DEVICE_GLOBAL_MEM_SIZE)?
                .first_chunk()
                .map_or(0, |size| u64::from_le_bytes(*size));
            row("  device", &format!("{}, {}", cl.device_name(device)?, bytes(size as f64)));
        }
        if devices.is_empty() {
            row("  device", "none");
        }
    }
    Ok(())
}

fn list_cuda_devices() {
    // SAFETY: the driver's constructors are harmless. It is never unloaded, since it leaves threads behind.
    let Ok(driver) = (unsafe { libloading::Library::new("libcuda.so.1") }).map(std::mem::ManuallyDrop::new) else {
        return row("CUDA driver", "no libcuda.so.1");
    };
    // SAFETY: each use gives the function's arguments, of which it takes at most three.
    let call = |name: &str, [a, b, c]: [usize; 3]| unsafe {
        driver
            .get::<extern "C" fn(usize, usize, usize) -> i32>(name.as_bytes())
            .map_or(-1, |function| function(a, b, c))
    };
    let (mut version, mut count) = (0i32, 0u32);
    call("cuDriverGetVersion", [&raw mut version as usize, 0, 0]);
    let status = call("cuInit", [0; 3]);
    let problem = if status == 0 { String::new() } else { format!(", but it does not start (error {status})") };
    row("CUDA driver", &format!("for CUDA {}.{}{problem}", version / 1000, version % 1000 / 10));
    call("cuDeviceGetCount", [&raw mut count as usize, 0, 0]);
    for device in 0..count as usize {
        let (mut name, mut size) = ([0u8; 256], 0u64);
        call("cuDeviceGetName", [name.as_mut_ptr() as usize, name.len() - 1, device]);
        call("cuDeviceTotalMem_v2", [&raw mut size as usize, device, 0]);
        row("  device", &format!("{}, {}", String::from_utf8_lossy(&name).trim_end_matches('\0'), bytes(size as f64)));
    }
}
