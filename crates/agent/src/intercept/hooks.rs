//! Turns a table of a device API's functions into their hooks.

/// Makes the hooks of an API, and implements `HasTable` for it. Each row is `name arity => handler(arguments);`, and
/// the handler gets the `Call` before those arguments.
///
/// The agent exports the names under `exported`. The functions under `looked_up` are hooked only where a program asks
/// for an address. No function may return a floating-point number.
macro_rules! function_table {
    (
        api: $api:ident,
        exported { $($exported:ident $exported_arity:literal => $($exported_handler:ident)::+ ($($exported_with:expr),*);)* }
        looked_up { $($name:ident $arity:literal => $($handler:ident)::+ ($($with:expr),*);)* }
    ) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names, reason = "named as in the API")]
        enum Row {
            $($exported,)*
            $($name,)*
        }

        const NAMES: &[&str] = &[$(stringify!($exported),)* $(stringify!($name),)*];

        impl $api {
            pub const FUNCTION_COUNT: usize = NAMES.len();
        }

        impl $crate::intercept::HasTable for $api {
            fn table(&self) -> &'static $crate::intercept::Table {
                &TABLE
            }
        }

        static TABLE: $crate::intercept::Table = $crate::intercept::Table {
            index: &$crate::intercept::index_of_names::<{ $crate::intercept::index_length(NAMES.len()) }>(NAMES),
            functions: &[
                $({
                    $crate::intercept::function_table!(
                        @row $api, $exported, $exported_arity, call => $($exported_handler)::+(call $(, $exported_with)*)
                    );
                    $crate::arch::enter_with_saved!(
                        @floats #[unsafe(no_mangle)] $exported, $crate::intercept::dispatch::exported, FUNCTION
                    );
                    &FUNCTION
                },)*
                $({
                    $crate::intercept::function_table!(@row $api, $name, $arity, call => $($handler)::+(call $(, $with)*));
                    &FUNCTION
                },)*
            ],
        };
    };
    (@row $api:ident, $name:ident, $arity:literal, $call:ident => $handle:expr) => {
        const _: () = assert!($crate::arch::MAX_ARGUMENTS.checked_sub($arity).is_some(), "too many arguments");
        static FUNCTION: $crate::intercept::Function = $crate::intercept::Function {
            name: $crate::os::c_string(concat!(stringify!($name), "\0")),
            arity: $arity,
            number: ($api::FIRST_NUMBER + Row::$name as usize) as u16,
            handler: |$call| $crate::intercept::Returned::word($handle),
        };
    };
}
pub(crate) use function_table;
