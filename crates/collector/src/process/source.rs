//! What one ring's numbers stand for, and the state of the thread that writes to it.

use super::blocks::Block;
use super::python::PythonStacks;
use super::sites::{Place, Sites};
use crate::stacks::{Location, StackId, Stacks};
use leakline_recording::{Resource, SiteId};
use leakline_wire::{Event, Frame, Sweep, unpack_text};
use rustc_hash::FxHashMap;

/// More than an agent ever remembers.
const MAX_STACK_NUMBER: u32 = 1 << 21;

#[derive(Clone, Copy, Default)]
struct Defined {
    stack: StackId,
    /// The heap site that it last stood for, and the context in which it did.
    heap_site: Option<(SiteId, Context)>,
}

/// What goes into a site besides the native stack.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Context {
    /// Zero for no Python stack.
    python: u32,
    of_driver: bool,
    ignored: bool,
}

#[derive(Default)]
pub struct Source {
    modules: Vec<u32>,
    functions: FxHashMap<u16, u32>,
    stacks: Vec<Defined>,
    context: Context,
    pub thread: u64,
    /// Its place among the process's workers.
    pub tally: usize,
    ignore_depth: u32,
    python: PythonStacks,
    heap_sites: FxHashMap<(StackId, Context), SiteId>,
    pub sweep: Sweep,
    /// The block that is being resized, and where it lay.
    pub resizing: Option<(u64, Block)>,
    locations: Vec<Location>,
}

impl Source {
    pub fn begin_thread(&mut self, id: u64, of_driver: bool) {
        self.thread = id;
        (self.context.of_driver, self.context.ignored, self.ignore_depth) = (of_driver, false, 0);
    }

    pub fn ignore(&mut self, begins: bool) {
        self.ignore_depth = self.ignore_depth.saturating_add_signed(if begins { 1 } else { -1 });
        self.context.ignored = self.ignore_depth > 0;
    }

    #[inline(always)]
    pub fn python_at(&mut self, key: u64) {
        self.context.python = self.python.number(key);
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
            Event::Python { module, evaluator, evaluator_end, .. } => {
                self.python.interpreter(*self.modules.get(module as usize)?, evaluator..evaluator_end, stacks);
                Some(())
            }
            Event::PythonCode { key, text } => {
                self.python.define_code(key, text, stacks);
                Some(())
            }
            Event::PythonStack { key, frames } => self.python.define_stack(key, frames),
            _ => None,
        }
    }

    fn native(&self, number: u32) -> StackId {
        self.stacks.get(number as usize).map(|defined| defined.stack).unwrap_or_default()
    }

    pub fn place(&mut self, number: u32, stacks: &mut Stacks) -> Place {
        let Context { python, of_driver, ignored } = self.context;
        let stack =
            if number == 0 { StackId::default() } else { self.python.weave(self.native(number), python, stacks) };
        Place { stack, on_driver_thread: of_driver, ignored }
    }

    #[inline(always)]
    pub fn heap_site(&mut self, number: u32, sites: &mut Sites, stacks: &mut Stacks) -> SiteId {
        match self.stacks.get(number as usize) {
            Some(&Defined { heap_site: Some((site, context)), .. }) if context == self.context => site,
            _ => self.find_heap_site(number, sites, stacks),
        }
    }

    #[inline(never)]
    fn find_heap_site(&mut self, number: u32, sites: &mut Sites, stacks: &mut Stacks) -> SiteId {
        let key = (self.native(number), self.context);
        let site = self.heap_sites.get(&key).copied().unwrap_or_else(|| {
            let site = sites.find(self.place(number, stacks), Resource::Heap);
            self.heap_sites.insert(key, site);
            site
        });
        if let Some(defined) = self.stacks.get_mut(number as usize) {
            defined.heap_site = Some((site, self.context));
        }
        site
    }
}
