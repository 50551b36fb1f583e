//! JAX reaches a GPU through a plugin with the C interface PJRT: one table of functions, each of which takes a pointer to
//! its arguments. JAX gets a copy of that table, in which the functions that make and end arrays are wrapped.
//!
//! Asking for an array's address could wait for the device, so an array is known by its `PJRT_Buffer`.

use super::blocks::{Block, ON_HOST, given_back, taken};
use crate::arch::{Caller, Saved, enter_with_saved};
use crate::intercept::Recorder;
use crate::os::{Module, lasting};
use crate::record::shield;
use crate::thread::Guard;
use leakline_wire::{Event, Handle};
use std::sync::OnceLock;

// Places in the table, in words. Functions are only ever added at its end.
const ERROR_DESTROY: usize = 5;
const DEVICE_LOCAL_HARDWARE_ID: usize = 36;
const MEMORY_KIND: usize = 41;
const EXECUTABLE_DESTROY: usize = 45;
const EXECUTABLE_NUM_OUTPUTS: usize = 49;
const LOADED_EXECUTABLE_GET_EXECUTABLE: usize = 56;
const LOADED_EXECUTABLE_EXECUTE: usize = 60;
const BUFFER_DESTROY: usize = 63;
const BUFFER_ELEMENT_TYPE: usize = 64;
const BUFFER_DIMENSIONS: usize = 65;
const BUFFER_DEVICE: usize = 70;
const BUFFER_MEMORY: usize = 71;
const BUFFER_DELETE: usize = 72;
const BUFFER_IS_DELETED: usize = 73;

/// Every function's arguments start with their size and an extension. Most are about the object that comes next.
const SUBJECT: usize = 2;
/// The size of an element, by `PJRT_Buffer_Type`. The later types have a byte or less.
const ELEMENT_BYTES: [u64; 16] = [0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2, 8, 16];

/// A function that makes one array: its place in the table, and that of the array among its arguments.
struct Maker {
    function: usize,
    result: usize,
}

static FROM_HOST: Maker = Maker { function: 27, result: 14 };
static COPY_TO_DEVICE: Maker = Maker { function: 74, result: 4 };
static COPY_TO_MEMORY: Maker = Maker { function: 97, result: 4 };
static RETRIEVE_TRANSFER: Maker = Maker { function: 109, result: 4 };
static UNINITIALIZED: Maker = Maker { function: 117, result: 9 };

struct Plugin {
    /// The key of its module.
    module: usize,
    real: &'static [usize],
    wrapped: &'static [usize],
}

static GET_TABLE: OnceLock<usize> = OnceLock::new();
static PLUGIN: OnceLock<Option<Plugin>> = OnceLock::new();

/// What to hand out in place of a plugin's `GetPjrtApi`. Only one plugin is watched, and only one for CUDA.
pub fn wrap_getter(real: usize) -> Option<usize> {
    let is_for_cuda = |module: Module| module.name().to_bytes().windows(4).any(|part| part == b"cuda");
    let is_ours = Module::at(real).is_some_and(is_for_cuda) && *GET_TABLE.get_or_init(|| real) == real;
    is_ours.then_some(get_table as *const () as usize)
}

/// Whether the code at an address is that of the plugin whose arrays are seen.
pub fn is_in_plugin(address: usize) -> bool {
    plugin().is_some_and(|plugin| Module::at(address).is_some_and(|module| module.key() == plugin.module))
}

fn plugin() -> Option<&'static Plugin> {
    PLUGIN.get()?.as_ref()
}

extern "C-unwind" fn get_table() -> *const usize {
    let Some(&getter) = GET_TABLE.get() else { return std::ptr::null() };
    // SAFETY: it is the plugin's `GetPjrtApi`.
    let table = unsafe { std::mem::transmute::<usize, extern "C-unwind" fn() -> *const usize>(getter)() };
    let plugin = shield::own(|| PLUGIN.get_or_init(|| Plugin::new(table, getter)).as_ref());
    plugin.flatten().map_or(table, |plugin| plugin.wrapped.as_ptr())
}

