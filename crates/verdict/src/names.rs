//! What the verdict knows about libraries and programs by name. The names are data, in the folder `names/`.
//!
//! An entry matches a whole name exactly, unless it starts or ends with `*`, which stands for any text there.

use serde::Deserialize;
use std::sync::LazyLock;

const FILES: [&str; 9] = [
    include_str!("../names/caches.toml"),
    include_str!("../names/cuda_runtime.toml"),
    include_str!("../names/devices.toml"),
    include_str!("../names/habits.toml"),
    include_str!("../names/plumbing.toml"),
    include_str!("../names/programs.toml"),
    include_str!("../names/python.toml"),
    include_str!("../names/references.toml"),
    include_str!("../names/start_and_end.toml"),
];

macro_rules! names {
    ($($(#[$doc:meta])* $list:ident,)*) => {
        /// Every list of names. Each field is the key of the same name in one of the files.
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Names {
            $($(#[$doc])* pub $list: NameList,)*
            /// Frameworks whose pools of device memory can't be seen through.
            pub opaque_pools: Vec<OpaquePool>,
            /// Frameworks whose pools the agent has a hook for.
            pub hooked_pools: Vec<HookedPool>,
            /// The pointers by which native classes are known to own each other.
            pub references: Vec<KnownReferences>,
            /// The well-known ways to leak.
            pub habits: Vec<Habit>,
            /// Caches that have a bound of their own.
            pub caches: Vec<Cache>,
        }

        impl Names {
            /// The keys of the lists.
            pub const LISTS: &[&str] = &[$(stringify!($list),)*];

            /// The list with this key.
            pub fn list_mut(&mut self, key: &str) -> Option<&mut NameList> {
                match key {
                    $(stringify!($list) => Some(&mut self.$list),)*
                    _ => None,
                }
            }
        }
    };
}

names! {
    /// Runtimes, allocators and loaders, which allocate for others.
    plumbing_modules,
    /// Functions of standard libraries and API wrappers, which are compiled into their callers.
    plumbing_functions,
    /// The same for Rust. A C++ program may have namespaces of its own with these names.
    rust_plumbing_functions,
    /// The paths of the source files of such functions.
    plumbing_files,
    /// Python packages that make objects for their callers, or only call them.
    wrapper_packages,
    /// Modules that run only while a program or a library is being loaded.
    start_and_end_modules,
    /// Functions that run only while a program starts or ends.
    start_and_end_functions,
    /// The modules whose `exit` ends the process.
    c_libraries,
    /// The modules that load libraries and run their constructors.
    dynamic_loaders,
    /// Programs that only start others.
    launchers,
    /// Programs that build others. Growing with their input is their job.
    toolchain,
    /// The paths of the tools that scripts and libraries call in passing.
    system_tools,
    /// The modules of runtimes that manage a heap of their own, with a garbage collector.
    collected_runtimes,
    /// Modules with a private allocator, which keep an object on the ordinary heap for each of its blocks.
    private_allocators,
    /// Python packages that keep a record of each test.
    test_runners,
    /// Functions of Python's library that queue a record for each item that they are given, all at once.
    queuing_functions,
    /// The interpreter's functions that allocate only for its own use, and only so much for each thread.
    per_thread_functions,
    /// What Python calls the files of code that other code wrote, as `dataclass` does.
    generated_python_files,
    /// Files whose names look like those, but whose code somebody typed.
    typed_python_files,
    /// The functions in `<string>` that other code wrote. The others are those of `python -c`.
    generated_python_functions,
    /// Python classes that own no native memory. What they point to is shared by their whole library.
    stateless_classes,
    /// Loaders and runtimes that stand between a program and its driver.
    go_betweens,
    /// CUDA's driver.
    cuda_drivers,
    /// Libraries that look at a device through the driver's inner functions, and make nothing on it.
    device_monitors,
    /// CUDA's runtime, as a library of its own.
    cuda_runtime_modules,
    /// The inner functions of CUDA's runtime, by which it is known when it is linked into its caller.
    cuda_runtime_functions,
    /// The public functions of CUDA's runtime, without their versions.
    cuda_runtime_api,
    /// Libraries that give out handles which hold many objects.
    handle_libraries,
    /// The functions of those libraries that make a handle.
    handle_makers,
}

impl Names {
    /// The names that come with leakline.
    pub fn built_in() -> &'static Names {
        static BUILT_IN: LazyLock<Names> = LazyLock::new(|| {
            let tables = FILES.map(|file| toml::from_str::<toml::Table>(file).expect("each file of names is TOML"));
            let all: toml::Table = tables.into_iter().flatten().collect();
            all.try_into().expect("the files of names have every list, and no other")
        });
        &BUILT_IN
    }
}

impl Default for Names {
    fn default() -> Names {
        Names::built_in().clone()
    }
}

/// A framework whose pool of device memory can't be seen through.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpaquePool {
    /// What its users call it.
    pub framework: String,
    /// The paths of its modules.
    pub paths: NameList,
    /// The classes of its arrays in Python.
    pub arrays: NameList,
    /// The setting that turns its pool off.
    pub setting: String,
}

/// A framework whose pool of device memory the agent has a hook for. A new version of it may not fit that hook.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookedPool {
    /// What its users call it.
    pub framework: String,
    /// The paths of the modules that take its pool's memory from the driver.
    pub paths: NameList,
    /// The functions through which it takes each array straight from the driver.
    pub unpooled_functions: NameList,
    /// The setting that turns its pool off.
    pub setting: String,
}

/// A library's cache that has a bound of its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    /// The functions that fill it.
    pub functions: NameList,
    /// What it is a cache of.
    pub holds: String,
    /// How to make it smaller, in a sentence.
    pub remedy: String,
}

