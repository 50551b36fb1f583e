//! How much memory is left for a process: on the machine, and in each control group that the process is in.

use super::proc::number_after;
use crate::machine::MemoryRoom;
use procfs::{FromRead, ProcessCGroup, ProcessCGroups};
use std::fs;
use std::path::Path;

/// Where one version of control groups keeps its figures for memory.
struct GroupFiles {
    /// The folder of the topmost group.
    folder: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The label in `memory.stat` of the part of the usage that the kernel can take back.
    cache_label: &'static str,
}

const VERSION_1: GroupFiles = GroupFiles {
    folder: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache_label: "total_inactive_file",
};
const VERSION_2: GroupFiles =
    GroupFiles { folder: "sys/fs/cgroup", limit: "memory.max", usage: "memory.current", cache_label: "inactive_file" };

impl GroupFiles {
    /// Gives nothing for a group that does not control memory.
    fn of(group: &ProcessCGroup) -> Option<GroupFiles> {
        if group.controllers.is_empty() {
            return Some(VERSION_2);
        }
        group.controllers.iter().any(|name| name == "memory").then_some(VERSION_1)
    }

    /// The room in the group that has this folder. Gives nothing if it has no limit.
    fn room_in(&self, folder: &Path) -> Option<MemoryRoom> {
        let number = |file: &str, label: &str| number_after(&fs::read_to_string(folder.join(file)).ok()?, label);
        let cache_bytes = number("memory.stat", self.cache_label).unwrap_or(0);
        let held_bytes = number(self.usage, "")?.saturating_sub(cache_bytes);
        let size_bytes = number(self.limit, "")?;
        Some(MemoryRoom { size_bytes, free_bytes: size_bytes.saturating_sub(held_bytes) })
    }
}

/// The tightest of the limits on the memory of a process.
pub fn memory_room(pid: u32) -> Option<MemoryRoom> {
    room_under(Path::new("/"), pid)
}

/// The same, with the system's files under another `root`.
fn room_under(root: &Path, pid: u32) -> Option<MemoryRoom> {
    let mut rooms = vec![room_of_machine(root)?];
    let groups = ProcessCGroups::from_file(root.join(format!("proc/{pid}/cgroup")));
    for group in groups.into_iter().flatten() {
        let Some(files) = GroupFiles::of(&group) else { continue };
        // The limit of each group above applies too.
        for path in Path::new(group.pathname.trim_start_matches('/')).ancestors() {
            rooms.extend(files.room_in(&root.join(files.folder).join(path)));
        }
    }
    rooms.into_iter().min_by_key(|room| room.free_bytes)
}

fn room_of_machine(root: &Path) -> Option<MemoryRoom> {
    // The parser of `procfs` insists on lines that gVisor does not have, such as `Slab`.
    let listing = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let bytes = |label| Some(number_after(&listing, label)?.saturating_mul(1024));
    Some(MemoryRoom { size_bytes: bytes("MemTotal:")?, free_bytes: bytes("MemAvailable:")? })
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
