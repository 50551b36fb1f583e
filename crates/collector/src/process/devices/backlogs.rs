//! How far the program is ahead of each stream whose commands are counted and not followed one by one.
//!
//! Being a little ahead is how a device is kept busy, so only a deep stream is booked. All its commands go to one site:
//! that of the call at which it became deep.

use crate::process::sites::{Booking, Place, Sites};
use leakline_recording::{Amount, Resource, SiteId};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// The agent looks at a stream after every 16 commands, and the device needs a moment to start on them even when it is
/// idle. Four such runs are more than that explains.
const DEEP: u64 = 64;

struct Backlog {
    site: SiteId,
    /// Runs of commands, oldest first, with their lengths.
    runs: VecDeque<(Booking, u64)>,
    depth: u64,
}

/// By the agent's key for the stream.
#[derive(Default)]
pub struct Backlogs(FxHashMap<u64, Backlog>);

impl Backlogs {
    /// A stream has this many unfinished commands, of which the last `new` have not been told of before.
    pub fn update(
        &mut self,
        stream: u64,
        (depth, new): (u64, u64),
        (place, kind): (Place, Resource),
        sites: &mut Sites,
    ) {
        let known = self.0.remove(&stream);
        let start = || Backlog { site: sites.find(place, kind), runs: VecDeque::new(), depth: 0 };
        let Some(mut backlog) = known.or_else(|| (depth >= DEEP).then(start)) else { return };
        while backlog.depth > depth.saturating_sub(new)
            && let Some((booking, objects)) = backlog.runs.pop_front()
        {
            sites.remove(booking, Amount { objects, bytes: 0 });
            backlog.depth -= objects;
        }
        if depth > backlog.depth {
            let objects = depth - backlog.depth;
            backlog.runs.push_back((sites.add(backlog.site, Amount { objects, bytes: 0 }), objects));
            backlog.depth = depth;
            sites[backlog.site].queue_depth = sites[backlog.site].queue_depth.max(depth);
        }
        if depth > 0 {
            self.0.insert(stream, backlog);
        }
    }
}
