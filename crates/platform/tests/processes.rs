//! The facts of processes that are awkward to read: one whose names are not UTF-8, and one that has ended.

#![cfg(target_os = "linux")]

use leakline_platform::files::os_string;
use leakline_platform::machine::page_bytes;
use leakline_platform::memory::{Backing, PageTable, RemoteMemory, usage_by_mapping};
use leakline_platform::shared_memory::SharedMemory;
use leakline_platform::{control, process};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[test]
fn a_process_with_a_name_that_is_not_utf8_can_be_read_until_it_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join(os_string(b"a) caf\xe9".to_vec()));
    // A copy that this process wrote could still be open in another test's fork, and so be too busy to run.
    assert!(Command::new("cp").arg("/bin/sh").arg(&path).status().unwrap().success());
    let mut command = Command::new(&path);
    let mut child =
        command.args(["-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let pid = child.id();

    assert!(process::is_running(pid) && control::is_ours(pid, "NO_SUCH_VARIABLE"));
    assert_eq!(process::executable(pid), Some(path.clone()));
    assert!(process::cpu_time(pid).is_some() && process::bytes_kept_by_fork(pid) > Some(0));
    assert!(process::proportional_bytes(pid) > Some(0) && !process::has_other_sandbox(pid));
    assert_eq!(process::thread_ids(pid), Some([pid.into()].into()));
    assert!(process::open_descriptors(pid).unwrap().is_superset(&[0, 1].into()));
    assert!(usage_by_mapping(pid).unwrap().iter().any(|one| one.backing == Backing::File && one.resident_bytes > 0));
    let memory = RemoteMemory::open(pid).unwrap();
    let regions = memory.regions().unwrap();
    let program = regions.iter().find(|region| region.path == path.to_string_lossy()).unwrap();
    let mut start = [0; 4];
    assert_eq!((memory.read(program.addresses.start, &mut start).unwrap(), &start), (4, b"\x7fELF"));

    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    let asked = Instant::now();
    while process::is_running(pid) {
        assert!(asked.elapsed() < Duration::from_secs(30), "it is still taken to be running");
        std::thread::sleep(Duration::from_millis(1));
    }
    // Until it is reaped it exists. Its empty lists must not be taken for what it had.
    assert!(process::exists(pid) && process::cpu_time(pid).is_some());
    assert_eq!([process::open_descriptors(pid), process::thread_ids(pid)], [None, None]);
    assert!(usage_by_mapping(pid).is_none() && process::bytes_kept_by_fork(pid).is_none());
    child.wait().unwrap();
    assert!(!process::exists(pid) && process::resident_bytes(pid).is_none());
}

#[test]
fn a_number_that_stands_for_a_group_is_no_process() {
    assert_eq!([0, u32::MAX].map(process::exists), [false, false]);
}

#[test]
fn only_the_pages_that_were_written_to_are_resident_until_they_are_discarded() {
    let page = page_bytes();
    let memory = SharedMemory::new(8 * page).unwrap();
    let view = memory.map(0, 8 * page as usize).unwrap();
    for number in [1, 2, 5] {
        // SAFETY: the byte lies inside the view, which is writable and which nothing else uses.
        unsafe { view.as_ptr().cast_mut().add(number * page as usize).write_volatile(1) };
    }
    let at = |number: u64| view.as_ptr() as u64 + number * page;
    let table = PageTable::open(std::process::id()).unwrap();
    assert_eq!(table.resident_bytes(at(0)..at(8)).unwrap(), 3 * page);
    assert_eq!(table.touched_parts(&(at(1) + 8..at(8))).unwrap(), [at(1) + 8..at(3), at(5)..at(6)]);
    memory.discard(0, 4 * page as usize).unwrap();
    assert_eq!(table.resident_bytes(at(0)..at(8)).unwrap(), page);
}
