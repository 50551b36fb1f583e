//! Reads the agent's sources, and checks that its layers keep to their order and to their own business.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each may use only those before it.
const LAYERS: [&str; 13] = [
    "hash",
    "arch",
    "os",
    "record",
    "stack",
    "thread",
    "limits",
    "intercept",
    "host",
    "python",
    "apis",
    "attach",
    "start",
];
/// No module has more files to choose from.
const CHOICES: usize = 3;
/// The words that only `arch` may have.
const OF_A_PROCESSOR: [&str; 8] =
    ["asm", "global_asm", "naked_asm", "naked", "target_arch", "x86_64", "X86_64", "aarch64"];
/// The words that only `os` may have.
const OF_A_SYSTEM: [&str; 2] = ["target_os", "target_env"];
/// How the names of APIs' functions and kinds of object start. The names of the APIs' folders count as well.
const PREFIXES: [&str; 6] = ["cl", "cu", "ze", "vk", "gl", "egl"];

/// The parts of a path from the crate's root on.
type Name = Vec<String>;

/// What one file says, without its comments.
#[derive(Default)]
struct Source {
    /// Its identifiers, and the words in its strings.
    words: BTreeSet<String>,
    /// The paths that it uses, as they are written.
    paths: Vec<Name>,
    /// The paths that it only offers to others, by the name that they get.
    reexports: BTreeMap<String, Name>,
}

/// The files of a crate, by the names of their modules.
struct Sources(BTreeMap<Name, Source>);

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    matches!(token, Some(token @ (TokenTree::Ident(_) | TokenTree::Punct(_))) if token.to_string() == text)
}

/// Reads a path or a tree of them from the front of `tokens`. Gives each path with the name under which it is known.
fn read_paths(tokens: &mut &[TokenTree], mut path: Name) -> Vec<(String, Name)> {
    while let Some((first, rest)) = tokens.split_first() {
        match first {
            TokenTree::Ident(word) => path.push(word.to_string()),
            TokenTree::Group(group) => {
                *tokens = rest;
                let inner: Vec<_> = group.stream().into_iter().collect();
                let branches = inner.split(|token| is(Some(token), ",")).filter(|branch| !branch.is_empty());
                return branches.flat_map(|mut branch| read_paths(&mut branch, path.clone())).collect();
            }
            _ => break,
        }
        *tokens = rest;
        if !is(rest.first(), ":") || !is(rest.get(1), ":") {
            break;
        }
        *tokens = &rest[2..];
    }
    let name = if is(tokens.first(), "as") { tokens.get(1).map(TokenTree::to_string) } else { path.last().cloned() };
    vec![(name.unwrap_or_default(), path)]
}

impl Source {
    fn read(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        if is(tokens.first(), "doc") {
            return;
        }
        for token in &tokens {
            match token {
                TokenTree::Group(_) => {}
                _ => self.words.extend(words_in(&token.to_string())),
            }
        }
        let mut rest = &tokens[..];
        while let Some(token) = rest.first() {
            let before = &tokens[..tokens.len() - rest.len()];
            let is_use = is(before.last(), "use");
            let starts_path = matches!(token, TokenTree::Ident(_)) && is(rest.get(1), ":") && is(rest.get(2), ":");
            match token {
                TokenTree::Ident(_) | TokenTree::Group(_) if is_use || starts_path => {
                    let is_public = is_use && before.iter().rev().skip(1).take(2).any(|token| is(Some(token), "pub"));
                    for (name, path) in read_paths(&mut rest, Name::new()) {
                        self.words.extend(path.iter().cloned());
                        if is_public || is_use && name == "native" {
                            self.reexports.insert(name, path);
                        } else {
                            self.paths.push(path);
                        }
                    }
                    continue;
                }
                TokenTree::Group(group) => self.read(group.stream()),
                _ => {}
            }
            rest = &rest[1..];
        }
    }
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(String::from)
}

/// The modules that a file declares with a choice of paths, each with the place of the chosen file.
fn chosen_modules(text: &str, choice: usize) -> Vec<(String, Name)> {
    let chosen = |item: &str| {
        let files: Vec<_> = item.split("path = \"").skip(1).filter_map(|rest| rest.split(".rs").next()).collect();
        let place = files.get(choice).or(files.last())?.split('/').filter(|&part| part != "mod");
        Some((item.rsplit_once("mod ")?.1.into(), place.map(String::from).collect()))
    };
    text.split(';').filter_map(chosen).collect()
}

impl Sources {
    fn of_agent() -> Sources {
        Sources::built_for(0)
    }

    /// Where a module has a file for each system or processor, this says which of them is taken.
    fn built_for(choice: usize) -> Sources {
        let mut sources = Sources(BTreeMap::new());
        sources.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/agent/src"), &[], choice);
        assert!(sources.0.len() > 100);
        sources
    }