impl Plugin {
    fn new(table: *const usize, getter: usize) -> Option<Plugin> {
        // SAFETY: the table is null or lasts, and starts with its size in bytes.
        let real = unsafe { std::slice::from_raw_parts(table, table.as_ref()? / size_of::<usize>()) };
        // Another major version may have any layout.
        (real.len() > COPY_TO_MEMORY.function && real[4] as u32 == 0).then_some(())?;
        // SAFETY: zero is a word.
        let wrapped = unsafe { lasting::zeroed::<usize>(real.len()) }?;
        wrapped.copy_from_slice(real);
        let wrappers: [(usize, unsafe extern "C" fn()); 8] = [
            (FROM_HOST.function, enter_from_host),
            (COPY_TO_DEVICE.function, enter_copy_to_device),
            (COPY_TO_MEMORY.function, enter_copy_to_memory),
            (RETRIEVE_TRANSFER.function, enter_retrieve_transfer),
            (UNINITIALIZED.function, enter_uninitialized),
            (LOADED_EXECUTABLE_EXECUTE, enter_execute),
            (BUFFER_DESTROY, enter_destroy),
            (BUFFER_DELETE, enter_delete),
        ];
        for (place, wrapper) in wrappers {
            wrapped.get_mut(place).filter(|entry| **entry != 0).into_iter().for_each(|entry| *entry = wrapper as usize);
        }
        Some(Plugin { module: Module::at(getter)?.key(), real, wrapped })
    }

    /// Returns the function's error, or 0.
    ///
    /// # Safety
    /// The arguments must be those of the function at this place.
    unsafe fn call(&self, function: usize, arguments: *mut usize) -> usize {
        type Function = extern "C-unwind" fn(*mut usize) -> usize;
        // Only the places that the table has are wrapped, or asked about.
        // SAFETY: the caller vouches for the arguments.
        self.real.get(function).map_or(0, |&real| unsafe { std::mem::transmute::<usize, Function>(real)(arguments) })
    }

    /// Calls a function that takes one object, and stores at most two words.
    fn ask(&self, function: usize, subject: usize) -> Option<[usize; 2]> {
        let mut arguments = [size_of::<[usize; 5]>(), 0, subject, 0, 0];
        // SAFETY: each use names such a function, and gives a live object. An error is destroyed in the same way.
        unsafe {
            match (*self.real.get(function)? != 0).then(|| self.call(function, arguments.as_mut_ptr()))? {
                0 => return Some([arguments[3], arguments[4]]),
                error => self.call(ERROR_DESTROY, [size_of::<[usize; 3]>(), 0, error].as_mut_ptr()),
            };
        }
        None
    }

    /// Nothing for an array in ordinary host memory, which the heap has counted.
    fn describe(&self, buffer: usize) -> Option<Block> {
        // What the plugin allocates to answer is not the program's.
        let _guard = Guard::take();
        let [kind, length] = self.ask(MEMORY_KIND, self.ask(BUFFER_MEMORY, buffer)?[0])?;
        // SAFETY: the plugin has given the address and the length of a string.
        let device = match unsafe { std::slice::from_raw_parts((kind != 0).then_some(kind)? as *const u8, length) } {
            b"pinned_host" => ON_HOST,
            b"unpinned_host" => return None,
            _ => self.ask(DEVICE_LOCAL_HARDWARE_ID, self.ask(BUFFER_DEVICE, buffer)?[0])?[0] as i32,
        };
        let element =
            ELEMENT_BYTES.get(self.ask(BUFFER_ELEMENT_TYPE, buffer)?[0] as u32 as usize).copied().unwrap_or(1);
        let [sizes, count] = self.ask(BUFFER_DIMENSIONS, buffer)?;
        // SAFETY: the plugin has given an array of so many sizes.
        let bytes = unsafe { words(sizes, count) }.fold(element, |bytes, size| bytes.saturating_mul(size as u64));
        Some(Block { key: buffer as u64, address: buffer as u64, bytes, device })
    }

