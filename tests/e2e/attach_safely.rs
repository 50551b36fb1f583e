//! Attaching harms no program, and reaches those of other users and in containers, or says why it can't.

use crate::attaching::*;
use crate::rig::*;
use std::time::Duration;

fn busy(words: &str) -> Program {
    build_older();
    Program::start(command(words).env_remove("GATE"))
}

fn attach_and_detach(pid: u32, rounds: usize) {
    for _ in 0..rounds {
        let run = attach(pid, "--for 30ms").report();
        assert!(run.status == 0 && !run.recording().processes.is_empty());
    }
}

#[test]
fn a_program_that_is_busy_in_malloc_or_the_loader_goes_on_as_it_was() {
    let scenes = [
        "in_malloc 1",
        "in_malloc 1 3",
        "with_signals 1",
        "with_signals 1 1",
        "holding_loader 1 1",
        "loading 1 1",
        "forking 1 1",
    ];
    for scene in scenes {
        let program = busy(&format!("./busy {scene}"));
        attach_and_detach(program.pid, 4);
        assert_eq!(program.finish(), "unharmed\n");
    }
}

#[test]
fn a_handler_that_has_interrupted_malloc_is_waited_out_and_one_that_has_returned_is_not() {
    for scene in ["in_handler", "in_handler_that_blocks_nothing", "after_handler"] {
        // Only the first attachment loads the agent, which allocates.
        for _ in 0..5 {
            let program = busy(&format!("./busy {scene} 1"));
            attach_and_detach(program.pid, 1);
            assert_eq!(program.finish(), "unharmed\n");
        }
    }
}

fn with_library_that_is_slow_in(part: &str) -> Program {
    build_older();
    build("cc $FLAGS -shared -fPIC $SRC/slow_library.c -o slow_library.so");
    Program::start(
        command("./busy in_read 1").env("LD_PRELOAD", "./slow_library.so").env("SLOW", part).env_remove("GATE"),
    )
}

#[test]
fn no_library_is_called_before_its_constructor_has_run() {
    let program = with_library_that_is_slow_in("start");
    attach_and_detach(program.pid, 1);
    assert_eq!(program.finish(), "waiting\nunharmed\n");
}

#[test]
fn a_program_in_go_that_starts_without_the_c_library_is_not_waited_for() {
    build("CGO_ENABLED=1 GOCACHE=$PWD/cache/go go build -o waiting_go $SRC/waiting.go");
    let program = Program::start(&mut command("./waiting_go"));
    attach_and_detach(program.pid, 1);
    assert_eq!(program.finish(), "unharmed\n");
}

#[test]
fn what_a_failed_load_has_left_of_the_agent_is_not_called() {
    let first = busy("./busy in_read 1");
    attach_and_detach(first.pid, 1);
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", first.pid)).unwrap();
    let agent = maps.split_whitespace().find(|word| word.contains("leakline-agent")).unwrap();
    let mut program = Program::start(command("./busy with_half_loaded_agent 1").env("AGENT", agent).env_remove("GATE"));
    assert_eq!(program.read_line(), "waiting\n");
    attach_and_detach(program.pid, 2);
    assert_eq!(program.finish(), "unharmed\n");
}

#[test]
fn no_destructor_runs_while_its_library_is_being_called() {
    let mut program = with_library_that_is_slow_in("lookup");
    let (mut watcher, _scratch) = begin_to_attach(program.pid);
    assert_eq!(program.read_line(), "waiting\n");
    assert_eq!(program.finish(), "unharmed\n");
    assert!(watcher.wait().unwrap().success());
}

#[test]
fn mesa_can_generate_functions_for_a_context_that_is_made_afterwards() {
    crate::opengl::build_opengl();
    let mut opengl = command("env LIBGL_ALWAYS_SOFTWARE=1 GATE_AT_START=1 ./opengl balanced 100");
    let program = Program::start(opengl.env_remove("GATE"));
    let watcher = attach(program.pid, "");
    program.finish();
    watcher.report().assert_clean(100);
}

#[test]
fn a_system_call_neither_fails_nor_returns_early() {
    for scene in ["in_read", "in_poll", "in_select", "in_epoll", "in_sleep", "in_partial_message"] {
        let program = busy(&format!("./busy {scene} 1"));
        attach_and_detach(program.pid, 3);
        assert_eq!(program.finish(), "unharmed\n");
    }
}