    fn add_folder(&mut self, folder: &Path, module: &[String], choice: usize) {
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let inner = [module, &[stem.into()]].concat();
            if path.is_dir() {
                self.add_folder(&path, &inner, choice);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let name = if ["mod", "lib"].contains(&stem) { module.into() } else { inner };
                let text = std::fs::read_to_string(path).unwrap();
                self.add(name.clone(), &text);
                self.0.get_mut(&name).unwrap().reexports.extend(chosen_modules(&text, choice));
            }
        }
    }

    fn add(&mut self, module: Name, text: &str) {
        self.0.entry(module).or_default().read(text.parse().unwrap());
    }

    /// The module in which a path that is written in `from` ends, past any re-exports. A path that leaves the crate, or
    /// starts with a name that has been imported, gives `from` itself.
    fn resolve(&self, from: &Name, path: &[String]) -> Name {
        let mut module = from.clone();
        for part in path {
            let inner = [&module[..], std::slice::from_ref(part)].concat();
            match part.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&inner) => module = inner,
                _ => match self.0[&module].reexports.get(part).filter(|target| target[..] != [part.clone()]) {
                    Some(target) => module = self.resolve(&module, target),
                    None => break,
                },
            }
        }
        module
    }

    fn used_by(&self, module: &Name) -> BTreeSet<Name> {
        self.0[module].paths.iter().map(|path| self.resolve(module, path)).filter(|used| used != module).collect()
    }

    fn upward_uses(&self) -> Vec<String> {
        // The crate's root is above all layers.
        let height = |module: &Name| match module.first() {
            Some(layer) => LAYERS.iter().position(|known| known == layer).expect("each module is in a known layer"),
            None => LAYERS.len(),
        };
        let mut found = Vec::new();
        for (module, source) in &self.0 {
            for path in source.paths.iter().chain(source.reexports.values()) {
                if height(&self.resolve(module, path)) > height(module) {
                    found.push(format!("{} uses {}", module.join("::"), path.join("::")));
                }
            }
        }
        found
    }

    /// The modules that lie on a circle of imports, or between two.
    fn on_circles(&self) -> Vec<String> {
        let mut left: BTreeMap<_, _> = self.0.keys().map(|module| (module, self.used_by(module))).collect();
        loop {
            let is_at_an_end = |module: &Name, uses: &BTreeSet<Name>| {
                !uses.iter().any(|used| left.contains_key(used)) || !left.values().any(|uses| uses.contains(module))
            };
            let Some((&end, _)) = left.iter().find(|(module, uses)| is_at_an_end(module, uses)) else { break };
            left.remove(end);
        }
        left.keys().map(|module| module.join("::")).collect()
    }

    /// The words of this kind in the modules that may not have them.
    fn misplaced(&self, is_meant: impl Fn(&str) -> bool, may_have: impl Fn(&Name) -> bool) -> Vec<String> {
        let mut found = Vec::new();
        for (module, source) in self.0.iter().filter(|(module, _)| !may_have(module)) {
            let words = source.words.iter().filter(|word| is_meant(word));
            found.extend(words.map(|word| format!("{} has {word}", module.join("::"))));
        }
        found
    }

    /// The folders in `apis`.
    fn apis(&self) -> Vec<&str> {
        let tables = self.0.keys().filter(|module| module.len() == 3 && module[0] == "apis" && module[2] == "table");
        tables.map(|module| module[1].as_str()).collect()
    }

    fn apis_named_below_their_layer(&self) -> Vec<String> {
        let apis = self.apis();
        let names_an_api = |word: &str| {
            let parts = format!("_{}_", parts_of(word).join("_"));
            let has_prefix =
                |prefix: &&str| parts.starts_with(&format!("_{prefix}_")) && parts.len() > prefix.len() + 2;
            let is_in_word = |api: &&str| parts.contains(&format!("_{api}_")) || word.eq_ignore_ascii_case(api);
            PREFIXES.iter().any(has_prefix) || apis.iter().any(is_in_word)
        };
        let is_list_or_api = |module: &Name| match &module[..] {
            [layer] => layer == "apis",
            [layer, folder, ..] => layer == "apis" && apis.contains(&folder.as_str()),
            [] => false,
        };
        self.misplaced(names_an_api, is_list_or_api)
    }
}

/// The parts of a name in `snake_case` or `CamelCase`, in lower case.
fn parts_of(word: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), '_');
    for letter in word.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push('_');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced.split('_').filter(|part| !part.is_empty()).map(String::from).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn no_layer_uses_a_later_one() {
    (0..CHOICES).for_each(|choice| assert_eq!(Sources::built_for(choice).upward_uses(), NONE));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    (0..CHOICES).for_each(|choice| assert_eq!(Sources::built_for(choice).on_circles(), NONE));
}

#[test]
fn only_arch_knows_the_processor_and_only_os_the_system() {
    let sources = Sources::of_agent();
    for (layer, words) in [("arch", &OF_A_PROCESSOR[..]), ("os", &OF_A_SYSTEM[..])] {
        let is_in_layer = |module: &Name| module.first().is_some_and(|first| first == layer);
        assert_eq!(sources.misplaced(|word| words.contains(&word), is_in_layer), NONE);
    }
}

#[test]
fn only_its_folder_and_the_list_name_an_api() {
    let sources = Sources::of_agent();
    assert_eq!(sources.apis_named_below_their_layer(), NONE);
    for api in sources.apis() {
        let is_in_api = |module: &Name| module.starts_with(&["apis".into(), api.into()]);
        for module in sources.0.keys().filter(|module| module.len() > 1 && !is_in_api(module)) {
            assert!(!sources.used_by(module).iter().any(is_in_api), "{} uses {api}", module.join("::"));
        }
    }
}

#[test]
fn a_planted_breach_of_each_rule_is_found() {
    let name = |path: &str| path.split("::").map(String::from).collect::<Name>();
    let mut sources = Sources::of_agent();
    sources.add(name("stack::rule"), "fn f() { crate::python::Frames::new(); }");
    sources
        .add(name("limits::lanes"), r#"/** CUDA may be named here. */ fn f() { g(ClMem, c"cuInit", is_level_zero) }"#);
    assert_eq!(sources.upward_uses(), ["stack::rule uses crate::python::Frames::new"]);
    let named = ["limits::lanes has ClMem", "limits::lanes has cuInit", "limits::lanes has is_level_zero"];
    assert_eq!(sources.apis_named_below_their_layer(), named);

    let mut sources = Sources::of_agent();
    sources.add(name("record::session"), "use super::{Channel, settings};");
    assert_eq!(sources.on_circles(), ["record::channel", "record::session"]);
}
