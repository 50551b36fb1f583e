//! Three small kernels on every backend, for the examples, the tests and the benchmarks.

#![allow(dead_code, reason = "each program uses a part of it")]

pub mod cuda;
pub mod host;
pub mod opencl;
pub mod stress;

use leakline_pool::{Block, Config, Pool, Result, Stream};
use std::sync::Arc;

/// Each takes two arrays of 32-bit words `a` and `b`, the length of `a`, and a `value`.
#[derive(Clone, Copy)]
pub enum Kernel {
    /// `a[i] = value + i`.
    Fill,
    /// Adds to `b[0]` the words that are not as `Fill` leaves them, and to `b[1]` the words that it looked at.
    Check,
    /// Thread `t` of `n` leaves in `b[t]` the sum of every `n`th word from `a[t]`.
    Sum,
}

/// One call of a kernel. The arrays are the handles of blocks.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: Kernel,
    /// At most 1,024.
    pub threads: u32,
    pub a: usize,
    pub b: usize,
    pub words: u32,
    pub value: u32,
}

/// A backend with the kernels.
pub trait Device: Send + Sync {
    fn pool(&self, config: Config) -> Pool;

    /// Whether a block's handle is its address.
    fn has_addresses(&self) -> bool {
        true
    }

    /// # Safety
    /// The handles must be of blocks that are large enough, are not yet dropped, and may be used on this stream.
    unsafe fn launch(&self, stream: &Stream, launch: Launch) -> Result<()>;

    /// Keeps the stream's later work from running until the result is dropped.
    fn hold(&self, stream: &Stream) -> Hold;
}

/// Lets a stream go on when it is dropped.
pub type Hold = Box<dyn Send>;

/// The device that the program's argument names.
pub fn from_arguments() -> std::result::Result<Arc<dyn Device>, String> {
    let device = match std::env::args().nth(1).as_deref() {
        Some("cuda") => cuda::Kit::new().map(|kit| Arc::new(kit) as Arc<dyn Device>),
        Some("opencl") => opencl::Kit::new().map(|kit| Arc::new(kit) as Arc<dyn Device>),
        Some("host") => Ok(Arc::new(host::Kit::PROMPT) as Arc<dyn Device>),
        _ => return Err("name a backend: cuda, opencl or host".into()),
    };
    device.map_err(|error| error.to_string())
}

impl dyn Device {
    pub fn fill(&self, block: &Block, value: u32) -> Result<()> {
        self.run(block.stream(), Kernel::Fill, 256, [block, block], value)
    }

    /// Runs on the stream of `tally`. If that is not the block's own, call `use_on` first.
    pub fn check(&self, block: &Block, value: u32, tally: &Tally) -> Result<()> {
        self.run(tally.0.stream(), Kernel::Check, 256, [block, &tally.0], value)
    }

    /// Leaves in each word of `sums` the sum of a part of `block`. Both must be of one stream.
    pub fn sum(&self, block: &Block, sums: &Block) -> Result<()> {
        self.run(block.stream(), Kernel::Sum, (sums.bytes() / 4) as u32, [block, sums], 0)
    }

    fn run(&self, stream: &Stream, kernel: Kernel, threads: u32, [a, b]: [&Block; 2], value: u32) -> Result<()> {
        let launch = Launch { kernel, threads, a: a.handle(), b: b.handle(), words: (a.bytes() / 4) as u32, value };
        // SAFETY: both blocks are borrowed, and the counts come from their sizes.
        unsafe { self.launch(stream, launch) }
    }
}

/// Where checks on one stream add up their results.
pub struct Tally(Block);

impl Tally {
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut block = stream.alloc(8)?;
        block.write(&[0; 8]).map(|()| Self(block))
    }

    /// The words that were wrong, and those that were looked at. Both wrap around.
    pub fn read(&self) -> Result<[u32; 2]> {
        read_words(&self.0)
    }
}

pub fn read_words<const N: usize>(block: &Block) -> Result<[u32; N]> {
    let mut words = [[0; 4]; N];
    block.read(words.as_flattened_mut()).map(|()| words.map(u32::from_ne_bytes))
}

/// The sum of a block of this many words after `fill`.
pub fn sum_of_fill(words: u32, value: u32) -> u32 {
    (0..words).fold(0, |sum, index| sum.wrapping_add(value.wrapping_add(index)))
}

pub fn median<const N: usize>(mut figures: [f64; N]) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[N / 2]
}

/// Calls a function of a library by name: `dynamic!(library, name(argument => Type, ...) -> Type)`.
macro_rules! dynamic {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        static FUNCTION: std::sync::OnceLock<unsafe extern "C" fn($($type),*) -> $result> = std::sync::OnceLock::new();
        FUNCTION.get_or_init(|| *$library.get(stringify!($name).as_bytes()).expect(stringify!($name)))($($argument),*)
    }};
}

/// The same for a function that gives a status, as a `Result`.
macro_rules! checked {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        match $crate::kit::dynamic!($library, $name($($argument => $type),*) -> i32) {
            0 => Ok(()),
            code => Err(leakline_pool::Error::Driver { call: stringify!($name), code }),
        }
    };
}

pub(crate) use {checked, dynamic};
