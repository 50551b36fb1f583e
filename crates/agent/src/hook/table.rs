//! Turns a table of a device API's functions into their hooks.

/// Each row is `name arity => handler(arguments)`; the handler gets the [`super::Call`] first. It defines `ALL`.
macro_rules! function_table {
    (
        first_number: $first:expr,
        exported { $($exported:ident $exported_arity:literal => $($exported_handler:ident)::+ ($($exported_with:expr),*);)* }
        looked_up { $($name:ident $arity:literal => $($handler:ident)::+ ($($with:expr),*);)* }
    ) => {
        #[allow(non_camel_case_types, reason = "named as in the API")]
        enum Row {
            $($exported,)*
            $($name,)*
        }

        pub static ALL: &[&$crate::hook::Function] = &[
            $({
                $crate::hook::function_table!(@ $first, $exported, $exported_arity, |call| $($exported_handler)::+(call $(, $exported_with)*));
                $crate::hook::enter_with_saved!(#[unsafe(no_mangle)] $exported, $crate::hook::exported, FUNCTION);
                &FUNCTION
            },)*
            $({
                $crate::hook::function_table!(@ $first, $name, $arity, |call| $($handler)::+(call $(, $with)*));
                &FUNCTION
            },)*
        ];
    };
    (@ $first:expr, $name:ident, $arity:literal, $watch:expr) => {
        static FUNCTION: $crate::hook::Function = $crate::hook::Function {
            name: $crate::os::c_string(concat!(stringify!($name), "\0")),
            arity: $arity,
            number: $first + Row::$name as u16,
            watch: $watch,
        };
    };
}
pub(crate) use function_table;
