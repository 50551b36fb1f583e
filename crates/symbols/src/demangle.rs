//! Turns the symbols of C++ and Rust back into the names that their source has. Those are taken apart further by
//! [`leakline_model::symbol_names`].

use msvc_demangler::DemangleFlags;

/// A symbol's name as its source has it.
pub fn demangle(symbol: &str) -> String {
    if symbol.starts_with('?') {
        return msvc_demangler::demangle(symbol, DemangleFlags::NAME_ONLY).unwrap_or_else(|_| symbol.to_owned());
    }
    // The demangler would take a C name such as `s` for a type's, and say `short`.
    if symbol.starts_with('_') { addr2line::demangle_auto(symbol.into(), None).into_owned() } else { symbol.to_owned() }
}

/// The name of a C++ type, from the text that its `std::type_info` has.
pub fn demangle_type(text: &str) -> Option<String> {
    // Microsoft's text is a dot, a mark for a class or a struct, and the name as it stands in a symbol.
    if let Some(name) = text.strip_prefix(".?AV").or(text.strip_prefix(".?AU")) {
        return Some(demangle(&format!("?{name}3HA"))).filter(|name| !name.starts_with('?'));
    }
    // GCC puts a star before the name of a type that is local to its file.
    let symbol = format!("_ZTS{}", text.trim_start_matches('*'));
    demangle(&symbol).strip_prefix("typeinfo name for ").map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(["s", "f", "_start", "_ZN5cache5tableE"].map(demangle), ["s", "f", "_start", "cache::table"]);
    }

    #[test]
    fn a_type_is_named_with_or_without_the_star_of_a_local_one() {
        assert_eq!(demangle_type("N3c1010TensorImplE").as_deref(), Some("c10::TensorImpl"));
        assert_eq!(demangle_type("*4Node").as_deref(), Some("Node"));
    }

    #[test]
    fn microsofts_names_are_demangled_too() {
        assert_eq!(demangle("?table@cache@@3PEAHEA"), "cache::table");
        assert_eq!(demangle_type(".?AUTensorImpl@c10@@").as_deref(), Some("c10::TensorImpl"));
    }
}
