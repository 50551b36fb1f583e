//! Takes apart the names of functions, variables, classes and modules. They have been demangled already.
//!
//! A C++ name can have a return type, template arguments, parameters, and a mark that the compiler put on a copy:
//! `void ns::keep<int>(int) [clone .cold]`. Each function here leaves out what one kind of reader does not want.

/// What compilers append to the name of a function that they have copied or split.
const COPY_MARKS: [&str; 6] = [" [clone", ".constprop", ".isra", ".part.", ".cold", ".llvm."];
const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)::";

/// The marks as ids know them, with no dot at the end. They also match the start of a method such as `Table.partition`.
fn loose_copy_marks() -> impl Iterator<Item = &'static str> {
    COPY_MARKS.into_iter().map(|mark| mark.trim_end_matches('.'))
}

fn before_any<'a>(name: &str, marks: impl IntoIterator<Item = &'a str>) -> &str {
    marks.into_iter().fold(name, |name, mark| name.split_once(mark).map_or(name, |(before, _)| before))
}

/// The part of a name before the first of some characters.
fn up_to<const N: usize>(name: &str, ends: [char; N]) -> &str {
    name.split_once(ends).map_or(name, |(before, _)| before)
}

/// A function's name as it goes into the id of a finding. Suppressions name ids, so this must never change.
pub fn for_id(function: &str) -> &str {
    before_any(function, loose_copy_marks())
}

/// The ways in which a user may write a function's name: in full, without the mark of a compiler's copy, without its
/// parameters as well, and without its return type as well.
pub fn spellings(function: &str) -> [&str; 4] {
    let original = before_any(function, COPY_MARKS);
    let bare = without_parameters(original);
    [function, original, bare, without_return_type(bare)]
}