#[test]
fn the_program_goes_on_whenever_leakline_is_killed_and_can_be_attached_to_again() {
    for scene in ["in_malloc 1", "in_malloc 1 2", "in_read 1"] {
        let program = busy(&format!("./busy {scene}"));
        for step in 0..30 {
            let (mut watcher, _scratch) = begin_to_attach(program.pid);
            std::thread::sleep(Duration::from_micros(700) * step);
            watcher.kill().unwrap();
            watcher.wait().unwrap();
        }
        // The agent may still be on its way to the last of them.
        let mut last = None;
        until(|| last.insert(attach(program.pid, "")).said.clone(), |said| said.contains("Ctrl-C"));
        last.unwrap().kill();
        attach_and_detach(program.pid, 1);
        assert_eq!(program.finish(), "unharmed\n");
    }
}

#[test]
fn after_detaching_no_import_leads_to_the_agent_and_its_shared_memory_is_gone() {
    let program = busy("./busy in_malloc 1 1");
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{}/{file}", program.pid)).unwrap();
    let words_in_agent = || {
        let (maps, memory) = (read("maps"), std::fs::File::open(format!("/proc/{}/mem", program.pid)).unwrap());
        let ranges = |name: &str| -> Vec<_> {
            let bounds = maps.lines().filter(|line| line.contains(name)).map(|line| line.split(['-', ' ']).take(2));
            let numbers = bounds.map(|pair| pair.map(|hex| u64::from_str_radix(hex, 16).unwrap()).collect::<Vec<_>>());
            numbers.map(|pair| pair[0]..pair[1]).collect()
        };
        let (agent, mut count) = (ranges("leakline-agent"), 0);
        for range in ranges("/busy") {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            std::os::unix::fs::FileExt::read_exact_at(&memory, &mut bytes, range.start).unwrap();
            let words = bytes.chunks(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap()));
            count += words.filter(|word| agent.iter().any(|range| range.contains(word))).count();
        }
        count
    };
    let watcher = attach(program.pid, "");
    assert!(words_in_agent() >= 2);
    assert!(attach(program.pid, "").refusal().contains("another leakline is watching it"));
    watcher.interrupt();
    until(|| read("maps"), |maps| !maps.contains("memfd:leakline"));
    assert_eq!(words_in_agent(), 0);
    assert_eq!(program.finish(), "unharmed\n");
}

#[test]
fn a_python_that_keeps_the_gil_is_not_held_up() {
    let script = "import ctypes,os;os.write(1,b'waiting\\n');ctypes.PyDLL(None).getchar();print('unharmed')";
    let program = Program::start(command("python3 -c").arg(script));
    let scratch = tempfile::TempDir::new().unwrap();
    let mut attach = leakline();
    attach.args(["attach", &program.pid.to_string(), "--for", "10ms"]).current_dir(&scratch);
    let report = text(&attach.output().unwrap().stderr);
    assert!(report.contains("INCONCLUSIVE") && report.contains("let go of the GIL"), "{report}");
    assert_eq!(program.finish(), "unharmed\n");
}

#[test]
fn a_python_that_exits_while_the_agent_settles_in_keeps_its_status() {
    // The agent's thread gets the GIL only as the program ends, and has to give it back at once.
    let script = "import ctypes,os,sys;sys.setswitchinterval(1e-6);os.write(1,b'waiting\\n');ctypes.PyDLL(None).getchar();print()";
    for _ in 0..12 {
        let program = Program::start(command("python3 -c").arg(script));
        let (mut watcher, _scratch) = begin_to_attach(program.pid);
        let read = |files: &str| text(&shell(&format!("cat /proc/{}/{files}", program.pid)).stdout);
        until(|| read("maps"), |maps| maps.contains("memfd:leakline"));
        let waits_for_gil = |call: &str| call.starts_with(&format!("{} ", libc::SYS_futex));
        until(|| read("task/*/syscall"), |calls| calls.lines().any(waits_for_gil));
        assert_eq!(program.finish(), "\n");
        assert!(watcher.wait().unwrap().success());
    }
}

#[test]
fn what_cant_be_attached_to_is_refused_with_the_reason() {
    build("cc $FLAGS -static $SRC/older.c -o older_static 2>/dev/null");
    let program = Program::start(&mut command("./older_static tidy 30"));
    assert!(attach(program.pid, "").refusal().contains("statically linked"));
    assert!(attach(u32::MAX, "").refusal().contains("no such process"));

    let stopped = busy("./busy in_read 1");
    assert!(
        shell(&format!("kill -STOP {0}; until grep -q stopped /proc/{0}/status; do :; done", stopped.pid))
            .status
            .success()
    );
    assert!(attach(stopped.pid, "").refusal().contains("kill -CONT"));
}

/// Whether this process may make namespaces, and become other users.
fn is_root() -> bool {
    let is_root = shell("unshare --pid --fork --mount-proc --ipc --net setpriv --reuid 65534 true").status.success();
    if !is_root {
        skipped("root, with the right to make namespaces");
    }
    is_root
}

