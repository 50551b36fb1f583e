//! What the verdict knows about libraries and programs by name. The names are data, in the folder `names/`.
//!
//! An entry matches a whole name exactly, unless it starts or ends with `*`, which stands for any text there.

use leakline_model::{Api, KnownReferences, NameList};
use serde::Deserialize;
use std::sync::LazyLock;

const FILES: [&str; 10] = [
    include_str!("../names/caches.toml"),
    include_str!("../names/cuda_runtime.toml"),
    include_str!("../names/devices.toml"),
    include_str!("../names/habits.toml"),
    include_str!("../names/notebooks.toml"),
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
            /// The functions of device APIs that make a command, or a callback that waits for one.
            pub command_functions: NameList,
            /// The well-known ways to leak.
            pub habits: Vec<Habit>,
            /// Caches that have a bound of their own.
            pub caches: Vec<Cache>,
            /// The lists that each device API has, in the order of [`Api::ALL`].
            #[serde(skip)]
            pub apis: Vec<ApiNames>,
        }

        impl Names {
            /// The keys of the lists.
            pub fn keys() -> &'static [&'static str] {
                static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
                    let of_apis = Api::ALL.iter().flat_map(|api| ApiNames::LISTS.map(|list| format!("{}_{list}", api.name())));
                    [$(stringify!($list),)*].into_iter().chain(of_apis.map(|key| &*key.leak())).collect()
                });
                &KEYS
            }

            /// The list with this key.
            pub fn list_mut(&mut self, key: &str) -> Option<&mut NameList> {
                match key {
                    $(stringify!($list) => Some(&mut self.$list),)*
                    _ => ApiNames::list_mut(&mut self.apis, key),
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
    /// The functions under which a new thread lets each library set up its data for that thread.
    thread_starters,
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
    /// The interpreter's functions that collect garbage.
    collecting_functions,
    /// What Python calls the files of code that other code wrote, as `dataclass` does.
    generated_python_files,
    /// Files whose names look like those, but whose code somebody typed.
    typed_python_files,
    /// The functions in `<string>` that other code wrote. The others are those of `python -c`.
    generated_python_functions,
    /// Python classes that own no native memory. What they point to is shared by their whole library.
    stateless_classes,
    /// The Python packages of shells that run a notebook's cells.
    shell_packages,
    /// Their functions that show a process to be such a shell. Many programs only import one.
    shell_functions,
    /// The packages and libraries that such a shell works with. In other programs they are like any other.
    shell_helpers,
    /// The paths of the scripts that start one.
    shell_scripts,
    /// The classes of a notebook's shell.
    shell_classes,
    /// A notebook's variables that lead to its shell.
    shell_handles,
    /// A notebook's variables in which its shell keeps the results of all cells.
    result_caches,
    /// The shell's other variables for those results.
    result_aliases,
    /// Loaders and runtimes that stand between a program and its driver.
    go_betweens,
    /// Drivers that call another device API, as Zink calls Vulkan, and so would pass for callers.
    layered_drivers,
    /// Libraries that look at a device through the driver's inner functions, and make nothing on it.
    device_monitors,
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
            let mut all: toml::Table = tables.into_iter().flatten().collect();
            let mut apis = vec![ApiNames::default(); Api::ALL.len()];
            all.retain(|key, entries| {
                let Some(list) = ApiNames::list_mut(&mut apis, key) else { return true };
                *list = entries.clone().try_into().expect("each list is one of texts");
                false
            });
            Names { apis, ..all.try_into().expect("the files of names have every list, and no other") }
        });
        &BUILT_IN
    }

    /// The lists of one device API.
    pub fn of_api(&self, api: Api) -> &ApiNames {
        &self.apis[api as usize]
    }
}

/// The lists of one device API. The key of each is the API's name and then the field's, as in `cuda_drivers`.
#[derive(Clone, Debug, Default)]
pub struct ApiNames {
    /// The modules of its drivers. They are needed only to notice a driver that ran although no call passed the hooks.
    pub drivers: NameList,
    /// Its runtime, as a library of its own.
    pub runtime_modules: NameList,
    /// The inner functions of its runtime, by which that is known when it is linked into its caller.
    pub runtime_functions: NameList,
    /// The public functions of its runtime, without their versions.
    pub runtime_api: NameList,
}

impl ApiNames {
    const LISTS: [&str; 4] = ["drivers", "runtime_modules", "runtime_functions", "runtime_api"];

    /// The list with this key among those of all APIs.
    fn list_mut<'a>(apis: &'a mut [ApiNames], key: &str) -> Option<&'a mut NameList> {
        let field_in_key = |api: &Api| key.strip_prefix(api.name())?.strip_prefix('_');
        let (field, own) = Api::ALL.iter().zip(apis).find_map(|(api, own)| Some((field_in_key(api)?, own)))?;
        let lists = [&mut own.drivers, &mut own.runtime_modules, &mut own.runtime_functions, &mut own.runtime_api];
        lists.into_iter().nth(ApiNames::LISTS.iter().position(|&known| known == field)?)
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
    /// The names that a notebook has for the container that grows.
    pub notebook_variables: NameList,
    /// What is kept is a view of a small part of each object.
    pub views: bool,
    /// What the holder keeps, as the object of that verb.
    pub keeps: Option<String>,
    /// Under this much host memory a pass it is minor, since its holder has a bound.
    pub minor_bytes_per_pass: Option<f64>,
    /// What to do about it, in a sentence or two.
    pub fix: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_is_in_exactly_one_file() {
        let tables = FILES.map(|file| toml::from_str::<toml::Table>(file).unwrap());
        let keys: Vec<&String> = tables.iter().flat_map(toml::Table::keys).collect();
        assert_eq!(keys.len(), keys.iter().collect::<std::collections::BTreeSet<_>>().len());
        assert!(Names::keys().iter().all(|key| Names::default().list_mut(key).is_some()));
        assert!(Names::built_in().of_api(Api::Cuda).drivers.has("libcuda.so.1"));
        assert!(Names::built_in().launchers.has("bash") && !Names::built_in().opaque_pools.is_empty());
    }
}
