//! The lines of one function are one finding, unless they fill different holders. Then one fix would not end them all.

use super::Group;
use crate::View;
use crate::causes::is_filled_by_user;
use leakline_recording::{FrameId, HolderKind, Site, SiteId};

/// What tells a site's holder from another, if it is sure and the program's own. A library's tables beside a Python
/// container, and a stack beside a global, often hold parts of one thing.
fn holder<'a>(view: &View, site: &'a Site) -> Option<(HolderKind, Option<&'a str>)> {
    let held_by = site.held_by.as_ref().filter(|held_by| held_by.is_of_most() && site.folded.is_none())?;
    let is_native = !site.stack.iter().any(|&frame| view.stacks.is_python(frame));
    let name = match held_by.kind {
        HolderKind::Python if is_filled_by_user(view, held_by) => held_by.container_name(),
        HolderKind::Global if is_native => Some(held_by.path.first()?.name.as_deref()?),
        HolderKind::Nothing if is_native => None,
        _ => return None,
    };
    Some((held_by.kind, name))
}

/// Splits a group by holder. The first part has the site that gained the most. A site whose holder is not known goes
/// with the others of its line, or else with that part.
pub fn apart(view: &View, mut group: Group) -> Vec<Group> {
    group.sort_by(|(_, a), (_, b)| b.floor.main().gain().total_cmp(&a.floor.main().gain()));
    let line = |id: SiteId| view.own_stack(id).first().map(|&frame: &FrameId| view.stacks.frame(frame).line);
    let known: Vec<_> = group.iter().filter_map(|&(id, _)| Some((line(id), holder(view, view.site(id))?))).collect();
    let of_line = |id: SiteId| known.iter().find(|(of, _)| *of == line(id)).map(|&(_, holder)| holder);

    let mut parts: Vec<(_, Group)> = Vec::new();
    for (id, growth) in group {
        let own = holder(view, view.site(id)).or_else(|| of_line(id));
        let holder = own.or_else(|| parts.first().map_or(known.first().map(|known| known.1), |first| first.0));
        match parts.iter_mut().find(|(of, _)| *of == holder) {
            Some((_, part)) => part.push((id, growth)),
            None => parts.push((holder, vec![(id, growth)])),
        }
    }
    parts.into_iter().map(|(_, part)| part).collect()
}