    fn record(&self, buffer: usize, caller: Caller) {
        let block = shield::around_call(|| (buffer != 0).then(|| self.describe(buffer))?);
        block.flatten().into_iter().for_each(|block| taken(block, caller));
    }

    fn count_outputs(&self, loaded: usize) -> Option<usize> {
        let _guard = Guard::take();
        let [executable, _] = self.ask(LOADED_EXECUTABLE_GET_EXECUTABLE, loaded)?;
        let count = self.ask(EXECUTABLE_NUM_OUTPUTS, executable);
        self.ask(EXECUTABLE_DESTROY, executable);
        count.map(|[count, _]| count)
    }
}

/// # Safety
/// The address must be that of so many words.
unsafe fn words(address: usize, count: usize) -> impl Iterator<Item = usize> {
    // SAFETY: the caller vouches for it.
    (0..count).map(move |index| unsafe { *(address as *const usize).add(index) })
}

enter_with_saved!(enter_from_host, make, FROM_HOST);
enter_with_saved!(enter_copy_to_device, make, COPY_TO_DEVICE);
enter_with_saved!(enter_copy_to_memory, make, COPY_TO_MEMORY);
enter_with_saved!(enter_retrieve_transfer, make, RETRIEVE_TRANSFER);
enter_with_saved!(enter_uninitialized, make, UNINITIALIZED);
enter_with_saved!(enter_execute, execute);
enter_with_saved!(enter_destroy, end, DESTROY);
enter_with_saved!(enter_delete, end, DELETE);
static DESTROY: usize = BUFFER_DESTROY;
static DELETE: usize = BUFFER_DELETE;

extern "C-unwind" fn make(saved: &Saved, maker: &Maker) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // SAFETY: the caller's own arguments, which say how long they are.
    unsafe {
        let error = plugin.call(maker.function, arguments);
        if error == 0 && *arguments > maker.result * size_of::<usize>() {
            plugin.record(*arguments.add(maker.result), saved.caller());
        }
        error
    }
}

extern "C-unwind" fn end(saved: &Saved, function: &usize) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // SAFETY: the caller's own arguments, which have the array.
    unsafe {
        given_back(*arguments.add(SUBJECT) as u64);
        plugin.call(*function, arguments)
    }
}

/// An input that was donated has given its memory to an output, though its `PJRT_Buffer` lives on.
extern "C-unwind" fn execute(saved: &Saved) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // The plugin launches its kernels on threads of its own, so this is the call that tells the program's passes.
    Recorder::at(saved.caller(), |recorder| recorder.send(Event::Submit { stream: Handle::NONE, launch: true }));
    // SAFETY: the caller's own arguments. They have a list of inputs and one of outputs for each device.
    unsafe {
        let error = plugin.call(LOADED_EXECUTABLE_EXECUTE, arguments);
        let [_, _, loaded, _, input_lists, devices, inputs, output_lists] = *arguments.cast::<[usize; 8]>();
        let Some(outputs) = (error == 0).then(|| plugin.count_outputs(loaded)).flatten() else { return error };
        let is_donated = |&buffer: &usize| plugin.ask(BUFFER_IS_DELETED, buffer).is_some_and(|[is, _]| is as u8 != 0);
        let all_inputs = words(input_lists, if inputs > 0 { devices } else { 0 }).flat_map(|list| words(list, inputs));
        all_inputs.filter(is_donated).for_each(|buffer| given_back(buffer as u64));
        let all_outputs =
            words(output_lists, if outputs > 0 { devices } else { 0 }).flat_map(|list| words(list, outputs));
        all_outputs.for_each(|buffer| plugin.record(buffer, saved.caller()));
        error
    }
}
