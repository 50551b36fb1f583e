//! 100,000 OpenCL kernels behind one user event: enqueued directly, and through a window of 64.
//!
//! Each measurement is a new process, since a heap that has once grown hides the next backlog. The two ways take turns.

#[path = "../examples/kit/mod.rs"]
mod kit;

use kit::{Device, Kernel, Launch, Tally};
use leakline_pool::{Config, Result, Window};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Instant;

const KERNELS: u32 = 100_000;
const MAX_IN_FLIGHT: usize = 64;
const ROUNDS: usize = 9;

/// A field of `/proc/self/status`.
fn kib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

/// Prints the resident memory that the kernels added at the peak, and the seconds from the first enqueue to the end.
fn measure(is_direct: bool, words: u32) -> Result<()> {
    let opencl = Arc::new(kit::opencl::Kit::new()?);
    let device: Arc<dyn Device> = opencl.clone();
    let pool = device.pool(Config::default());
    let stream = pool.stream()?;
    let (data, tally) = (stream.alloc(4 * words as usize)?, Tally::new(&stream)?);
    let (a, b) = (data.handle(), data.handle());
    let fill = move |value| Launch { kernel: Kernel::Fill, threads: 256, a, b, words, value };
    device.fill(&data, 0).and_then(|()| stream.synchronize())?;

    // The compiler's peak is forgotten, and what it freed goes back to the system, so that a backlog can't hide in it.
    // SAFETY: this is glibc's signature, and the call has no conditions.
    unsafe { kit::dynamic!(libloading::os::unix::Library::this(), malloc_trim(0 => usize) -> i32) };
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let (before_kib, start, event) = (kib("VmRSS:"), Instant::now(), opencl.user_event());
    if is_direct {
        // SAFETY: the block outlasts the work.
        (0..KERNELS).try_for_each(|value| unsafe { opencl.launch_after(&[event.handle], &stream, fill(value)) })?;
        drop(event);
        stream.synchronize()?;
    } else {
        let window = Window::new(&stream, MAX_IN_FLIGHT, move |stream, value| {
            // SAFETY: the block outlasts the window.
            Ok(unsafe { opencl.launch(stream, fill(value)) }?)
        })?;
        // SAFETY: the event is of the pool's context.
        let gate = unsafe { pool.adopt_event(event.handle) }?;
        (0..KERNELS).try_for_each(|value| window.submit_after(&gate, value))?;
        drop(event);
        window.finish()?;
    }
    println!("{} {}", kib("VmHWM:") - before_kib, start.elapsed().as_secs_f64());
    device.check(&data, KERNELS - 1, &tally)?;
    assert_eq!(tally.read()?, [0, words], "the last kernel's words");
    Ok(())
}

fn in_new_process(way: &str, words: u32) -> [f64; 2] {
    let output = Command::new(std::env::current_exe().unwrap()).args([way, &words.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let figures: Vec<f64> = String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect();
    figures.try_into().unwrap()
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [way, words] = &arguments[..] {
        measure(way == "direct", words.parse().unwrap()).unwrap();
        return ExitCode::SUCCESS;
    }
    let mut is_met = true;
    for words in [256, 4096] {
        println!("{KERNELS} gated kernels that each write {words} words; medians of {ROUNDS} rounds");
        let rounds = [(); ROUNDS].map(|()| ["direct", "window"].map(|way| in_new_process(way, words)));
        let [direct, window] =
            [0, 1].map(|way| [0, 1].map(|figure| kit::median(rounds.map(|round| round[way][figure]))));
        for (way, [added_kib, seconds]) in [("directly", direct), ("window of 64", window)] {
            println!("  {way:14} adds {added_kib:7.0} KiB  {:7.0} kernels/s", f64::from(KERNELS) / seconds);
        }
        let (memory, throughput) = (direct[0] / window[0], direct[1] / window[1]);
        println!("  {memory:.0}x less memory (20x wanted), at {throughput:.2}x the throughput (0.85x wanted)");
        is_met &= memory >= 20.0 && throughput >= 0.85;
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