/// A well-known way to leak. Any one of its signs is enough.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Habit {
    /// Classes on the way from a name in Python to the leak, or their bases.
    pub classes: NameList,
    /// Functions in the leak's stack.
    pub functions: NameList,
    /// What is kept is a view of a small part of each object.
    pub views: bool,
    /// What the holder keeps, as the object of that verb.
    pub keeps: Option<String>,
    /// What to do about it, in a sentence or two.
    pub fix: String,
}

/// What some classes of a library, in Python or in C++, are known to own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownReferences {
    /// The owners.
    pub from: NameList,
    /// The C++ classes that they own.
    #[serde(default)]
    pub to: NameList,
    /// What the blocks without a class are that they point to, if they own those too.
    pub plain_blocks: Option<PlainBlocks>,
    /// How far into an owner those pointers lie, if the rest of it may have stale ones.
    pub within_bytes: Option<usize>,
    /// The C++ classes that they own by pointers which may lie past that.
    #[serde(default)]
    pub further_in: NameList,
}

/// What an owner keeps in blocks that have no class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlainBlocks {
    /// Numbers, which point to nothing.
    Data,
    /// More of its pointers.
    Arrays,
}

/// Names, and patterns for names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct NameList(Vec<Pattern>);

impl NameList {
    /// Whether some entry matches the name.
    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The index of the first entry that matches the name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|pattern| pattern.matches(name))
    }

    /// Adds a name or a pattern.
    pub fn add(&mut self, entry: &str) {
        self.0.push(entry.to_owned().into());
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
enum Pattern {
    Whole(String),
    Start(String),
    End(String),
    Part(String),
}

impl From<String> for Pattern {
    fn from(entry: String) -> Pattern {
        let text = entry.trim_matches('*').to_owned();
        match (entry.starts_with('*'), entry.ends_with('*')) {
            (false, false) => Pattern::Whole(text),
            (false, true) => Pattern::Start(text),
            (true, false) => Pattern::End(text),
            (true, true) => Pattern::Part(text),
        }
    }
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        match self {
            Pattern::Whole(text) => name == text,
            Pattern::Start(text) => name.starts_with(text),
            Pattern::End(text) => name.ends_with(text),
            Pattern::Part(text) => name.contains(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_matches_more_than_the_name_itself() {
        let mut list = NameList::default();
        ["time", "libfoo.so*", "*__", "*/bits/*"].into_iter().for_each(|entry| list.add(entry));
        let found = ["time", "libfoo.so.3", "__eq__", "/usr/bits/a.h"].map(|name| list.position(name));
        assert_eq!(found, [0, 1, 2, 3].map(Some));
        assert!(!["time-series", "uptime", "mylibfoo.so", "__eq", "bits"].iter().any(|name| list.has(name)));
    }

    #[test]
    fn each_list_is_in_exactly_one_file() {
        let keys: usize = FILES.iter().map(|file| toml::from_str::<toml::Table>(file).unwrap().len()).sum();
        assert_eq!(keys, Names::LISTS.len() + 5);
        assert!(Names::built_in().launchers.has("bash") && !Names::built_in().opaque_pools.is_empty());
    }
}