/// A folder that every user can read, with the binary and the program `older` in it.
fn public_folder() -> tempfile::TempDir {
    build_older();
    let public = tempfile::TempDir::new_in("/tmp").unwrap();
    let copy = format!("cp {LEAKLINE} {}/older {1} && chmod -R a+rX {1}", folder().display(), public.path().display());
    assert!(shell(&copy).status.success());
    public
}

#[test]
fn a_process_in_a_container_is_attached_to_from_the_host() {
    if !is_root() {
        return;
    }
    build_older();
    // The program's file is one that only the container has, and the usual place for the agent can't be written.
    // leakline is copied in too, since its own folder may be among those that are hidden.
    let inside = "{ mount -t tmpfs none /mnt && install /dev/stdin /mnt/leakline; } <\"$2\" && \
                  cp older /mnt/only_here && mount -t tmpfs -o ro none /tmp && mount -t tmpfs none /var/tmp && \
                  exec $0 /mnt/only_here $1 420";
    for (before, scene) in [("env", "keep"), ("env", "lose_in_thread"), ("/mnt/leakline run --dormant", "keep")] {
        let mut container = command("unshare --pid --fork --mount-proc --ipc --net sh -c");
        let mut program = Program::start(container.args([inside, before, scene, LEAKLINE])).in_child();
        let run = program.watch_work("");
        assert_eq!(functions(&run.leak("heap", 4000.0, 1.0)["stack"])[0], "filled");
        assert!(scene != "keep" || run.text.contains("the global server"));
        assert_eq!(program.finish(), "done\n");
    }
}

#[test]
fn run_follows_a_child_into_its_own_pid_namespace() {
    if !is_root() {
        return;
    }
    build_older();
    let run_in = |flags: &str, scene: &str| run(&format!("unshare --pid --fork {flags} ./older {scene} 400"));
    for flags in ["", "--mount-proc --net"] {
        let run = run_in(flags, "keep");
        run.leak("heap", 4000.0, 1.0);
        assert!(run.text.contains("the global server"));
        run_in(flags, "tidy").assert_clean(400);
    }
}

#[test]
fn a_dormant_program_needs_no_ptrace_and_only_its_user_or_root_can_wake_it() {
    if !is_root() {
        return;
    }
    let public = public_folder();
    let as_user = |user: u32, words: &str| {
        let mut command = command(&format!("setpriv --reuid {user} --regid {user} --clear-groups {words}"));
        command.current_dir(&public).env_remove("XDG_CACHE_HOME").env("HOME", "/nonexistent");
        command
    };
    build("cc $FLAGS $SRC/without_ptrace.c -o without_ptrace");
    std::fs::copy(folder().join("without_ptrace"), public.path().join("without_ptrace")).unwrap();
    let owner = || as_user(65534, "./without_ptrace ./leakline");

    let mut plain = Program::start(&mut as_user(65534, "./older keep 420"));
    let refusal = attach_with(owner(), plain.pid, "").refusal();
    assert!(refusal.contains("ptrace is refused here") && refusal.contains("run --dormant"), "{refusal}");
    plain.watch_work("").leak("heap", 4000.0, 1.0);

    for leakline in [owner(), leakline()] {
        let mut dormant = Program::start(&mut as_user(65534, "./leakline run --dormant ./older keep 420"));
        assert!(attach_with(as_user(65533, "./leakline"), dormant.pid, "").refusal().contains("another user's"));
        let watcher = attach_with(leakline, dormant.pid, "");
        dormant.work();
        let run = watcher.interrupt();
        assert!(run.leak("heap", 4000.0, 1.0)["held_by"]["kind"] == "global");
        assert_eq!(dormant.finish(), "done\n");
    }
}

#[test]
fn a_dormant_program_keeps_its_id_and_status_and_can_be_woken_again_and_again() {
    let output = shell("leakline run --dormant sh -c 'echo $$; exit 3' & wait $!; echo $? $!; ls -A");
    let seen = text(&output.stdout);
    let words: Vec<_> = seen.split_whitespace().collect();
    assert!(words.len() == 3 && words[0] == words[2] && words[1] == "3", "{seen}");

    let program = busy("leakline run --dormant ./busy in_malloc 1 2");
    attach(program.pid, "").kill();
    let watcher = attach(program.pid, "");
    assert!(attach(program.pid, "").refusal().contains("another leakline is watching it"));
    watcher.interrupt();
    attach_and_detach(program.pid, 5);
    assert_eq!(program.finish(), "unharmed\n");
}
