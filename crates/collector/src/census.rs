//! Everything that is alive in a process, for the search for holders.

use crate::folding::Fold;
use crate::process::{Identity, Traits};
use crate::stacks::Trunk;
use leakline_recording::SiteId;
use std::ops::Range;

/// A name by which a site can be found in a recording that is made at another time, when it may have been folded.
#[derive(Clone, Copy)]
pub struct SiteName {
    own: Identity,
    traits: Traits,
    trunk: Trunk,
}

impl SiteName {
    pub(crate) fn new(own: Identity, traits: Traits, trunk: Trunk) -> SiteName {
        SiteName { own, traits, trunk }
    }

    /// The identity of the site itself, and then those of the folds that it may have gone into.
    pub(crate) fn identities(self) -> impl Iterator<Item = Identity> {
        [self.own].into_iter().chain([self.trunk, Trunk::default()].map(|trunk| Fold::identity(self.traits, trunk)))
    }
}

/// A block, a mapping or a device object.
#[derive(Clone, Copy, Debug)]
pub struct Live {
    /// Its address or handle.
    pub address: u64,
    /// Its size, up to 4 GiB.
    pub bytes: u32,
    /// Its site, as an index into [`Census::sites`].
    pub site: SiteId,
}

impl Live {
    /// The site of a block that was not seen being made. Such a block gives way to an overlapping one that was seen.
    pub const NO_SITE: SiteId = SiteId::MAX;

    pub(crate) fn new(address: u64, bytes: u64, site: SiteId) -> Live {
        Live { address, bytes: bytes.try_into().unwrap_or(u32::MAX), site }
    }

    /// The address after its last byte.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.into())
    }
}

/// A thread of the program. It may have ended.
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    /// Its id in the kernel.
    pub id: u64,
    /// An address above all its frames.
    pub stack_top: u64,
    /// Its thread pointer.
    pub descriptor: u64,
}

/// The addresses from which all of Python's variables can be found.
#[derive(Clone, Copy, Debug)]
pub struct PythonRoots {
    /// `sys.modules`.
    pub modules: u64,
    /// The state of the main thread.
    pub main_thread: u64,
}

/// What is alive in one process at one moment.
#[derive(Clone, Default)]
pub struct Census {
    /// Its process id.
    pub pid: u32,
    /// The image of the nearest ancestor whose blocks have not been added.
    pub(crate) forked_from: Option<u32>,
    /// The sites that its objects are from.
    pub sites: Vec<SiteName>,
    /// Heap blocks, in no order.
    pub blocks: Vec<Live>,
    /// Mappings, anonymous or of files.
    pub mappings: Vec<Live>,
    /// Device objects and the blocks of pools, which are known by their value alone.
    pub handles: Vec<Live>,
    /// The device objects whose handles are small numbers, oldest first. The program knows each by the low 32 bits.
    pub numbered: Vec<Live>,
    /// Its threads, without the drivers'.
    pub threads: Vec<Thread>,
    /// Where `malloc` lies in each module that defines it.
    pub allocators: Vec<u64>,
    /// Where its Python interpreter can be entered.
    pub python_roots: Option<PythonRoots>,
    /// It has too many blocks to list. Only the large ones are listed, and an even part of the others.
    pub is_thinned: bool,
    /// It has blocks from before a fork that are not listed, since its parent has ended.
    pub is_partial: bool,
    /// It has blocks from before it was watched, which are not listed.
    pub has_older_blocks: bool,
    /// The ranges of the heap, in order, in which all that is not in a block is free. Only a copy's census has them.
    pub arenas: Vec<Range<u64>>,
    /// The words that the kernel keeps for it, which may be pointers. Only a copy's census has them.
    pub kept_by_kernel: Vec<u64>,
}

impl Census {
    /// A process with more live blocks than this has a thinned census if it runs Python, and otherwise none.
    pub const MAX_OBJECTS: usize = 4_000_000;

    /// Adds what a parent has now, as the best guess at what it had at the fork.
    pub(crate) fn inherit(&mut self, parent: Census) {
        let anonymous = |live: Live| Live { site: Live::NO_SITE, ..live };
        self.blocks.extend(parent.blocks.into_iter().map(anonymous));
        self.mappings.extend(parent.mappings.into_iter().map(anonymous));
        self.forked_from = parent.forked_from;
        self.python_roots = self.python_roots.or(parent.python_roots);
    }
}
