//! Recordings that are made up in code, for what no small program would give.

use crate::rig::{leakline, text};
use leakline_recording::*;
use leakline_report::Report;
use leakline_verdict::Judgement;
use serde_json::Value;
use std::path::PathBuf;
use std::process::Output;
use tempfile::TempDir;

pub const FORMATS: [&str; 6] = ["text", "json", "html", "markdown", "pprof", "sarif"];
/// The logical time that one pass takes.
pub const PASS: u64 = 1_000_000;

/// A program with a loop, to which leaks can be added.
pub struct Made {
    pub recording: Recording,
    passes: u64,
}

impl Made {
    pub fn new(passes: u64) -> Made {
        let run = Run { command: vec!["./app".into()], exit: Exit::Status(0), ..Run::default() };
        let events = (passes + 2) * PASS;
        let process = Process { executable: "/opt/app".into(), is_root: true, events, ..Process::default() };
        let mut made = Made { recording: Recording { run, processes: vec![process], ..Recording::default() }, passes };
        let stack = made.stack("app:work app:main");
        made.site(Resource::Heap, stack, 64, |_| 0);
        made
    }

    /// From words such as `libfoo.so:load`, innermost first. Without a function, the frame is of a stripped module.
    pub fn stack(&mut self, words: &str) -> Stack {
        words
            .split(' ')
            .map(|word| word.split_once(':').unwrap())
            .map(|(module, name)| self.frame(module, name))
            .collect()
    }

    pub fn frame(&mut self, module: &str, function: &str) -> FrameId {
        let (Recording { modules, frames, .. }, path) = (&mut self.recording, format!("/opt/{module}"));
        let at = modules.iter().position(|known| known.path == path).unwrap_or_else(|| {
            modules.push(Module { path, build_id: format!("b1d{}", modules.len()), ..Module::default() });
            modules.len() - 1
        });
        let function = Some(function.to_owned()).filter(|name| !name.is_empty());
        frames.push(Frame {
            module: Some(at as u32),
            offset: 0x1000 + frames.len() as u64,
            file: function.as_ref().map(|name| format!("/src/{name}.c")),
            line: function.as_ref().map(|_| 7),
            function,
            ..Frame::default()
        });
        frames.len() as FrameId - 1
    }

    /// A site that is hit in every pass. `kept` says how many objects it keeps from so many passes.
    pub fn site(&mut self, resource: Resource, stack: Stack, bytes: u64, kept: impl Fn(u64) -> u64) -> &mut Site {
        let (sites, amount) =
            (&mut self.recording.processes[0].sites, |objects| Amount { objects, bytes: objects * bytes });
        let offset = sites.len() as u64;
        // A recording has a bounded number of checkpoints for each site.
        let stride = self.passes.div_ceil(1000);
        let checkpoints = (1..=self.passes).filter(|&pass| pass == 1 || (self.passes - pass).is_multiple_of(stride));
        let point = |pass: u64| {
            let before = kept(pass - 1);
            Point {
                time: pass * PASS + offset,
                hits: pass,
                live: amount(before + 1),
                low: amount(kept(pass.saturating_sub(stride))),
            }
        };
        let (mut points, left): (Vec<_>, _) = (checkpoints.map(point).collect(), amount(kept(self.passes)));
        let (last, end) = (points[points.len() - 1], (self.passes + 1) * PASS);
        points.extend((left != last.live).then_some(Point { time: end, live: left, low: left, ..last }));
        sites.push(Site { points, peak: last.live, bursts: self.passes, ..Site::new(resource, stack) });
        sites.last_mut().unwrap()
    }

    pub fn leak(&mut self, resource: Resource, stack: &str, bytes: u64) -> &mut Site {
        let stack = self.stack(stack);
        self.site(resource, stack, bytes, |passes| passes)
    }

    pub fn with(mut self, resource: Resource, stack: &str, bytes: u64) -> Made {
        self.leak(resource, stack, bytes);
        self
    }

