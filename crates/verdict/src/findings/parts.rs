//! Leaks that are only parts of one thing, and are folded into one finding.

use super::Gathered;
use crate::{Class, Finding, View};
use leakline_recording::{FrameId, Resource};

/// Memory, its mapping and its addresses, lost under one line of the program, are one leak.
pub fn fold_parts(view: &View, found: &mut Vec<Finding>) {
    let callers = |leak: &Finding| {
        let own = view.own_stack(leak.sites[0]);
        (own.first().map(|&frame| &view.stacks.frame(frame).function), own.get(1..))
    };
    for &kind in Resource::ALL {
        let Some(part) = kind.part() else { continue };
        for lost in found.extract_if(.., |leak| leak.resource == kind).collect::<Vec<_>>() {
            match found.iter_mut().find(|leak| part.of.contains(&leak.resource) && callers(leak) == callers(&lost)) {
                Some(whole) => whole.keep(kind, lost.rate),
                None => found.push(lost),
            }
        }
    }
}

/// The room that a container of Python's takes for more entries is a part of what those entries cost on the heap. It
/// is no finding of its own, unless the entries are as small.
pub fn fold_containers(gathered: &mut Gathered) {
    let is_on_heap = |leak: &Finding| leak.class == Class::Leak && leak.resource == Resource::Heap;
    let is_table = |leak: &Finding| is_on_heap(leak) && leak.held.objects <= 1 && leak.is_small();
    let same_holder = |a: &Finding, b: &Finding| {
        a.span == b.span && a.container_name().is_some() && a.container_name() == b.container_name()
    };
    for index in (0..gathered.findings.len()).rev() {
        let found = &gathered.findings;
        let table = &found[index];
        let mut others = found.iter().filter(|other| other.class == Class::Leak && same_holder(other, table));
        if !is_table(table) || others.all(Finding::is_small) {
            continue;
        }
        let are_entries = |other: &Finding| is_on_heap(other) && other.held.objects > 1 && same_holder(other, table);
        let Some(at) = found.iter().position(are_entries) else { continue };
        let table = gathered.take(index);
        let entries = &mut gathered.findings[at - usize::from(at > index)];
        entries.rate.bytes += table.rate.bytes;
        entries.held = entries.held + table.held;
        entries.gained = entries.gained.saturating_add(table.gained);
        entries.sites.extend(table.sites);
    }
}

/// A library that gives out handles, and the name of a function that calls it.
type Caller<'a> = (usize, &'a Option<String>);

/// Where a leak's stack enters a library that gives out handles.
struct Entry<'a> {
    /// The index in the stack of the library's outermost frame.
    depth: usize,
    /// That frame's function makes a handle.
    makes_handle: bool,
    calling_frame: FrameId,
    caller: Caller<'a>,
}

fn entry_of<'a>(view: &View<'a>, leak: &Finding) -> Option<Entry<'a>> {
    let library_of = |frame: FrameId| view.names.handle_libraries.position(view.stacks.module(frame)?.name());
    let depth = leak.stack.iter().rposition(|&frame| library_of(frame).is_some())?;
    let function = view.stacks.frame(leak.stack[depth]).function.as_deref()?;
    let calling_frame = *leak.stack[depth + 1..].iter().find(|&&frame| !view.stacks.is_plumbing(frame))?;
    let caller = (library_of(leak.stack[depth])?, &view.stacks.frame(calling_frame).function);
    Some(Entry { depth, makes_handle: view.names.handle_makers.has(function), calling_frame, caller })
}

/// All that a library made for a handle is one leak, and the fault of the caller who never destroyed the handle.
pub fn fold_handles(view: &View, found: &mut Vec<Finding>) {
    let weight = |leak: &Finding| (leak.resource.is_device_memory(), leak.cost());
    found.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
    // What the same function makes the library allocate later, such as a workspace, belongs to the handle too.
    let entries = found.iter().filter_map(|leak| entry_of(view, leak));
    let makers: Vec<Caller> = entries.filter(|entry| entry.makes_handle).map(|entry| entry.caller).collect();
    let mut places: Vec<(Caller, usize)> = Vec::new();
    for leak in std::mem::take(found) {
        let Some(entry) = entry_of(view, &leak).filter(|entry| makers.contains(&entry.caller)) else {
            found.push(leak);
            continue;
        };
        let Some(&(_, place)) = places.iter().find(|(caller, _)| *caller == entry.caller) else {
            places.push((entry.caller, found.len()));
            found.push(Finding {
                owner: view.stacks.owner_at(entry.calling_frame),
                stack: leak.stack[entry.depth..].to_vec(),
                is_handle: true,
                ..leak
            });
            continue;
        };
        let whole = &mut found[place];
        whole.driver_host_rate += leak.driver_host_rate;
        if leak.resource == whole.resource {
            whole.rate += leak.rate;
            whole.held = whole.held + leak.held;
        } else {
            whole.keep(leak.resource, leak.rate);
        }
    }
}
