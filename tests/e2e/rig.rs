//! Builds the test programs, runs them under leakline, and reads the reports.

#[path = "lacking.rs"]
#[allow(dead_code, reason = "not every set of tests can lack both kinds of part")]
mod lacking;

#[allow(unused_imports, reason = "as above")]
pub use lacking::{not_installed, skipped};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const LEAKLINE: &str = env!("CARGO_BIN_EXE_leakline");
/// A sampled heap takes the same blocks in each run.
pub const SEED: (&str, &str) = ("LEAKLINE_SEED", "1");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Where the programs are built, and where they run.
pub fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs a shell command in [`folder`], once in this test run. `$SRC` holds the sources, and `$FLAGS` is a release build's.
pub fn build(command: &str) {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !built.contains(command) {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", command])
            .current_dir(folder())
            .env("ROOT", ROOT)
            .env("SRC", format!("{ROOT}/tests/programs"));
        let output = shell.env("FLAGS", "-O2 -g -fomit-frame-pointer -pthread").output().unwrap();
        assert!(
            output.status.success(),
            "`{command}` failed; scripts/test installs what it needs\n{}",
            text(&output.stderr)
        );
        built.insert(command.to_owned());
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn leakline() -> Command {
    let mut command = Command::new(LEAKLINE);
    command.current_dir(folder()).env("OCL_ICD_VENDORS", "pocl.icd").env("XDG_CACHE_HOME", folder().join("cache"));
    command.envs([SEED]).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

/// Runs a shell command in a new folder, with leakline and the built programs on the PATH.
pub fn shell(script: &str) -> Output {
    let scratch = TempDir::new().unwrap();
    let path = format!(
        "{}:{}:{}",
        Path::new(LEAKLINE).parent().unwrap().display(),
        folder().display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).current_dir(&scratch).env("PATH", path).env("ROOT", ROOT).env_remove("NO_COLOR");
    shell.envs([SEED]);
    shell.env("OCL_ICD_VENDORS", "pocl.icd").env("XDG_CACHE_HOME", folder().join("cache")).output().unwrap()
}

/// Reads until the text is as wanted, for at most two minutes.
#[track_caller]
pub fn until(mut read: impl FnMut() -> String, is_wanted: impl Fn(&str) -> bool) -> String {
    let started = Instant::now();
    loop {
        let text = read();
        if is_wanted(&text) {
            return text;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "it never came; the last was:\n{text}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A finished run.
pub struct Run {
    pub status: i32,
    pub stdout: String,
    /// The program's stderr, then the text report.
    pub text: String,
    pub json: Value,
    pub scratch: TempDir,
}

/// `leakline run` with these words after it.
pub fn run(words: &str) -> Run {
    run_with(words, |_| {})
}

pub fn run_with(words: &str, change: impl FnOnce(&mut Command)) -> Run {
    let (mut command, scratch) = prepare_run(words);
    change(&mut command);
    Run::after(command.output().unwrap(), scratch)
}

/// The command of a [`run`], and the folder in which it will write `run.leakline`.
pub fn prepare_run(words: &str) -> (Command, TempDir) {
    let scratch = TempDir::new().unwrap();
    let mut command = leakline();
    command.args(["run", "-o"]).arg(scratch.path().join("run.leakline")).args(words.split_whitespace());
    (command, scratch)
}

pub fn host(words: &str) -> Run {
    build_host();
    run(&format!("./host {words}"))
}

pub fn build_host() {
    build("c++ $FLAGS $SRC/host.cpp -o host");
}

pub fn build_endless() {
    build("cc $FLAGS $SRC/endless.c -o endless");
}

pub fn build_opencl() {
    build("cc $FLAGS $SRC/opencl.c -o opencl -lOpenCL");
}

/// Makes Vulkan's loader use Mesa's software driver alone.
pub const LAVAPIPE: (&str, &str) = ("VK_LOADER_DRIVERS_SELECT", "lvp_icd*");

pub fn build_vulkan() {
    build(
        "cc $FLAGS $SRC/vulkan.c -o vulkan -lvulkan; cc $FLAGS -DLOOKED_UP $SRC/vulkan.c -o vulkan_looked_up -lvulkan",
    );
}

/// The stand-ins for CUDA's driver and for the frameworks, and the programs that use them.
pub fn build_stand_ins() {
    build(
        r#"mkdir -p stand-in; cd stand-in; SRC=$SRC/cuda
        cc() { command cc $FLAGS -Wl,--disable-new-dtags,-rpath,'$ORIGIN' -L. "$@"; }
        cc -shared -fPIC $SRC/driver.c -o libcuda.so.1 -Wl,-Bsymbolic,-soname,libcuda.so.1
        cc -shared -fPIC $SRC/c10.c -o libc10.so
        cc -shared -fPIC $SRC/c10_cuda.c -o libc10_cuda.so -lc10 -l:libcuda.so.1
        cc -shared -fPIC $SRC/cublas.c -o libcublas.so -l:libcuda.so.1
        cc -shared -fPIC $SRC/opaque_pool.c -o libtensorflow_framework.so -l:libcuda.so.1
        cc $SRC/scenes.c -o scenes -lc10_cuda -lc10 -lcublas -l:libcuda.so.1
        cc $SRC/rarer.c -o rarer -l:libcuda.so.1
        cc -shared -fPIC $SRC/plugin.c -o plugin.so -l:libcuda.so.1
        with_symbol() {
            mkdir -p $1; cp libcuda.so.1 libcublas.so $1; name=_ZN3c1027reportMemoryUsageToProfilerEPv
            cc -shared -fPIC -D${name}lmmNS_6DeviceE=$name$2 $SRC/c10.c -o $1/libc10.so
            cc -shared -fPIC -D${name}lmmNS_6DeviceE=$name$2 $SRC/c10_cuda.c -o $1/libc10_cuda.so -lc10 -l:libcuda.so.1
            cp scenes $1
        }
        with_symbol old lllNS_6DeviceE; with_symbol unknown lmmmNS_6DeviceE
        cc -DLINKED $SRC/routes.c -o linked -l:libcuda.so.1 -ldl
        cc $SRC/routes.c -o routes -ldl
        cc -DPLUGIN -shared -fPIC $SRC/frameworks.cpp -o libxla_cuda_plugin.so -l:libcuda.so.1 -lstdc++
        cc $SRC/frameworks.cpp -o frameworks -lxla_cuda_plugin -l:libcuda.so.1 -lstdc++ -ldl"#,
    );
}

pub fn opencl(words: &str) -> Run {
    build_opencl();
    run(&format!("./opencl {words}"))
}

/// The number of the line of a test program that is marked `line: NAME`.
pub fn line_of(file: &str, name: &str) -> u64 {
    let source = std::fs::read_to_string(format!("{ROOT}/tests/programs/{file}")).unwrap();
    let is_marked = |line: &str| line.split("line: ").nth(1).is_some_and(|rest| rest.split(' ').next() == Some(name));
    source.lines().position(is_marked).unwrap() as u64 + 1
}

/// The functions of a stack that are not plumbing.
pub fn functions(stack: &Value) -> Vec<&str> {
    own_frames(stack)
        .into_iter()
        .map(|frame| frame["function"].as_str().unwrap_or("?").split('(').next().unwrap())
        .collect()
}

pub fn own_frames(stack: &Value) -> Vec<&Value> {
    stack.as_array().unwrap().iter().filter(|frame| frame["plumbing"] == false).collect()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, slack: f64) {
    let value = value.as_f64().unwrap();
    assert!((value - expected).abs() <= slack * expected, "{value} is not within {slack} of {expected}");
}

impl Run {
    pub fn after(output: Output, scratch: TempDir) -> Run {
        let mut run = Run {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            text: text(&output.stderr),
            json: Value::Null,
            scratch,
        };
        // Shown if the test fails.
        eprintln!("{}", run.text);
        run.json = serde_json::from_str(&run.report(&["--format", "json"])).unwrap();
        run
    }

    pub fn report(&self, flags: &[&str]) -> String {
        let output =
            leakline().arg("report").arg(self.scratch.path().join("run.leakline")).args(flags).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout)
    }

    pub fn recording(&self) -> leakline_recording::Recording {
        leakline_recording::read(std::fs::File::open(self.scratch.path().join("run.leakline")).unwrap()).unwrap()
    }

    pub fn findings(&self, class: &str) -> Vec<&Value> {
        self.json["findings"].as_array().unwrap().iter().filter(|finding| finding["class"] == class).collect()
    }

    #[track_caller]
    pub fn only(&self, class: &str) -> &Value {
        let found = self.findings(class);
        assert_eq!(found.len(), 1, "findings of class {class}");
        found[0]
    }

    /// Checks that there is one leak, of this size, and no misuse.
    #[track_caller]
    pub fn leak(&self, resource: &str, bytes: f64, objects: f64) -> &Value {
        let leak = self.only("leak");
        assert_eq!((self.json["verdict"].as_str(), leak["resource"].as_str()), (Some("leak"), Some(resource)));
        assert_near(&leak["bytes_per_pass"], bytes, 0.05);
        assert_near(&leak["objects_per_pass"], objects, 0.05);
        assert!(self.findings("misuse").is_empty());
        leak
    }

    #[track_caller]
    pub fn assert_clean(&self, passes: u64) {
        assert_eq!(
            (self.status, self.json["verdict"].as_str(), self.json["passes"].as_u64()),
            (0, Some("clean"), Some(passes))
        );
        assert!(self.findings("misuse").is_empty());
    }

    #[track_caller]
    pub fn assert_inconclusive(&self, why: &str) {
        assert_eq!(self.json["verdict"], "inconclusive");
        assert!(self.text.contains("INCONCLUSIVE") && self.text.contains(why), "no `{why}`");
    }
}
