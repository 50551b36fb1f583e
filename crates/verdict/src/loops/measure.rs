//! The facts about one loop: its passes, its line, how long it takes and what it does.

use super::clock::hits_within;
use super::unrolled::Unrolled;
use super::{Loop, OwnSites, Place, count, python_counter, wall};
use crate::View;
use crate::constants::BYTE_MS;
use leakline_recording::{Amount, FrameId, Keeper, Resource, Site, SiteId, Stack};

/// A call has gone on to other things if it hit this many new sites. One or two may be its way of returning.
const NEW_SITES: usize = 3;
/// In a sample it takes more: as many again as chance brings in so many passes.
const CHANCE_PASSES: usize = 4;
/// That chance is measured in the last of this many parts of the loop.
const LATE_PARTS: usize = 4;

/// The loop whose passes end at the marks of a site. Marks beat inference: each phase with enough of them is a loop,
/// whatever else repeats.
pub fn marked(view: &View, clock: SiteId) -> Loop {
    let site = view.site(clock);
    let phase =
        site.stack.first().and_then(|&frame| view.stacks.frame(frame).function.clone()).filter(|name| !name.is_empty());
    let (span, stack) = (site.span(), site.stack.clone());
    let duration_ms = wall::duration_ms(view.process, span);
    Loop { passes: site.hits(), clock, stack, span, duration_ms, is_marked: true, phase, ..Loop::default() }
}

/// The loop whose passes these clocks count, if there are any.
pub fn inferred(view: &View, own: &OwnSites, unrolled: &Unrolled, clocks: &[SiteId]) -> Option<Loop> {
    let exact: Vec<SiteId> = clocks.iter().copied().filter(|&id| view.site(id).estimated_hits.is_none()).collect();
    let ((passes, clock), error) = match (&exact[..], clocks) {
        (_, []) => return None,
        ([], _) => count::estimate(view, clocks),
        _ => {
            let (voted, clock) = count::passes(view, unrolled, &exact);
            let passes = python_counter::passes(view, own, &exact, clock, voted).unwrap_or(voted);
            let once_a_pass = if passes == voted { None } else { python_counter::clock_of(view, &exact, passes) };
            ((passes, once_a_pass.unwrap_or(clock)), 0.0)
        }
    };
    let span = view.span(clock);
    let is_frequent = |site: &Site| hits_within(site, span) >= passes as f64 / 2.0;
    let gained = gained(view, span);
    Some(Loop {
        passes,
        error,
        clock,
        stack: line_of_pass(view, clocks, clock),
        span,
        duration_ms: wall::duration_ms(view.process, span) + gained.bytes as f64 * BYTE_MS,
        launches: view.sites().any(|(id, site)| site.launches && view.is_active(id, span) && is_frequent(site)),
        calls_device: clocks.iter().any(|&id| view.site(id).resource == Resource::Call),
        kept: gained.objects as f64 / work(view, own, span),
        place: place(view, own, clocks, span, passes),
        ..Loop::default()
    })
}

/// How many hits the program's own sites had in a stretch of time.
pub fn work(view: &View, own: &OwnSites, span: (u64, u64)) -> f64 {
    let active = own.iter().filter(|&&(id, _)| view.is_active(id, span));
    active.map(|(_, site)| hits_within(site, span) * site.weight()).sum()
}

/// What the program gained in a stretch of time, apart from its imports.
fn gained(view: &View, span: (u64, u64)) -> Amount {
    let held_at = |site: &Site, time| site.point_at(time).map(|point| point.low).unwrap_or_default();
    let of_site = |site: &Site| site.estimate(held_at(site, span.1) - held_at(site, span.0));
    let is_programs = |&(id, site): &(SiteId, &Site)| {
        let blame = view.blame(id);
        !blame.in_driver && !blame.at_start_or_end && site.keeper == Keeper::Program && !site.resource.is_command()
    };
    view.sites().filter(|&(id, _)| view.is_active(id, span)).filter(is_programs).map(|(_, site)| of_site(site)).sum()
}

/// A site's stack from the innermost line of the user's code outward. Empty if there is none.
pub fn users_line<'a>(view: &View<'a>, id: SiteId) -> &'a [FrameId] {
    let stack = view.own_stack(id);
    &stack[stack.iter().position(|&frame| view.stacks.is_program(frame)).unwrap_or(stack.len())..]
}

