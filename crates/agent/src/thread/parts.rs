//! How higher layers keep state for each thread, though this layer does not know them.
//!
//! The crate's root says what the [`Agent`] is composed of. That is settled when the crate is compiled, so it costs
//! nothing, and it holds for the hooks that run before the agent's constructor.

use crate::record::session::Session;
use crate::stack::Interpreter;

/// Stands for the whole agent. A lower layer that needs something from above declares a trait, and uses this type's
/// implementation of it.
pub enum Agent {}

pub trait Composition {
    /// Follows the frames of a thread that are not on its native stack.
    type Interpreted: Interpreter;
    /// All the [`Part`]s of one thread.
    type Parts: Part;

    /// Undoes what was done to the program for a late session, which has been left. It may run inside `malloc`.
    fn tidy_up(_session: &'static Session) {}
}

pub type Interpreted = <Agent as Composition>::Interpreted;
pub type AllParts = <Agent as Composition>::Parts;

/// State that a higher layer keeps for each thread, and reaches by its type with `Thread::part`. It is never dropped.
/// The threads of a forked child get new parts.
pub trait Part: Sized {
    /// Nothing if there is no memory for it. It runs inside a thread's first hook, which may be `malloc`.
    fn new() -> Option<Self>;

    /// A thread takes the part into use. It is new, or was that of a thread which has ended.
    fn move_to_this_thread(&mut self);

    /// The thread records for another collector from here on, and has made calls that were not seen.
    fn move_to_new_session(&mut self) {}
}

/// A group of parts that has one of the type `P`.
pub trait Holds<P> {
    fn part(&mut self) -> &mut P;
}

/// Defines a struct whose fields are [`Part`]s of different types. It is a part itself.
macro_rules! parts {
    ($(#[$documentation:meta])* pub struct $name:ident { $($(#[$condition:meta])? $field:ident: $part:ty,)* }) => {
        $(#[$documentation])*
        pub struct $name {
            $($(#[$condition])? $field: $part,)*
        }

        impl $crate::thread::Part for $name {
            fn new() -> Option<$name> {
                Some($name { $($(#[$condition])? $field: $crate::thread::Part::new()?,)* })
            }

            fn move_to_this_thread(&mut self) {
                $($(#[$condition])? $crate::thread::Part::move_to_this_thread(&mut self.$field);)*
            }

            fn move_to_new_session(&mut self) {
                $($(#[$condition])? $crate::thread::Part::move_to_new_session(&mut self.$field);)*
            }
        }

        $($(#[$condition])? impl $crate::thread::Holds<$part> for $name {
            #[inline(always)]
            fn part(&mut self) -> &mut $part {
                &mut self.$field
            }
        })*
    };
}
pub(crate) use parts;
