//! A heap leak under a recursion has a stack for every way down, and is still one leak.

use super::{Group, grown};
use crate::growth::{self, Floor};
use crate::loops::Loop;
use crate::{Class, Finding, View};
use leakline_recording::{FrameId, Resource, Stack};
use std::collections::BTreeMap;

/// Up to this many ways down are listed one by one, as the first screen of a report has room for.
const MOST_APART: usize = 8;

/// Makes a finding of each group, or one of all those that differ only in their way through a recursion.
pub fn leaks(view: &View, of: &Loop, groups: Vec<Group>) -> Vec<Finding> {
    let (heap, others): (Vec<Group>, Vec<Group>) =
        groups.into_iter().partition(|group| view.site(group[0].0).resource == Resource::Heap);
    let leak = |group: Group| grown(view, of, Class::Leak, group);
    let mut found: Vec<Finding> = others.into_iter().map(leak).collect();

    let mut alike = BTreeMap::<Stack, Vec<Group>>::new();
    for group in heap {
        let fold = group.iter().find(|(id, _)| view.site(*id).folded.is_some());
        let (id, _) = fold.unwrap_or(&group[0]);
        alike.entry(without_recursion(view, &view.site(*id).stack)).or_default().push(group);
    }
    for (stack, groups) in alike {
        let has_fold = groups.iter().flatten().any(|(id, _)| view.site(*id).folded.is_some());
        if groups.len() > MOST_APART || groups.len() > 1 && has_fold {
            // Most of the ways are taken too seldom to have a rate of their own.
            let sites: Group = groups.into_iter().flatten().collect();
            let sum = growth::judge(Floor::sum(sites.iter().map(|(_, one)| &one.floor)), of.proof(1));
            let all = leak(sites);
            found.push(Finding {
                stack,
                rate: if sum.leaks() && all.error.is_none() { sum.rate } else { all.rate },
                ..all
            });
        } else {
            found.extend(groups.into_iter().map(leak));
        }
    }
    found
}

/// The stack without what lies between the innermost and the outermost call of a function.
fn without_recursion(view: &View, stack: &[FrameId]) -> Stack {
    let function = |id: FrameId| {
        let frame = view.stacks.frame(id);
        Some((frame.module, frame.function.as_deref().filter(|_| !view.stacks.is_plumbing(id))?))
    };
    let outermost: rustc_hash::FxHashMap<_, usize> =
        stack.iter().enumerate().filter_map(|(depth, &id)| Some((function(id)?, depth))).collect();
    let (mut kept, mut depth) = (Stack::new(), 0);
    while let Some(&id) = stack.get(depth) {
        kept.push(id);
        depth = function(id).map_or(depth, |function| outermost[&function]) + 1;
    }
    kept
}
