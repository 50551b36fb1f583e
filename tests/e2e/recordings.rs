use crate::command::assert_refused;
use crate::rig::*;

const FIXTURE: &str = "$ROOT/tests/fixtures/format-1.leakline";

#[test]
fn each_format_still_gives_its_report() {
    for format in 1..=leakline_recording::FORMAT {
        let expected = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/format-{format}.txt")).unwrap();
        let name = format!("format-{format}.leakline");
        assert_eq!(text(&shell(&format!("cp $ROOT/tests/fixtures/{name} .; leakline report {name}")).stdout), expected);
    }
}

/// The fixture is of `storms leak_beside 20 80000`.
#[test]
fn the_second_format_still_gives_its_shared_frames_and_its_folds() {
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/format-2.leakline")).unwrap();
    let recording = leakline_recording::read(file).unwrap();
    let sites = &recording.processes[0].sites;
    let reaches_main = |site: &&leakline_recording::Site| {
        site.stack.iter().any(|&frame| recording.frames[frame as usize].function.as_deref() == Some("main"))
    };
    assert_eq!(sites.iter().filter(reaches_main).count(), 6001);
    assert_eq!(sites.iter().filter(|site| site.folded.is_some()).count(), 1);
    assert_eq!(sites.iter().filter(|site| site.ages.is_some()).count(), 6000);
    assert!(recording.processes[0].timeline.iter().any(|sample| sample.books.is_some()));
}

/// The fixture is of a shell that runs scenes of `resources.c`, `pointers.c`, `pages.c` and `pointers.py`.
#[test]
fn the_third_format_still_gives_its_resources_pages_pointers_and_bounds() {
    use leakline_recording::{Resource, Site};
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/format-3.leakline")).unwrap();
    let processes = leakline_recording::read(file).unwrap().processes;
    let sites: Vec<&Site> = processes.iter().flat_map(|process| &process.sites).collect();
    let of = |resource| sites.iter().filter(move |site| site.resource == resource);
    let left = |resource| of(resource).map(|site| site.left().objects).sum::<u64>();
    assert_eq!([Resource::FileMapping, Resource::Thread, Resource::Descriptor].map(left), [48, 24, 361]);
    assert_eq!(of(Resource::FileMapping).filter_map(|site| Some(site.resident.last()?.1)).sum::<u64>(), 6 << 20);

    let holding = |bytes| sites.iter().find(|site| site.peak.bytes == bytes).unwrap();
    assert_eq!(holding(200 * 1000).unreferenced.unwrap().objects, 100);
    assert_eq!(holding(64 * 777).ages.as_ref().unwrap().left.as_ref().unwrap().len(), 8);
    assert!(sites.iter().any(|site| site.held_by.as_ref().is_some_and(|held_by| held_by.bound == Some(5000))));
}

/// The fixture is of a shell that runs scenes of `cuda/rarer.c`, `extensions.c` and `unwatched.c`.
#[test]
fn the_fourth_format_still_gives_the_identities_of_its_gpus() {
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/format-4.leakline")).unwrap();
    let processes = leakline_recording::read(file).unwrap().processes;
    let second =
        processes.iter().find_map(|process| process.devices.iter().find(|device| device.number == Some(1))).unwrap();
    assert_eq!(second.id.as_deref(), Some("GPU-01010101-0101-0101-0101-010101010101"));
}

/// The fixture is of a shell that runs scenes of `vulkan.c` and `opengl.c`.
#[test]
fn the_fifth_format_still_gives_its_heaps_names_and_bindings() {
    use leakline_recording::{Api, Resource};
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/format-5.leakline")).unwrap();
    let processes = leakline_recording::read(file).unwrap().processes;
    let process = processes.iter().find(|process| process.devices.iter().any(|one| one.api == Api::Vulkan)).unwrap();
    assert_eq!(process.devices[0].heap.map(|heap| heap.index), Some(0));
    let buffers = process.sites.iter().find(|site| site.resource == Resource::VkBuffer).unwrap();
    assert_eq!(buffers.names.last().map(String::as_str), Some("tile <63>"));
    assert!(process.sites[buffers.bound_to.unwrap() as usize].is_capacity);
}

