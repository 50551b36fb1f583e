//! The device APIs. Each is a folder, and the list below is all that the rest of the agent knows of them.
//!
//! # How to add an API
//!
//! 1. Describe its kinds of object in a file of `crates/model/apis`, and make a folder here. Its `mod.rs` has a struct
//!    without fields that implements `intercept::DeviceApi` and `HasOlder`, and its `table.rs` has a `function_table!`
//!    with one row for each function. [`hip`] is the smallest example.
//! 2. Declare the module here, and give it a line in the list. The exported names, the answers of `dlsym`, the
//!    redirection of plugins and the functions' numbers all follow from that. So does the handling of the threads and
//!    children that a driver starts during a call.
//! 3. Write the handlers that the rows name. Each gets a [`Call`](crate::intercept::Call), which has what it needs:
//!
//! | To | Use |
//! |---|---|
//! | make the real call | `call.forward()`, once |
//! | tell the collector | `call.send(event)`, or `call.record(..)` for several events |
//! | give up an object | `call.releasing(handle, ..)` |
//! | follow a pointer before the call has succeeded | `call.checked_read(..)` and `call.checked_list(..)` |
//! | hook a pointer that the program has asked the API for | `call.hook_for(name, real)` |
//! | keep to `--device-budget` | `call.reserve(bytes, ..)` before the real call |
//! | keep to `--max-in-flight` | `limits::lanes` |
//! | keep state for each thread | a type that implements `thread::Part`, named in the list; then `thread.part::<T>()` |
//!
//! A handler must not call the driver while it holds a lock or is inside `thread::with`. A forked child inherits
//! statics but gets new parts, and the collector knows nothing of it: see `session::image_number`.

mod cuda;
mod hip;
mod level_zero;
mod list;
mod opencl;
mod opengl;
mod vulkan;

list::apis! {
    opencl::OpenCl, each thread has Queues;
    cuda::Cuda, each thread has Streams;
    vulkan::Vulkan;
    opengl::OpenGl, each thread has Current;
    hip::Hip;
    level_zero::LevelZero;
}
