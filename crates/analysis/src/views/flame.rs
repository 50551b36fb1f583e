//! Growth along the call tree.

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
pub struct Share<'a> {
    /// Innermost first.
    pub stack: &'a [FrameId],
    /// Of the finding's bytes, from 0 to 1.
    pub bytes: f64,
    /// Of the finding's objects, from 0 to 1.
    pub objects: f64,
}

/// Splits a finding among the stacks of its sites, by the most that each held.
pub fn shares<'a>(recording: &'a Recording, finding: &'a Finding) -> Vec<Share<'a>> {
    if finding.is_handle || finding.sites.len() < 2 {
        return vec![Share { stack: &finding.stack, bytes: 1.0, objects: 1.0 }];
    }
    let sites = || finding.sites.iter().map(|&id| &recording.processes[finding.process].sites[id as usize]);
    let (bytes, objects) = sites()
        .fold((0.0, 0.0), |(b, o), site| (b + site.peak.bytes as f64, o + site.estimate(site.peak).objects as f64));
    let part =
        |value: u64, total: f64| if total > 0.0 { value as f64 / total } else { 1.0 / finding.sites.len() as f64 };
    sites()
        .map(|site| Share {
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
    // The frames of one function are one node. A frame without a name stands for itself.
    let mut first = FxHashMap::default();
    let function: Vec<FrameId> = (0..)
        .zip(&recording.frames)
        .map(|(id, frame)| {
            frame.function.as_deref().map_or(id, |name| *first.entry((frame.module, name)).or_insert(id))
        })
        .collect();
    let path = |stack: &[FrameId]| {
        let is_call = |id: FrameId| {
            let frame = &recording.frames[id as usize];
            frame.kind == FrameKind::Api && frame.function.is_some()
        };
        let telling = stack.iter().rev().filter(|&&id| !judgement.plumbing[id as usize] || is_call(id));
        let mut path: Vec<FrameId> = telling.map(|&id| function[id as usize]).collect();
        if path.is_empty() {
            path.extend(stack.iter().rev().map(|&id| function[id as usize]));
        }
        path.dedup();
        if path.len() > MAX_DEPTH {
            path.drain(MAX_DEPTH / 2..path.len() - MAX_DEPTH / 2);
        }
        path
    };
    let flame = |measure: Measure| {
        let mut tree = Tree { nodes: vec![Branch::default()], index: FxHashMap::default() };
        for (index, finding) in judgement.findings.iter().enumerate() {
            if matches!(finding.class, Class::Leak | Class::Plateau) && Measure::of(finding.resource) == Some(measure) {
                let held = measure.pick(finding.held.bytes, finding.held.objects) as f64;
                for share in shares(recording, finding) {
                    tree.add(&path(share.stack), held * measure.pick(share.bytes, share.objects), index);
                }
            }
        }
        let mut flame = Flame { measure, total: tree.nodes[0].value, nodes: Vec::new() };
        tree.lay_out(0, 0, 0.0, &mut flame);
        (flame.total > 0.0 && !flame.nodes.is_empty()).then_some(flame)
    };
    Measure::ALL.into_iter().filter_map(flame).collect()
}

struct Tree {
    /// The root comes first.
    nodes: Vec<Branch>,
    /// By caller and function.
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