/// Whether the user's code allocates at a site itself, and not through Python code of a library or a wrapper.
pub fn is_made_by_user(view: &View, id: SiteId) -> bool {
    let mut frames = view.site(id).stack.iter().copied();
    match frames.find(|&frame| view.stacks.is_python(frame)) {
        Some(innermost) => view.stacks.is_program(innermost),
        None => {
            view.process.python.is_none()
                && view.own_stack(id).first().is_some_and(|&frame| view.stacks.is_program(frame))
        }
    }
}

/// A line that runs once in each pass: of those with the clock's count, the outermost at which the stacks part.
fn line_of_pass(view: &View, clocks: &[SiteId], clock: SiteId) -> Stack {
    // In Python, the native frames of an extension are no line to show.
    let has_python = view.site(clock).stack.iter().any(|&frame| view.stacks.is_python(frame));
    let is_line = |&frame: &FrameId| !view.stacks.is_plumbing(frame) && (!has_python || view.stacks.is_python(frame));
    let outer_lines = |id: SiteId| view.site(id).stack.iter().rev().copied().filter(is_line);
    let outermost_function = |id: SiteId| {
        let frame = view.stacks.frame(outer_lines(id).next()?);
        Some((frame.module, &frame.function))
    };
    // Another thread's stacks part from these at once, and say nothing of where the loop is.
    let of_thread: Vec<SiteId> =
        clocks.iter().copied().filter(|&id| outermost_function(id) == outermost_function(clock)).collect();
    let shared_with = |&id: &SiteId| outer_lines(id).zip(outer_lines(clock)).take_while(|(a, b)| a == b).count();
    let shared = of_thread.iter().map(shared_with).min().unwrap_or(0);
    let once_a_pass = of_thread.into_iter().filter(|&id| view.site(id).hits() == view.site(clock).hits());
    // What Python makes as it enters a function belongs to no line.
    let lacks_line = |id: SiteId| {
        view.own_stack(id)
            .first()
            .is_some_and(|&own| view.stacks.is_python(own) && view.stacks.frame(own).line.is_none())
    };
    let outermost =
        once_a_pass.min_by_key(|&id| (lacks_line(id), view.own_stack(id).len(), view.span(id).0)).unwrap_or(clock);
    let stack = &view.site(outermost).stack;
    let places: Vec<usize> = (0..stack.len()).rev().filter(|&at| is_line(&stack[at])).collect();
    stack[places.get(shared).or(places.last()).copied().unwrap_or(0)..].to_vec()
}

/// As [`users_line`], without the interpreter's own frames, which differ with what the callee was doing.
fn users_calls(view: &View, id: SiteId) -> Stack {
    users_line(view, id).iter().copied().filter(|&frame| !view.stacks.is_plumbing(frame)).collect()
}

/// Whose loop it is that these clocks count.
fn place(view: &View, own: &OwnSites, clocks: &[SiteId], span: (u64, u64), passes: u64) -> Place {
    let mut lines = clocks.iter().map(|&id| users_calls(view, id)).filter(|line| !line.is_empty());
    let Some(line) = lines.next() else { return Place::Library };
    // A line that the user's loop repeats hits the same sites in its last pass as in those before.
    let is_new_after = |&&(id, _): &&(SiteId, &Site)| view.span(id).0 > span.1 && users_calls(view, id) == line;
    // A sample comes upon new sites in every pass, by chance.
    let late = span.1 - (span.1 - span.0) / LATE_PARTS as u64..span.1;
    let is_sampled_late = |&&(id, site): &&(SiteId, &Site)| {
        site.weight() > 1.0 && late.contains(&view.span(id).0) && users_calls(view, id) == line
    };
    let by_chance = || own.iter().filter(is_sampled_late).count() * LATE_PARTS * CHANCE_PASSES / passes.max(1) as usize;
    let went_on = || own.iter().filter(is_new_after).nth(NEW_SITES - 1 + by_chance()).is_some();
    // One call of a pool's `map` has the user's function run in each pass, though on another thread.
    let is_users_job = |&(id, site): &(SiteId, &Site)| {
        let is_frequent = view.is_active(id, span) && hits_within(site, span) * 2.0 >= passes as f64;
        is_frequent && !users_line(view, id).is_empty() && users_calls(view, id) != line
    };
    let is_one_call = lines.all(|other| other == line) && went_on() && !own.iter().any(is_users_job);
    if is_one_call { Place::OneCall } else { Place::Program }
}
