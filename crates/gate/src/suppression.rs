//! Findings that the user knows about, and how they are recognised.

use leakline_recording::Recording;
use leakline_verdict::Finding;
use wildmatch::WildMatchPattern;

/// `*` stands for any text. No name holds a NUL, so there is no wildcard for one character.
pub type Pattern = WildMatchPattern<'*', '\0'>;

/// At least one pattern is set, and all that are set must match.
#[derive(Debug, Default)]
pub struct Suppression {
    pub line: usize,
    pub owner: Option<Pattern>,
    pub function: Option<Pattern>,
    pub id: Option<Pattern>,
    pub reason: String,
}

impl Suppression {
    pub fn matches(&self, recording: &Recording, finding: &Finding) -> bool {
        let functions = || finding.stack.iter().filter_map(|&id| recording.frames[id as usize].function.as_deref());
        self.id.as_ref().is_none_or(|id| id.matches(&finding.id) || id.matches(finding.id_of_whole()))
            && self
                .owner
                .as_ref()
                .is_none_or(|owner| [&finding.owner, &finding.maker].iter().any(|one| owner.matches(&one.module)))
            && self
                .function
                .as_ref()
                .is_none_or(|pattern| functions().flat_map(spellings).any(|name| pattern.matches(name)))
    }
}

/// A function's name in full, without the mark of a compiler's copy, without parameters, and without its return type.
fn spellings(function: &str) -> [&str; 4] {
    let marks = [" [clone", ".constprop", ".isra", ".part.", ".cold", ".llvm."];
    let original = marks.iter().fold(function, |name, mark| name.split(mark).next().unwrap_or(name));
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

/// Only templates are demangled with one.
fn without_return_type(name: &str) -> &str {
    let mut depth = 0;
    let space = name.bytes().rposition(|byte| {
        depth += i32::from(b")>".contains(&byte)) - i32::from(b"(<".contains(&byte));
        depth == 0 && byte == b' '
    });
    space.filter(|_| name.ends_with('>')).map_or(name, |space| &name[space + 1..])
}

#[cfg(test)]
mod tests {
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
            assert!(super::spellings(function).contains(&name), "{function}");
        }
    }
}
