//! Moves stacks from the ranks' recordings into the merged one, where each frame and module is kept once.

use leakline_recording::{Device, Frame, FrameId, HeldBy, Module, Process, Recording, Site, Stack};
use leakline_verdict::{Failure, Finding};
use rustc_hash::FxHashMap;

/// The merged recording, with [`Judgement::plumbing`](leakline_verdict::Judgement::plumbing) for its frames.
#[derive(Default)]
pub struct Target {
    pub recording: Recording,
    pub plumbing: Vec<bool>,
    modules: FxHashMap<Module, u32>,
    frames: FxHashMap<(Frame, bool), FrameId>,
}

impl Target {
    /// Adds the module if it is new.
    fn module_id(&mut self, module: &Module) -> u32 {
        *self.modules.entry(module.clone()).or_insert_with(|| {
            self.recording.modules.push(module.clone());
            self.recording.modules.len() as u32 - 1
        })
    }

    /// Adds the frame if it is new. Its module must be the target's already.
    fn frame_id(&mut self, frame: Frame, is_plumbing: bool) -> FrameId {
        *self.frames.entry((frame, is_plumbing)).or_insert_with_key(|(frame, _)| {
            self.recording.frames.push(frame.clone());
            self.plumbing.push(is_plumbing);
            self.plumbing.len() as FrameId - 1
        })
    }
}

/// Copies the frames of one rank to the target. Each method changes the ids in what it is given to the target's.
pub struct Copier<'a> {
    from: &'a Recording,
    plumbing: &'a [bool],
    to: &'a mut Target,
    /// For each frame of the rank, its id in the target, once it has been copied.
    known: Vec<Option<FrameId>>,
}

impl<'a> Copier<'a> {
    pub fn new(from: &'a Recording, plumbing: &'a [bool], to: &'a mut Target) -> Copier<'a> {
        Copier { from, plumbing, to, known: vec![None; from.frames.len()] }
    }

    fn frame(&mut self, id: usize) -> FrameId {
        if let Some(known) = self.known[id] {
            return known;
        }
        let mut frame = self.from.frames[id].clone();
        frame.module = frame.module.map(|module| self.to.module_id(&self.from.modules[module as usize]));
        *self.known[id].insert(self.to.frame_id(frame, self.plumbing[id]))
    }

    pub fn stacks<'s>(&mut self, stacks: impl IntoIterator<Item = &'s mut Stack>) {
        for id in stacks.into_iter().flatten() {
            *id = self.frame(*id as usize);
        }
    }

    fn holder(&mut self, held_by: &mut Option<HeldBy>) {
        self.stacks(held_by.iter_mut().flat_map(|held_by| &mut held_by.path).map(|step| &mut step.stack));
    }

    pub fn finding(&mut self, finding: &mut Finding) {
        self.stacks(finding.retains.iter_mut().chain([&mut finding.stack]));
        self.stacks(finding.misuse.iter_mut().flat_map(|misuse| [&mut misuse.created, &mut misuse.other]));
        self.holder(&mut finding.held_by);
    }

    pub fn failure(&mut self, failure: &mut Failure) {
        self.stacks(failure.holders.iter_mut().map(|holder| &mut holder.stack).chain([&mut failure.stack]));
    }

    pub fn process(&mut self, process: &mut Process) {
        self.stacks(process.misuses.iter_mut().flat_map(|one| [&mut one.stack, &mut one.created, &mut one.other]));
        self.stacks(process.shared_streams.iter_mut().flat_map(|shared| &mut shared.stacks));
        self.stacks(process.out_of_memory.iter_mut().map(|failure| &mut failure.stack));
        for site in &mut process.sites {
            self.stacks(site.references.iter_mut().map(|reference| &mut reference.stack).chain([&mut site.stack]));
            self.holder(&mut site.held_by);
        }
    }

    /// As much of a finding's process as reports need: its sites, in the finding's order, without their histories.
    pub fn outline(&mut self, finding: &Finding) -> Process {
        let of = &self.from.processes[finding.process];
        let sites = finding.sites.iter().map(|&id| &of.sites[id as usize]);
        let bare =
            |site: &Site| Site { peak: site.estimate(site.peak), ..Site::new(site.resource, site.stack.clone()) };
        let mut process = Process {
            pid: of.pid,
            executable: of.executable.clone(),
            is_root: of.is_root,
            devices: of.devices.iter().map(|device| Device { memory: None, ..device.clone() }).collect(),
            sites: sites.map(bare).collect(),
            ..Process::default()
        };
        self.process(&mut process);
        process
    }
}
