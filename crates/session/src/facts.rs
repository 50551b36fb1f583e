//! What a recording says about the machine and the job, and the names of files that are made from that.

use anyhow::{Result, anyhow};
use leakline_platform::files::os_string;
use leakline_platform::machine::{host_name, system_description};
use leakline_recording::Run;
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
/// The variables in which launchers put the rank and the number of ranks. A launcher that can run inside another's job
/// comes before that other.
const LAUNCHERS: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

/// A program's place in a job.
#[derive(Clone, Copy)]
struct Place {
    rank: u32,
    ranks: Option<u32>,
}

fn place_in_job(variable: impl Fn(&str) -> Option<String>) -> Option<Place> {
    let number = |name| variable(name)?.trim().parse().ok();
    LAUNCHERS.into_iter().find_map(|(rank, ranks)| Some(Place { rank: number(rank)?, ranks: number(ranks) }))
}

/// The facts of a run that has not begun. `variable` reads the program's environment.
pub fn of(command: Vec<String>, variable: impl Fn(&str) -> Option<String>) -> Run {
    let place = place_in_job(&variable);
    Run {
        version: env!("CARGO_PKG_VERSION").into(),
        command,
        environment: RECORDED.iter().filter_map(|&name| Some((name.into(), variable(name)?))).collect(),
        system: system_description(),
        rank: place.map(|place| place.rank),
        ranks: place.and_then(|place| place.ranks),
        // Only a job needs the name, to tell its machines apart.
        host: place.map(|_| host_name()),
        ..Run::default()
    }
}

/// Fills in `%r`, `%h`, `%p` and `%%` in a path. Any other `%` stays.
pub fn expand(pattern: &Path, rank: Option<u32>) -> Result<PathBuf> {
    let mut path = Vec::new();
    let mut rest = pattern.as_os_str().as_encoded_bytes();
    while let [first, after @ ..] = rest {
        let value = match (first, after.first()) {
            (b'%', Some(b'r')) => rank.ok_or_else(|| without_rank(pattern))?.to_string(),
            (b'%', Some(b'h')) => host_name(),
            (b'%', Some(b'p')) => std::process::id().to_string(),
            (b'%', Some(b'%')) => "%".into(),
            _ => {
                path.push(*first);
                rest = after;
                continue;
            }
        };
        path.extend(value.bytes());
        rest = &after[1..];
    }
    Ok(os_string(path).into())
}

fn without_rank(pattern: &Path) -> anyhow::Error {
    let variables = LAUNCHERS.map(|(rank, _)| rank).join(", ");
    anyhow!("%r in {} needs a rank, and none of {variables} is set; use %p", pattern.display())
}
