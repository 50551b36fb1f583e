//! What a recording says about the machine and the job.

use anyhow::{Result, bail};
use leakline_recording::Run;
use std::ffi::{CStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The only variables whose values are recorded. `docs/reference.md` lists them.
const RECORDED: &[&str] = &[
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "MALLOC_ARENA_MAX",
    "OCL_ICD_VENDORS",
    "OMP_NUM_THREADS",
    "POCL_DEVICES",
    "PYTHONMALLOC",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
];
/// Where launchers put the rank, and the number of ranks. One that runs inside another's job comes before it.
const RANKS: [&str; 5] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];
const SIZES: [&str; 5] = ["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMI_SIZE", "SLURM_NTASKS"];

fn rank_and_size() -> Option<(u32, Option<u32>)> {
    let number = |name| std::env::var(name).ok()?.trim().parse().ok();
    RANKS.into_iter().zip(SIZES).find_map(|(rank, size)| Some((number(rank)?, number(size))))
}

fn rank() -> Option<u32> {
    Some(rank_and_size()?.0)
}

/// The machine's name, and its kernel's release.
fn machine() -> [String; 2] {
    // SAFETY: all zeros is a valid utsname, and the kernel ends each of its strings.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        [names.nodename, names.release].map(|name| CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned())
    }
}

/// A run that has not begun.
pub fn of(command: &[OsString]) -> Run {
    let [host, kernel] = machine();
    // SAFETY: it returns a constant string.
    let libc = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    Run {
        version: env!("CARGO_PKG_VERSION").into(),
        command: command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        environment: RECORDED.iter().filter_map(|&name| Some((name.into(), std::env::var(name).ok()?))).collect(),
        system: format!("Linux {kernel}, glibc {libc}"),
        rank: rank(),
        ranks: rank_and_size().and_then(|(_, size)| size),
        host: rank().map(|_| host),
        ..Run::default()
    }
}

/// Fills in `%r`, `%h`, `%p` and `%%`. Any other `%` stays.
pub fn expand(pattern: &Path) -> Result<PathBuf> {
    let (mut path, mut rest) = (Vec::new(), pattern.as_os_str().as_bytes());
    while let [first, after @ ..] = rest {
        let value = match (first, after.first(), rank()) {
            (b'%', Some(b'r'), Some(rank)) => rank.to_string(),
            (b'%', Some(b'r'), None) => {
                bail!("%r in {} needs a rank, and none of {} is set; use %p", pattern.display(), RANKS.join(", "))
            }
            (b'%', Some(b'h'), _) => machine()[0].clone(),
            (b'%', Some(b'p'), _) => std::process::id().to_string(),
            (b'%', Some(b'%'), _) => "%".into(),
            _ => {
                path.push(*first);
                rest = after;
                continue;
            }
        };
        path.extend(value.bytes());
        rest = &after[1..];
    }
    Ok(OsString::from_vec(path).into())
}
