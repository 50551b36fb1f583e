//! The owner of a leak is whoever keeps it. Its maker is the owner only when nothing better is known.

use super::ties::GrowingLines;
use crate::constants::SLIGHT;
use crate::loops::clock::hits_within;
use crate::{Finding, Owner, Role, View, findings};
use leakline_recording::{FrameId, HeldBy, HolderKind, Origin, Resource, Step, StepKind};
use std::collections::BTreeSet;

/// An extension must have been at work at least this often to be suspected for that.
const FEWEST_HITS: u64 = 2;

/// Makes a leak's keeper its owner, if one is known.
pub fn assign(view: &View, growing: &GrowingLines, leak: &mut Finding) {
    leak.handed_to = suspected_extensions(view, leak);
    // A retain that nothing balances has named the keeper already, and a driver's leak is in no container of the program.
    if !leak.retains.is_empty() || leak.owner.role == Role::Driver {
        return;
    }
    if let Some([only]) = leak.handed_to.as_deref() {
        leak.owner = Owner { module: only.clone(), role: Role::Library };
    } else if let Some(keeper) = leak.held_by.as_ref().and_then(|held_by| filler(view, growing, held_by)) {
        leak.owner = keeper;
    }
}

/// The containers that hold much of a leak, besides the one that it is named for. A finding is split only by the user's
/// own containers, so it may fill several of a library's.
pub fn other_containers(view: &View, leak: &Finding) -> Vec<String> {
    let sites = leak.sites.iter().map(|&id| view.site(id));
    let large = sites.filter(|site| site.peak.bytes as f64 * SLIGHT >= leak.held.bytes as f64);
    let names: BTreeSet<&str> = large.filter_map(|site| site.held_by.as_ref()?.container_name()).collect();
    names.into_iter().filter(|&name| Some(name) != leak.container_name()).map(str::to_owned).collect()
}

/// The module whose code fills the container of a holder.
fn filler(view: &View, growing: &GrowingLines, held_by: &HeldBy) -> Option<Owner> {
    let container = match held_by.kind {
        HolderKind::Python => held_by.path.first(),
        HolderKind::Global | HolderKind::Stack => growing.split(view, &held_by.path).1.first(),
        _ => None,
    }?;
    // A private allocator's mapping has the containers of all its callers, and whoever reserved it need fill none.
    let mappings = || view.sites().filter(|(_, site)| site.resource == Resource::Mmap);
    let is_mapping = |step: &Step| step.kind == StepKind::Block && mappings().any(|(_, site)| site.stack == step.stack);
    if is_mapping(container) || held_by.kind == HolderKind::Python && held_by.path.last().is_some_and(is_mapping) {
        return None;
    }
    match &container.stack[..] {
        [] => Some(Owner { module: container.module.clone()?, role: Role::Program }),
        stack => Some(view.stacks.owner_of(stack)).filter(|owner| owner.role != Role::Driver),
    }
}

/// Whether a container in Python is one that the user's code fills, if need be through the standard library.
pub fn is_filled_by_user(view: &View, held_by: &HeldBy) -> bool {
    let is_outside_standard = |id: &&FrameId| {
        view.stacks.is_python(**id) && view.stacks.module(**id).is_some_and(|module| module.origin != Origin::Standard)
    };
    let name = held_by.path.first().filter(|_| held_by.kind == HolderKind::Python);
    name.is_some_and(|name| match name.stack.iter().find(is_outside_standard) {
        // An extension fills its own containers in the midst of the user's line.
        Some(&frame) => view.stacks.is_program(frame) && view.stacks.owner_of(&name.stack).role == Role::Program,
        None => name.module.is_some(),
    })
}

/// A Python object that the user's code made, and that lives with no referrer, was handed to native code which never
/// dropped its reference. These are the extensions that were at work under the same file, as often as it leaked. One
/// that allocates nothing is not seen at work, so failing those, it is the ones that were loaded.
fn suspected_extensions<'a>(view: &View<'a>, leak: &'a Finding) -> Option<Vec<String>> {
    let is_lost = leak.lost || leak.held_by.as_ref().is_some_and(|held_by| held_by.kind == HolderKind::Nothing);
    let is_interpreters = |&id: &FrameId| {
        view.stacks.module(id).is_some_and(|module| matches!(module.origin, Origin::Interpreter | Origin::Standard))
    };
    let made_by = leak.stack.iter().copied().find(|id| !is_interpreters(id));
    let is_object = leak.resource == Resource::Heap && is_lost && findings::is_object(view, leak.sites[0]);
    let made_at = made_by.filter(|&id| is_object && view.stacks.is_python(id) && view.stacks.is_program(id))?;
    let at_work = extensions_at_work(view, leak, made_at);
    let loaded: BTreeSet<&str> =
        leak.held_by.iter().flat_map(|held_by| &held_by.extensions).map(String::as_str).collect();
    // A framework that nearly every program uses is the last to suspect.
    let but_frameworks = |names: &BTreeSet<&'a str>| {
        names.iter().copied().filter(|name| !view.names.wrapper_packages.has(name)).collect()
    };
    let suspects = [but_frameworks(&at_work), but_frameworks(&loaded), at_work, loaded]
        .into_iter()
        .find(|names| !names.is_empty());
    Some(suspects.unwrap_or_default().into_iter().map(str::to_owned).collect())
}

/// The extensions that allocated under the file of the frame `made_at`, about as often as a leak was made there.
fn extensions_at_work<'a>(view: &View<'a>, leak: &Finding, made_at: FrameId) -> BTreeSet<&'a str> {
    let first = view.site(leak.sites[0]);
    let least_hits = (first.hits().min(leak.passes.unwrap_or(0)) / 2).max(FEWEST_HITS) as f64;
    let is_same_file = |&id: &FrameId| view.stacks.module(id) == view.stacks.module(made_at);
    let mut names = BTreeSet::new();
    for (_, site) in view.sites() {
        if hits_within(site, first.span()) >= least_hits && site.stack.iter().any(is_same_file) {
            let modules = site.stack.iter().filter_map(|&id| view.stacks.module(id));
            let extensions = modules.filter(|module| module.is_extension() && module.origin != Origin::Standard);
            names.extend(extensions.map(|module| module.package.as_deref().unwrap_or(module.name())));
        }
    }
    names
}
