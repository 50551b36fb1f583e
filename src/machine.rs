//! How much memory this machine has left for a program that is running on it.

use leakline_analysis::views::Room;
use leakline_recording::{Exit, Recording};
use std::fs;
use std::path::Path;

/// The two kinds of cgroup: how `/proc/PID/cgroup` names it, its folder, its limit, its usage, and the entry of
/// `memory.stat` for the part of that usage which the kernel can take back.
const CGROUPS: [[&str; 5]; 2] = [
    ["", "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"],
    ["memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
];

/// Nothing unless a process of the recording is running here.
pub fn room(recording: &Recording) -> Option<Room> {
    let here = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let run = &recording.run;
    if run.exit != Exit::Running || run.host.as_ref().is_some_and(|host| host != here.trim()) {
        return None;
    }
    let local = recording.processes.iter().find(|process| {
        fs::read_link(format!("/proc/{}/exe", process.pid)).is_ok_and(|path| path == Path::new(&process.executable))
    })?;
    room_of(local.pid)
}

/// The room of a process that is running here.
pub fn room_of(pid: u32) -> Option<Room> {
    room_under(Path::new("/"), pid)
}

/// The number after `name` on a line of a file, or with no name, the file's only number.
fn number(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// The tightest of the machine and the cgroups that the process is in.
fn room_under(root: &Path, pid: u32) -> Option<Room> {
    let bytes = |name| Some(number(&root.join("proc/meminfo"), name)?.saturating_mul(1024));
    let mut rooms = vec![Room { size_bytes: bytes("MemTotal:")?, free_bytes: bytes("MemAvailable:")? }];
    let groups = fs::read_to_string(root.join(format!("proc/{pid}/cgroup"))).unwrap_or_default();
    for (controllers, path) in groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
        let is_named = |kind: &&[&str; 5]| controllers.split(',').any(|name| name == kind[0]);
        let Some([_, folder, limit, usage, cache]) = CGROUPS.iter().find(is_named) else { continue };
        rooms.extend(Path::new(path.trim_start_matches('/')).ancestors().filter_map(|group| {
            let file = |name: &str| root.join(folder).join(group).join(name);
            let held = number(&file(usage), "")?.saturating_sub(number(&file("memory.stat"), cache).unwrap_or(0));
            number(&file(limit), "").map(|size| Room { size_bytes: size, free_bytes: size.saturating_sub(held) })
        }));
    }
    rooms.into_iter().min_by_key(|room| room.free_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_machine_and_the_cgroups_counts() {
        let root = tempfile::tempdir().unwrap();
        let put = |file: &str, text: &str| {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), text).unwrap();
        };
        let room = || room_under(root.path(), 7).map(|room| (room.size_bytes, room.free_bytes));
        assert_eq!(room(), None);
        put("proc/meminfo", "MemTotal:  100 kB\nMemFree:  1 kB\nMemAvailable:  50 kB\n");
        assert_eq!(room(), Some((102_400, 51_200)));

        put("proc/7/cgroup", "4:cpu,memory:/old\n0::/job/step\n");
        put("sys/fs/cgroup/job/step/memory.max", "max\n");
        put("sys/fs/cgroup/job/step/memory.current", "10\n");
        put("sys/fs/cgroup/job/memory.max", "9000\n");
        put("sys/fs/cgroup/job/memory.current", "5000\n");
        put("sys/fs/cgroup/job/memory.stat", "anon 4000\ninactive_file 1000\n");
        assert_eq!(room(), Some((9000, 5000)));
        put("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "800\n");
        put("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "300\n");
        assert_eq!(room(), Some((800, 500)));
    }
}
