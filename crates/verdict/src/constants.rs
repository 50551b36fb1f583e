//! The constants that decide a verdict, each with its reason.
//!
//! Those that count passes are in [`loops`](crate::loops), and those that serve only one kind of evidence are beside it.

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;

/// Fewer passes than this are no basis for a verdict.
pub const MIN_PASSES: u64 = 10;
/// As [`MIN_PASSES`], when the program marks the end of each pass.
pub const MIN_MARKED_PASSES: u64 = 5;

// The test. A curve's *decay* is how many times its pace falls by a factor of e from its start to its end.

/// A curve is steady if its decay is shown to be less than this. A cache with more is at least 70% full.
pub const CACHE_DECAY: f64 = 1.3;
/// A decay up to this is no sign of a bound, however sure it is. Passes are never exactly alike.
pub const NEGLIGIBLE_DECAY: f64 = 0.15;
/// What goes on after faster growth must be shown to have less decay than this, over the length of the whole loop.
/// The long tail of a cache whose keys follow Zipf's law has a little more.
pub const TAIL_DECAY: f64 = 0.25;
/// With this much decay a cache is seven eighths full, and what it still gains puts no verdict in doubt.
pub const NEAR_BOUND_DECAY: f64 = 2.0;
/// The chance of a mistake that is allowed for the site that gained the most. The nth is allowed an nth of it.
pub const CHANCE: f64 = 0.05;
/// Fewer rises than this can be even by accident, or be one for each epoch of a pool that fills slowly.
pub const MIN_RISES: usize = 5;
/// Growth must have lasted for this part of the loop. Less may be a last batch that was never finished.
pub const MIN_SHARE_OF_LOOP: f64 = 0.1;
/// A rise is overdue after this many of the usual gaps...
pub const OVERDUE_GAPS: f64 = 1.5;
/// ...and this many of their standard deviations. Rises at random times wait so long once in 250 runs.
pub const OVERDUE_DEVIATIONS: f64 = 4.0;
/// A few rises show a bound only if rises at random times would look so once in 250 runs...
pub const RARE_CHANCE: f64 = 0.004;
/// ...which is this many standard deviations.
pub const RARE_DEVIATIONS: f64 = 2.65;
/// Objects to which nothing points get this many. Nine losses at random times wait so long once in a thousand runs.
pub const LONGEST_PAUSE_GAPS: f64 = 12.0;
/// Growth that ends within this last part of the loop has lasted, since threads do not finish together.
pub const LAST_MOMENT: f64 = 0.03;
/// A container is enlarged by at least this factor. Python's lists, with 1.125, have the smallest that is common.
pub const MIN_ENLARGEMENT: f64 = 1.08;

// Sizes.

/// Growth that can't be decided puts the verdict in doubt from this size on.
pub const LARGE_BYTES: f64 = 64.0 * KIB;
/// The same for objects that have no size.
pub const MANY_OBJECTS: f64 = 4.0;
/// Stacks and static data fill in slowly too, and the kernel counts whole pages. Less growth of resident memory
/// than this means nothing.
pub const NOTICEABLE_RESIDENT_BYTES: f64 = 4.0 * MIB;
/// Late growth of this size is in doubt even after far more growth before it.
pub const HUGE_BYTES: f64 = 16.0 * MIB;
/// Any forked Python worker copies some tens of MiB as it counts references. More is the program's data.
pub const COPIED_BYTES: f64 = 64.0 * MIB;
/// Free space that grows by this much is fragmentation, however much the heap holds.
pub const USUAL_FREE_BYTES: f64 = 256.0 * MIB;
/// A block with this part of its pages resident is a buffer that was made to be filled.
pub const NEARLY_FULL: f64 = 0.85;
/// A cache that would hold more than this when it is full is as bad as a leak.
pub const LARGEST_CACHE_BYTES: f64 = 64.0 * KIB * MIB;
/// A healthy structure has a block or two that only a register or a stale stack pointed to.
pub const MIN_LOST_OBJECTS: u64 = 5;
/// The most host memory that a driver is believed to keep for an object, beside the object's own bytes. NVIDIA's
/// takes up to 30 KiB for a stream.
pub const DRIVER_BYTES_FOR_AN_OBJECT: f64 = 64.0 * KIB;

// The work.

/// A stretch fills memory if it keeps this part of what it makes. Parsing an item makes a few for each that it keeps.
pub const FILLING_SHARE: f64 = 0.1;
/// A stretch that keeps this part does nothing else.
pub const ONLY_FILLING_SHARE: f64 = 0.8;
/// What follows a stretch and takes less than this part of its time only sums it up.
pub const SUMMARY_SHARE: f64 = 0.2;
/// After a stretch that does nothing but fill, which is likelier to be loading, it must take less than this.
pub const SUMMARY_SHARE_AFTER_FILLING: f64 = 0.02;
/// One stretch is slight beside another that takes this many times as long.
pub const SLIGHT: f64 = 10.0;
/// One stretch is clearly longer than another if it takes this many times as long.
pub const CLEARLY_LONGER: f64 = 3.0;
/// A library's call that is over in this many milliseconds may load a model, whatever follows it.
pub const LOADING_MS: f64 = 2000.0;
/// Closing a window and unloading a driver take some tens of milliseconds, and on a busy machine up to this many.
pub const CLOSING_MS: f64 = 500.0;
/// What the program is taken to spend on each event. It times the stretches that are too short for the wall clock.
pub const EVENT_MS: f64 = 0.0005;
/// The same for each byte that it keeps, which the kernel has to clear.
pub const BYTE_MS: f64 = 1e-7;
/// The wall clock is read this seldom, and a busy machine can hold a program up for as long.
pub const WALL_CLOCK_BLUR_MS: f64 = 50.0;
/// Workers are replaced regularly if this many have followed one another.
pub const GENERATIONS: usize = 3;