/// Works from the end, since `operator()` and `(anonymous namespace)` have brackets too.
fn without_parameters(name: &str) -> &str {
    let Some(end) = name.rfind(')').filter(|&end| !name[end..].contains("::")) else { return name };
    let mut depth = 0;
    let start = name.as_bytes()[..=end].iter().rposition(|&byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    start.map_or(name, |start| &name[..start])
}

/// Only a template is demangled with a return type. `name` has no parameters.
fn without_return_type(name: &str) -> &str {
    let mut depth = 0;
    let space = name.bytes().rposition(|byte| {
        depth += i32::from(b")>".contains(&byte)) - i32::from(b"(<".contains(&byte));
        depth == 0 && byte == b' '
    });
    space.filter(|_| name.ends_with('>')).map_or(name, |space| &name[space + 1..])
}

/// What is likely to stay of a function's name from one build to the next: all before its parameters, or before the
/// mark of a compiler's copy.
pub fn across_builds(function: &str) -> &str {
    let name = function.trim_start_matches(ANONYMOUS_NAMESPACE);
    for (at, _) in name.match_indices(['(', '.', '[']) {
        let rest = &name[at..];
        let starts_parameters = rest.starts_with('(') && !rest.starts_with("(anonymous");
        if starts_parameters || loose_copy_marks().any(|mark| rest.starts_with(mark.trim_start())) {
            return name[..at].trim_end();
        }
    }
    name.trim_end()
}

/// A function's name from its outermost namespace on, and whether a list of parameters follows it. That leaves out the
/// return type that a template has in front.
pub fn split_signature(name: &str) -> (&str, bool) {
    let (mut depth, mut start) = (0, 0);
    for (index, byte) in name.bytes().enumerate() {
        match byte {
            b'<' => depth += 1,
            // The `>` of an arrow closes nothing.
            b'>' if !name[..index].ends_with('-') => depth -= 1,
            b'(' if depth == 0 => return (&name[start..], true),
            b' ' if depth == 0 && !name[..index].ends_with("operator") => start = index + 1,
            _ => {}
        }
    }
    (&name[start..], name.ends_with(')') || name.ends_with(") const"))
}

/// The name of a C API's function without template arguments, and without the suffix of a variant, such as `_v2`.
pub fn without_variant(function: &str) -> &str {
    up_to(function, ['<', '(', '_', '@', '.'])
}

/// A function's name as a report shows it: without its parameters and template arguments.
pub fn short_function(name: &str) -> String {
    let name = name.replace(ANONYMOUS_NAMESPACE, "").replace(".<locals>", "");
    let (mut short, mut depth) = (String::new(), 0);
    for (index, letter) in name.char_indices() {
        let in_operator = short.trim_end_matches(['<', '>', '-', '(']).ends_with("operator") && depth == 0;
        match letter {
            // These brackets are a part of the name, as in `operator<<`, `<module>`, `run.<lambda>` and `operator()`.
            '<' if in_operator || index == 0 || short.ends_with('.') => short.push(letter),
            '(' if short.ends_with("operator") => short.push(letter),
            '<' | '(' if index > 0 => depth += 1,
            '>' | ')' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    short.replace(" const", "")
}

/// A variable's symbol without its version, and without the number that C compilers give to a function's static
/// variables, as in `cache.0`. The symbol may still be mangled.
pub fn variable(symbol: &str) -> &str {
    let plain = up_to(symbol, ['.', '@']);
    if plain.is_empty() { symbol } else { plain }
}

/// The first of several template arguments, given the text after the opening `<`.
pub fn first_template_argument(arguments: &str) -> Option<&str> {
    let mut depth = 0;
    let end = arguments.find(|letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth == 0 && letter == ','
    })?;
    Some(&arguments[..end])
}

/// A module's name without its hash, its extension and its version: `libfoo-1a2b.so.3` is `libfoo`. Ids are made of
/// it, so this must never change.
pub fn module_stem(module: &str) -> &str {
    up_to(module, ['.', '-'])
}

/// The stem without the digits at its end too: `libcore411-1a2b.so.4` is `libcore`.
pub fn module_across_builds(module: &str) -> &str {
    let stem = module_stem(module).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    if stem.is_empty() { module } else { stem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpp_name_is_known_with_or_without_its_parameters() {
        for (function, name) in [
            ("itk::Filter::Update(int, void (*)(char)) const", "itk::Filter::Update"),
            ("Scene::operator()(int)", "Scene::operator()"),
            ("(anonymous namespace)::fill", "(anonymous namespace)::fill"),
            ("load(int) [clone .isra.0]", "load(int)"),
            ("load.constprop.0", "load"),
            ("void keep<int, char>(int)", "keep<int, char>"),
        ] {
            assert!(spellings(function).contains(&name), "{function}");
        }
    }

    #[test]
    fn names_lose_what_changes_between_versions() {
        let functions =
            ["ns::load(Key const&) [clone .cold]", "load.isra.0", "Viewer.draw", "a::(anonymous namespace)::f(int)"];
        assert_eq!(functions.map(across_builds), ["ns::load", "load", "Viewer.draw", "a::(anonymous namespace)::f"]);
        assert_eq!(
            ["libcore411-1a2b.so.4", "libcore.so", "7.so"].map(module_across_builds),
            ["libcore", "libcore", "7.so"]
        );
    }

    #[test]
    fn a_short_name_has_no_parameters() {
        assert_eq!(short_function("ns::Cache<int, std::pair<a, b> >::get(Key const&) const"), "ns::Cache::get");
        assert_eq!(short_function("run(int)::{lambda()#1}::operator()() const"), "run::{lambda#1}::operator()");
        assert_eq!(short_function("operator<<(Log&, int)"), "operator<<");
        assert_eq!(short_function("<module>"), "<module>");
    }

    #[test]
    fn the_names_in_ids_stay_as_they_are() {
        let functions = ["step(int) [clone .cold]", "upload.isra.0", "Table.partition"];
        assert_eq!(functions.map(for_id), ["step(int)", "upload", "Table"]);
        assert_eq!(module_stem("libcore411-1a2b.so.4"), "libcore411");
    }
}
