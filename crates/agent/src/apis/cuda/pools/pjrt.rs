//! JAX reaches a GPU through a plugin with the C interface PJRT: one table of functions, each of which takes a pointer
//! to its arguments. JAX gets a copy of that table, in which the functions that make and end arrays are wrapped.
//!
//! Asking for an array's address could wait for the device, so an array is known by its `PJRT_Buffer`.

use super::blocks::{Block, ON_HOST, given_back, taken};
use crate::arch::{Caller, Saved, enter_with_saved};
use crate::intercept::Pointers;
use crate::intercept::Recorder;
use crate::os::{Module, lasting};
use crate::record::{session, shield};
use crate::thread::Guard;
use leakline_wire::{Event, Handle};
use std::sync::OnceLock;

// Places in the table, in words. Functions are only ever added at its end.
const MAJOR_VERSION: usize = 4;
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
    /// Its table, and the copy that JAX gets.
    real: &'static [usize],
    wrapped: &'static [usize],
}

static GET_TABLE: OnceLock<usize> = OnceLock::new();
static PLUGIN: OnceLock<Option<Plugin>> = OnceLock::new();

/// What to hand out in place of a plugin's `GetPjrtApi`. Only one plugin is watched, and only one for CUDA.
pub fn wrap_getter(real: usize) -> Option<usize> {
    let is_for_cuda = |module: Module| module.loaded_as().windows(4).any(|part| part == b"cuda");
    let is_ours = Module::at(real).is_some_and(is_for_cuda) && *GET_TABLE.get_or_init(|| real) == real;
    is_ours.then_some(get_table as *const () as usize)
}

/// Has JAX get the wrapped table in place of the one that it got before the agent came.
pub fn find_older_table(pointers: &mut Pointers) -> Option<()> {
    Module::find_map(|module| wrap_getter(module.exports().find(c"GetPjrtApi")?))?;
    get_table();
    plugin().map(|plugin| pointers.add_word(plugin.real.as_ptr() as usize, plugin.wrapped.as_ptr() as usize))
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
    // SAFETY: `wrap_getter` has stored the address of the plugin's `GetPjrtApi`, which has this signature.
    let table = unsafe { std::mem::transmute::<usize, extern "C-unwind" fn() -> *const usize>(getter)() };
    let plugin = shield::own(|| PLUGIN.get_or_init(|| Plugin::new(table, getter)).as_ref());
    plugin.flatten().map_or(table, |plugin| plugin.wrapped.as_ptr())
}

impl Plugin {
    fn new(table: *const usize, getter: usize) -> Option<Plugin> {
        // SAFETY: the plugin's table is null or is never freed, and it starts with its size in bytes.
        let real = unsafe { std::slice::from_raw_parts(table, table.as_ref()? / size_of::<usize>()) };
        // Another major version may have any layout.
        if real.len() <= COPY_TO_MEMORY.function || real[MAJOR_VERSION] as u32 != 0 {
            return None;
        }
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
            if let Some(entry @ 1..) = wrapped.get_mut(place) {
                *entry = wrapper as usize;
            }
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

    /// Calls a function that takes one live object, and returns the two words that it may store.
    fn ask(&self, function: usize, subject: usize) -> Option<[usize; 2]> {
        if *self.real.get(function)? == 0 {
            return None;
        }
        let mut arguments = [size_of::<[usize; 5]>(), 0, subject, 0, 0];
        // SAFETY: every caller in this file names a function whose arguments have this layout.
        let error = unsafe { self.call(function, arguments.as_mut_ptr()) };
        if error != 0 {
            // SAFETY: that function takes only the error, which is the agent's to destroy.
            unsafe { self.call(ERROR_DESTROY, [size_of::<[usize; 3]>(), 0, error].as_mut_ptr()) };
            return None;
        }
        Some([arguments[3], arguments[4]])
    }

    /// Asks where an array lies and how large it is.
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
        if buffer != 0
            && session::watching().is_some()
            && let Some(block) = shield::around_call(|| self.describe(buffer)).flatten()
        {
            taken(block, caller);
        }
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

/// The words of so many lists, each of this length.
///
/// # Safety
/// Unless the length is zero, `address` must be that of an array of pointers to such lists.
unsafe fn words_of_lists(address: usize, lists: usize, length: usize) -> impl Iterator<Item = usize> {
    let lists = if length == 0 { 0 } else { lists };
    // SAFETY: the caller vouches for the array and for its lists.
    unsafe { words(address, lists).flat_map(move |list| words(list, length)) }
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

/// The argument at this place, if the caller's version of the interface has it.
///
/// # Safety
/// `arguments` must be what JAX passes to a function of the table, which starts with its own size in bytes.
unsafe fn argument_at(arguments: *const usize, place: usize) -> Option<usize> {
    // SAFETY: the caller vouches for the size, and only a word within that size is read.
    unsafe { (*arguments > place * size_of::<usize>()).then(|| *arguments.add(place)) }
}

extern "C-unwind" fn make(saved: &Saved, maker: &Maker) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // SAFETY: these are the arguments that JAX has passed for this very function.
    let (error, array) = unsafe { (plugin.call(maker.function, arguments), argument_at(arguments, maker.result)) };
    if let (0, Some(array)) = (error, array) {
        plugin.record(array, saved.caller());
    }
    error
}

extern "C-unwind" fn end(saved: &Saved, function: &usize) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // SAFETY: these are the arguments that JAX has passed for this very function, which starts by reading their size
    // too.
    unsafe {
        if let Some(array) = argument_at(arguments, SUBJECT) {
            given_back(array as u64);
        }
        plugin.call(*function, arguments)
    }
}

extern "C-unwind" fn execute(saved: &Saved) -> usize {
    let (Some(plugin), arguments) = (plugin(), saved.argument(0) as *mut usize) else { return 0 };
    // The plugin launches its kernels on threads of its own, so this is the call that tells the program's passes.
    Recorder::at(saved.caller(), |recorder| recorder.send(Event::Submit { stream: Handle::NONE, launch: true }));
    // SAFETY: these are the arguments that JAX has passed for this very function.
    let error = unsafe { plugin.call(LOADED_EXECUTABLE_EXECUTE, arguments) };
    if error != 0 || session::watching().is_none() {
        return error;
    }
    // SAFETY: the call has succeeded, so its arguments have all these fields.
    let [_, _, loaded, _, input_lists, devices, inputs, output_lists] = unsafe { *arguments.cast::<[usize; 8]>() };
    let Some(outputs) = plugin.count_outputs(loaded) else { return 0 };
    // SAFETY: the call has read a list of so many inputs for each device.
    for input in unsafe { words_of_lists(input_lists, devices, inputs) } {
        // An input that was donated has given its memory to an output, though its `PJRT_Buffer` lives on.
        if plugin.ask(BUFFER_IS_DELETED, input).is_some_and(|[is_deleted, _]| is_deleted as u8 != 0) {
            given_back(input as u64);
        }
    }
    // SAFETY: the call has filled a list of so many outputs for each device.
    for output in unsafe { words_of_lists(output_lists, devices, outputs) } {
        plugin.record(output, saved.caller());
    }
    0
}