    /// The text report, after `change` has put into the judgement what the test is about.
    pub fn text_with(&self, change: impl FnOnce(&mut Judgement)) -> String {
        let (mut judgement, mut out) = (leakline_verdict::judge(&self.recording), Vec::new());
        change(&mut judgement);
        judgement.settle();
        let report = Report { recording: &self.recording, judgement: &judgement, file: "", all: false };
        leakline_report::text(report, &mut out).unwrap();
        anstream::adapter::strip_str(&text(&out)).to_string()
    }

    pub fn save(&self) -> Saved {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("run.leakline");
        write(&self.recording, std::fs::File::create(&path).unwrap()).unwrap();
        Saved { folder, path }
    }
}

/// A recording in a folder of its own.
pub struct Saved {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl From<crate::rig::Run> for Saved {
    fn from(run: crate::rig::Run) -> Saved {
        Saved { path: run.scratch.path().join("run.leakline"), folder: run.scratch }
    }
}

impl Saved {
    pub fn try_report(&self, flags: &[&str]) -> Output {
        leakline().arg("report").arg(&self.path).args(flags).output().unwrap()
    }

    /// Writes the report to a file, and returns its path.
    #[track_caller]
    pub fn file(&self, format: &str, flags: &[&str]) -> PathBuf {
        let path = self.folder.path().join(format!("report.{format}"));
        let output = self.try_report(&[&["--format", format, "-o", path.to_str().unwrap()], flags].concat());
        assert!(output.status.success(), "{}", text(&output.stderr));
        path
    }

    /// For pprof, the text of the unpacked profile.
    #[track_caller]
    pub fn report(&self, format: &str, flags: &[&str]) -> String {
        let path = self.file(format, flags);
        match format {
            "pprof" => text(&crate::rig::shell(&format!("gunzip <{}", path.display())).stdout),
            _ => std::fs::read_to_string(path).unwrap(),
        }
    }

    pub fn json(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.report("json", flags)).unwrap()
    }

    /// `leakline diff`, with this as the first run.
    pub fn diff(&self, after: &Saved, flags: &[&str]) -> Output {
        leakline().arg("diff").args([&self.path, &after.path]).args(flags).output().unwrap()
    }
}

/// What would act in HTML, Markdown, SARIF or a terminal.
pub const MARKUP: &str = "</script><img src=x onerror=window.ran=1>\"'&amp;```[a](b)|*c*{0}\x1b[2J\u{9b}\u{202e}\n# d";

/// A run in which every name is [`MARKUP`].
pub fn full_of_markup() -> Saved {
    let mut made = Made::new(50);
    let stack = vec![made.frame(&MARKUP.replace('/', ""), MARKUP), made.frame("app", "main")];
    let named = |kind| Step { kind, name: Some(MARKUP.into()), module: Some(MARKUP.into()), ..Step::default() };
    let path = vec![named(StepKind::Global), Step { stack: stack.clone(), ..named(StepKind::Block) }];
    made.site(Resource::Heap, stack.clone(), 9000, |passes| passes).held_by =
        Some(HeldBy { kind: HolderKind::Global, path, ..HeldBy::default() });
    let (run, process) = (&mut made.recording.run, &mut made.recording.processes[0]);
    run.command.push(MARKUP.into());
    run.unwatched.push(MARKUP.into());
    run.environment.insert(MARKUP.into(), MARKUP.into());
    (run.system, run.version) = (MARKUP.into(), MARKUP.into());
    run.excerpts.push(Excerpt { file: format!("/src/{MARKUP}.c"), first_line: 7, lines: vec![MARKUP.into()] });
    process.devices.push(Device {
        name: MARKUP.into(),
        driver: Some(MARKUP.into()),
        ..Device::new(leakline_recording::Api::Opencl)
    });
    process.out_of_memory = Some(OutOfMemory { code: -4, stack, ..OutOfMemory::default() });
    made.recording.modules[1].build_id = MARKUP.into();
    made.save()
}