/// The fixture is of a shell on Windows that runs the scenes `event`, `committed` and `crash` of `ports/programs/windows.cpp`.
#[test]
fn the_sixth_format_still_gives_its_handles_its_commit_size_and_its_wide_status() {
    use leakline_recording::{Exit, Resource};
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/format-6.leakline")).unwrap();
    let recording = leakline_recording::read(file).unwrap();
    assert_eq!(recording.run.exit, Exit::Status(0xc000_0005_u32 as i32));
    let mut sites = recording.processes.iter().flat_map(|process| &process.sites);
    assert!(sites.any(|site| site.resource == Resource::Handle && site.left().objects == 200));
    let samples = recording.processes.iter().flat_map(|process| &process.timeline);
    assert_eq!(samples.filter_map(|sample| Some(sample.commit?.mappings)).max(), Some(200 << 16));
}

#[test]
fn a_recording_has_the_ages_of_what_is_alive_and_the_systems_books() {
    build("cc $FLAGS $SRC/storms.c -o storms");
    let recording = run("./storms leak_beside 40 20000").recording();
    let process = &recording.processes[0];
    let leaking = process.sites.iter().find(|site| site.left().bytes == 40_000).unwrap();
    let ages = leaking.ages.as_ref().unwrap();
    assert_eq!(ages.survivors.len() as u64, 40u64.div_ceil(ages.cohort_hits), "something of every cohort lives");
    assert_eq!(ages.survivors.iter().map(|(_, alive)| alive.bytes).sum::<u64>(), 40_000);
    let books = process.timeline.iter().find_map(|sample| sample.books).unwrap();
    assert!(0 < books.anonymous && books.anonymous < books.resident, "{books:?}");
}

#[test]
fn the_first_format_still_gives_its_holders_and_its_source() {
    let page = text(&shell("leakline report $ROOT/tests/fixtures/format-1-holder.leakline --format markdown").stdout);
    assert!(
        ["a cycle", "Outline", "holders.cpp", "std::make_shared<Outline>()"].iter().all(|part| page.contains(part)),
        "{page}"
    );
}

#[test]
fn a_file_that_is_no_recording_gets_one_message() {
    assert_refused("leakline report missing", 125, "No such file");
    assert_refused(": >empty; leakline report empty", 125, "it is empty");
    assert_refused("leakline report /bin/sh", 125, "not a leakline recording");
    assert_refused(&format!("head -c 30 {FIXTURE} >cut; leakline report cut"), 125, "cut short");
    assert_refused(
        &format!("(echo leakline recording 999; tail -n +2 {FIXTURE}) >new; leakline report new"),
        125,
        "newer leakline",
    );
}

#[test]
fn a_recording_cut_short_gives_its_leak_and_is_never_clean() {
    let cut = |run: Run| {
        let file = std::fs::File::options().write(true).open(run.scratch.path().join("run.leakline")).unwrap();
        file.set_len(file.metadata().unwrap().len() * 2 / 3).unwrap();
        run.report(&[])
    };
    let leaking = cut(opencl("lose_buffer 50"));
    assert!(leaking.starts_with("LEAK  49 KiB of device memory") && leaking.contains("cut short"), "{leaking}");
    assert!(cut(opencl("balanced 50")).starts_with("INCONCLUSIVE  the recording is cut short"));
}

#[test]
fn the_size_follows_the_sites_and_not_the_length_of_the_run() {
    let size =
        |passes: u32| host(&format!("drip {passes}")).scratch.path().join("run.leakline").metadata().unwrap().len();
    assert!(size(100_000) < size(1000) * 2);
}
