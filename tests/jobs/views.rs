//! The figures behind the charts and the gauges.

use crate::made::Made;
use leakline_analysis::views::{self, Measure, Room};
use leakline_recording::{Device, DeviceMemory, Exit, Memory, Resource, Sample};
use leakline_verdict::judge;

const MIB: u64 = 1 << 20;

/// A run of 100 passes that take a second each, with 100 MiB resident.
fn timed() -> Made {
    let mut made = Made::new(100);
    let (process, memory) = (&mut made.recording.processes[0], Some(Memory { heap: 100 * MIB, ..Memory::default() }));
    let sample = |at| Sample { time: at * process.events / 102, wall_ms: at * 1000, memory, ..Sample::default() };
    process.timeline = (0..=102).map(sample).collect();
    made.recording.run.exit = Exit::Running;
    made
}

#[test]
fn the_time_until_full_counts_what_is_held_and_what_a_pool_has_spare() {
    let mut made = timed().with(Resource::Heap, "libnet.so:log app:main", MIB / 2);
    made.leak(Resource::CudaMem, "app:upload app:main", MIB).device = Some(1);
    let memory =
        DeviceMemory { used: Some(700 * MIB), pool_reserved: 200 * MIB, pool_in_use: 100 * MIB, ..Default::default() };
    let device = Device {
        bytes: 1000 * MIB,
        number: Some(1),
        memory: Some(memory),
        ..Device::new(leakline_recording::Api::Cuda)
    };
    made.recording.processes[0].devices.push(device);
    // One that ended long ago holds nothing.
    let mut ended = timed().recording.processes.remove(0);
    ended.timeline.truncate(10);
    made.recording.processes.push(ended);

    let (judgement, room) = (judge(&made.recording), Room { size_bytes: 800 * MIB, free_bytes: 50 * MIB });
    let gauges = views::gauges(&made.recording, &judgement, Some(room));
    let seconds =
        [&gauges.devices[0], &gauges.host].map(|gauge| (gauge.seconds_until_full().unwrap() / 10.0).round() * 10.0);
    assert_eq!((seconds, gauges.host.used_bytes), ([400.0, 100.0], 100 * MIB));
    assert_eq!(views::gauges(&made.recording, &judgement, None).host.seconds_until_full(), None);
}

#[test]
fn address_space_is_not_drawn_as_memory() {
    let mut made = timed();
    let untouched = [("libcuda.so.1:reserve app:main", 5 * MIB), ("app:reserve", 9000 * MIB), ("app:spare", 32 * MIB)];
    for (stack, bytes) in untouched.into_iter().chain([("app:table", MIB)]) {
        let stack = made.stack(stack);
        made.site(Resource::Mmap, stack, bytes, |_| 0).points.truncate(1);
    }
    let overview = views::overview(&made.recording, &judge(&made.recording));
    let host = overview.charts[0].panels.iter().find(|panel| panel.measure == Measure::Host).unwrap();
    let drawn: f64 = host.bands.iter().map(|band| band.values[80]).sum();
    let held: u64 = overview.owners.iter().map(|owner| owner.held_bytes).sum();
    assert_eq!((drawn as u64 / MIB, held / MIB), (1, 1));
}

#[test]
fn a_sample_counts_as_the_blocks_that_it_stands_for() {
    let mut made = timed();
    let stack = made.stack("libsmall.so:churn app:main");
    made.site(Resource::Heap, stack, 4096, |_| 0).estimated_hits = Some(6400);
    let overview = views::overview(&made.recording, &judge(&made.recording));
    let made = overview.owners.iter().find(|row| row.owner.module == "libsmall.so").unwrap().made;
    assert!((6200..=6400).contains(&made), "{made}");
}
