//! Which retain is never given back.

use leakline_recording::{FrameId, Reference, Site, Stack};

/// The retains of a site's objects that no release balances.
///
/// References are added up along the call tree, and each subtree that sums to zero is dropped. What is left is
/// paired by order: the creation with the last release, and any other release with the nearest retain before it.
pub fn unbalanced(site: &Site) -> Vec<Stack> {
    let references = &site.references;
    let net: i64 = references.iter().fold(0, |sum, reference| sum.saturating_add(reference.count));
    let mut left = Vec::new();
    prune(references, (0..references.len()).collect(), 0, &site.stack, &mut left);
    left.sort_unstable();
    let mut counts: Vec<i64> = left.iter().map(|&index| references[index].count).collect();

    // Objects that are still alive had their creation left out. If all were released at last, it is in `net`.
    let mut creations = i64::try_from(site.left().objects).unwrap_or(i64::MAX).max(net.saturating_neg());
    for count in counts.iter_mut().rev().filter(|count| **count < 0) {
        let paired = creations.min(count.saturating_neg());
        (*count, creations) = (*count + paired, creations - paired);
    }
    for release in 0..counts.len() {
        for retain in (0..release).rev() {
            let paired = counts[retain].min(counts[release].saturating_neg()).max(0);
            (counts[retain], counts[release]) = (counts[retain] - paired, counts[release] + paired);
        }
    }
    let most = counts.iter().copied().max().unwrap_or(0);
    // A few objects are always in the middle of their pass.
    let surplus = left.iter().zip(counts).filter(|&(_, count)| count > 0 && count >= most / 8);
    surplus.map(|(&index, _)| references[index].stack.clone()).filter(|stack| !stack.is_empty()).collect()
}

/// Keeps those of `members` that lie in no subtree that sums to zero. They share their outermost `depth` frames.
/// A subtree that also holds the creation is never dropped.
fn prune(all: &[Reference], mut members: Vec<usize>, depth: usize, creation: &[FrameId], left: &mut Vec<usize>) {
    let frame = |stack: &[FrameId]| stack.len().checked_sub(depth + 1).map(|index| stack[index]);
    members.sort_by_key(|&index| frame(&all[index].stack));
    for branch in members.chunk_by(|&a, &b| frame(&all[a].stack) == frame(&all[b].stack)) {
        let here = frame(&all[branch[0]].stack);
        let creation = if here.is_some() && here == frame(creation) { creation } else { &[] };
        if creation.is_empty() && branch.iter().map(|&index| i128::from(all[index].count)).sum::<i128>() == 0 {
            continue;
        }
        // The depth is bounded, so that a recording with absurd stacks can't exhaust ours.
        if branch.len() == 1 || here.is_none() || depth > 2048 {
            left.extend(branch);
        } else {
            prune(all, branch.to_vec(), depth + 1, creation, left);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::{Amount, Point, Resource};

    fn surplus(references: &[(&[FrameId], i64)]) -> Vec<Stack> {
        let references = references.iter().map(|&(stack, count)| Reference { stack: stack.to_vec(), count }).collect();
        let points = vec![Point { live: Amount { objects: 100, bytes: 0 }, ..Point::default() }];
        unbalanced(&Site { references, points, ..Site::new(Resource::ClMem, vec![1, 0]) })
    }

    #[test]
    fn a_subtree_that_balances_is_dropped() {
        let references: [(&[FrameId], i64); 4] =
            [(&[3, 2, 0], 100), (&[5, 0], 100), (&[4, 2, 0], -100), (&[6, 0], -100)];
        assert_eq!(surplus(&references), [[5, 0]]);
    }

    #[test]
    fn siblings_are_paired_by_order() {
        assert_eq!(surplus(&[(&[2, 0], 100), (&[3, 0], -100), (&[4, 0], 100), (&[5, 0], -100)]), [[4, 0]]);
        assert_eq!(surplus(&[(&[4, 0], 100), (&[2, 0], 100), (&[3, 0], -100), (&[5, 0], -100)]), [[4, 0]]);
    }

    #[test]
    fn a_creation_that_is_never_released_blames_no_retain() {
        assert!(surplus(&[(&[3, 2, 0], 100), (&[4, 2, 0], -100)]).is_empty());
    }
}
