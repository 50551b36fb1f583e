//! What one ring's numbers stand for, and the state of the thread that writes to it.

use super::blocks::Block;
use super::sites::{Place, Sites};
use crate::stacks::{Location, StackId, Stacks};
use leakline_recording::{Resource, SiteId};
use leakline_wire::{Event, Frame, unpack_text};
use rustc_hash::FxHashMap;

/// More than an agent ever remembers.
const MAX_STACK_NUMBER: u32 = 1 << 20;

#[derive(Clone, Copy, Default)]
struct Defined {
    stack: StackId,
    heap_site: Option<SiteId>,
}

#[derive(Default)]
pub struct Source {
    modules: Vec<u32>,
    functions: FxHashMap<u16, u32>,
    stacks: Vec<Defined>,
    of_driver: bool,
    /// The block that is being resized, and where it lay.
    pub resizing: Option<(u64, Block)>,
    locations: Vec<Location>,
}

impl Source {
    pub fn begin_thread(&mut self, of_driver: bool) {
        if self.of_driver != of_driver {
            self.of_driver = of_driver;
            self.stacks.iter_mut().for_each(|defined| defined.heap_site = None);
        }
    }

    /// Takes in a definition. Returns nothing if no agent would have sent it.
    pub fn define(&mut self, stack_number: u32, event: Event, stacks: &mut Stacks) -> Option<()> {
        match event {
            Event::Module { number, text } => {
                let [path, build_id] = unpack_text(text);
                // Numbers count up, and start again after an unload.
                self.modules.truncate(number as usize);
                (self.modules.len() as u64 == number).then(|| self.modules.push(stacks.module(path, build_id)))
            }
            Event::Function { number, text } => {
                let [name] = unpack_text(text);
                self.functions.insert(number.try_into().ok()?, stacks.name(name));
                Some(())
            }
            Event::Stack { frames } if stack_number < MAX_STACK_NUMBER => {
                self.locations.clear();
                for &word in frames {
                    self.locations.push(match Frame::decode(word) {
                        Frame::Native { module, address } => {
                            Location::Native { module: *self.modules.get(usize::from(module))?, offset: address }
                        }
                        Frame::Api(function) => Location::Api(self.functions.get(&function).copied()),
                        Frame::Unknown => Location::Unknown,
                    });
                }
                let index = stack_number as usize;
                self.stacks.resize(self.stacks.len().max(index + 1), Defined::default());
                self.stacks[index] = Defined { stack: stacks.stack(&self.locations), heap_site: None };
                Some(())
            }
            _ => None,
        }
    }

    pub fn place(&self, number: u32) -> Place {
        let stack = self.stacks.get(number as usize).map(|defined| defined.stack).unwrap_or_default();
        Place { stack, on_driver_thread: self.of_driver }
    }

    #[inline(always)]
    pub fn heap_site(&mut self, number: u32, sites: &mut Sites) -> SiteId {
        match self.stacks.get(number as usize) {
            Some(&Defined { heap_site: Some(site), .. }) => site,
            _ => self.find_heap_site(number, sites),
        }
    }

    #[cold]
    fn find_heap_site(&mut self, number: u32, sites: &mut Sites) -> SiteId {
        let site = sites.find(self.place(number), Resource::Heap);
        if let Some(defined) = self.stacks.get_mut(number as usize) {
            defined.heap_site = Some(site);
        }
        site
    }
}
