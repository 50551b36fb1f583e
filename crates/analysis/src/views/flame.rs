//! Growth along the call tree: the figures of a flame graph.

use super::Measure;
use leakline_recording::{FrameId, FrameKind, Recording};
use leakline_verdict::{Class, Finding, Judgement};
use rustc_hash::FxHashMap;

/// A smaller part of the whole than this is too thin to draw, and is left to its caller.
const THINNEST: f64 = 0.003;
/// A deeper stack loses its middle.
const MAX_DEPTH: usize = 40;

/// One stack's part of a finding.
#[derive(Clone, Copy, Debug)]
pub struct StackShare<'a> {
    /// Innermost first.
    pub stack: &'a [FrameId],
    /// Of the finding's bytes, from 0 to 1.
    pub bytes: f64,
    /// Of the finding's objects, from 0 to 1.
    pub objects: f64,
}

/// Splits a finding among the stacks of its sites, by the most that each held.
pub fn shares<'a>(recording: &'a Recording, finding: &'a Finding) -> Vec<StackShare<'a>> {
    if finding.is_handle || finding.sites.len() < 2 {
        return vec![StackShare { stack: &finding.stack, bytes: 1.0, objects: 1.0 }];
    }
    let sites = || finding.sites.iter().map(|&id| &recording.processes[finding.process].sites[id as usize]);
    let bytes: f64 = sites().map(|site| site.peak.bytes as f64).sum();
    let objects: f64 = sites().map(|site| site.estimate(site.peak).objects as f64).sum();
    let part =
        |value: u64, total: f64| if total > 0.0 { value as f64 / total } else { 1.0 / finding.sites.len() as f64 };
    sites()
        .map(|site| StackShare {
            stack: &site.stack,
            bytes: part(site.peak.bytes, bytes),
            objects: part(site.estimate(site.peak).objects, objects),
        })
        .collect()
}

/// What the leaks and the plateaus of one measure grew to, by caller.
#[derive(Clone, Debug)]
pub struct Flame {
    /// What it counts.
    pub measure: Measure,
    /// All of it.
    pub total: f64,
    /// Each function comes right before those that it calls, the largest first.
    pub nodes: Vec<FlameNode>,
}

/// One function under one chain of callers.
#[derive(Clone, Copy, Debug)]
pub struct FlameNode {
    /// One of its frames.
    pub frame: FrameId,
    /// How many callers it has.
    pub depth: usize,
    /// How much lies to the left of it.
    pub start: f64,
    /// How much grew under it.
    pub value: f64,
    /// The worst finding under it, as an index into [`Judgement::findings`].
    pub finding: usize,
}

/// The flame graph of each measure in which something grew.
pub fn flames(recording: &Recording, judgement: &Judgement) -> Vec<Flame> {
    let paths = Paths::new(recording, judgement);
    Measure::ALL.into_iter().filter_map(|measure| flame(&paths, measure)).collect()
}

fn flame(paths: &Paths, measure: Measure) -> Option<Flame> {
    let mut tree = Tree { nodes: vec![Branch::default()], index: FxHashMap::default() };
    for (index, finding) in paths.judgement.findings.iter().enumerate() {
        if matches!(finding.class, Class::Leak | Class::Plateau) && Measure::of(finding.resource) == Some(measure) {
            let held = measure.pick(finding.held.bytes, finding.held.objects) as f64;
            for share in shares(paths.recording, finding) {
                tree.add(&paths.of(share.stack), held * measure.pick(share.bytes, share.objects), index);
            }
        }
    }
    let mut flame = Flame { measure, total: tree.nodes[0].value, nodes: Vec::new() };
    tree.lay_out(0, 0, 0.0, &mut flame);
    (flame.total > 0.0 && !flame.nodes.is_empty()).then_some(flame)
}

/// Turns stacks into paths through the call tree.
struct Paths<'a> {
    recording: &'a Recording,
    judgement: &'a Judgement,
    /// For each frame, the first frame of its function. A frame without a name stands for itself.
    function_of: Vec<FrameId>,
}

impl<'a> Paths<'a> {
    fn new(recording: &'a Recording, judgement: &'a Judgement) -> Paths<'a> {
        let mut first_frames = FxHashMap::default();
        let mut function_of = Vec::with_capacity(recording.frames.len());
        for (id, frame) in (0..).zip(&recording.frames) {
            function_of.push(match frame.function.as_deref() {
                Some(name) => *first_frames.entry((frame.module, name)).or_insert(id),
                None => id,
            });
        }
        Paths { recording, judgement, function_of }
    }

    /// The functions of a stack, outermost first. Plumbing is left out, unless there is nothing else.
    fn of(&self, stack: &[FrameId]) -> Vec<FrameId> {
        let function = |&id: &FrameId| self.function_of[id as usize];
        let mut path: Vec<FrameId> = stack.iter().rev().filter(|&&id| self.is_telling(id)).map(function).collect();
        if path.is_empty() {
            path.extend(stack.iter().rev().map(function));
        }
        path.dedup();
        if path.len() > MAX_DEPTH {
            path.drain(MAX_DEPTH / 2..path.len() - MAX_DEPTH / 2);
        }
        path
    }

    fn is_telling(&self, id: FrameId) -> bool {
        let frame = &self.recording.frames[id as usize];
        let is_api_call = frame.kind == FrameKind::Api && frame.function.is_some();
        is_api_call || !self.judgement.plumbing[id as usize]
    }
}

/// The call tree, with what grew under each function.
struct Tree {
    /// The root comes first.
    nodes: Vec<Branch>,
    /// The index of each node, by that of its caller and by its function.
    index: FxHashMap<(usize, FrameId), usize>,
}

#[derive(Default)]
struct Branch {
    frame: FrameId,
    value: f64,
    finding: usize,
    children: Vec<usize>,
}

impl Tree {
    /// Findings must come worst first.
    fn add(&mut self, path: &[FrameId], value: f64, finding: usize) {
        let mut at = 0;
        self.nodes[at].value += value;
        for &frame in path {
            let (caller, new) = (at, self.nodes.len());
            at = *self.index.entry((caller, frame)).or_insert(new);
            if at == new {
                self.nodes.push(Branch { frame, finding, ..Branch::default() });
                self.nodes[caller].children.push(new);
            }
            self.nodes[at].value += value;
        }
    }

    /// Appends what lies under a caller to the flame graph, from `start` on.
    fn lay_out(&self, caller: usize, depth: usize, mut start: f64, flame: &mut Flame) {
        let mut children = self.nodes[caller].children.clone();
        children.retain(|&child| self.nodes[child].value > THINNEST * flame.total);
        children.sort_by(|&a, &b| self.nodes[b].value.total_cmp(&self.nodes[a].value));
        for child in children {
            let Branch { frame, value, finding, .. } = self.nodes[child];
            flame.nodes.push(FlameNode { frame, depth, start, value, finding });
            self.lay_out(child, depth + 1, start, flame);
            start += value;
        }
    }
}
