//! Vulkan's table against Khronos's registry, `vk.xml`.

use crate::{Row, headers, rows, source_of};
use leakline_recording::Api;
use roxmltree::{Document, Node};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
struct Parameter {
    name: String,
    of_type: String,
    /// The parameter that says how long this array is.
    length: Option<String>,
    is_written: bool,
}

struct Registry {
    /// The commands of Vulkan 1.0 to 1.4 and of its extensions, under all their names.
    commands: BTreeMap<String, Vec<Parameter>>,
    core: BTreeSet<String>,
    /// The types of handle, each with its name in `VkObjectType`.
    handles: BTreeMap<String, String>,
    /// The types of each structure's members.
    structures: BTreeMap<String, Vec<String>>,
}

fn children<'a, 'b>(node: Node<'a, 'b>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'b>> {
    // The registry also describes a variant for safety-critical systems.
    let is_vulkans = |node: &Node| {
        let apis = node.attribute("api").or(node.attribute("supported"));
        apis.is_none_or(|apis| apis.split(',').any(|api| api == "vulkan"))
    };
    node.children().filter(move |child| child.has_tag_name(tag)).filter(is_vulkans)
}

fn text_of(node: Node, tag: &'static str) -> String {
    children(node, tag).next().and_then(|child| child.text()).unwrap_or_default().to_owned()
}

fn required_by(feature: Node) -> Vec<String> {
    let commands = children(feature, "require").flat_map(|list| children(list, "command"));
    commands.map(|command| command.attribute("name").unwrap().to_owned()).collect()
}

fn parameter(node: Node) -> Parameter {
    let words: String = node.children().filter(Node::is_text).filter_map(|child| child.text()).collect();
    Parameter {
        name: text_of(node, "name"),
        of_type: text_of(node, "type"),
        length: node.attribute("len").map(String::from),
        is_written: words.contains('*') && !words.contains("const"),
    }
}

fn registry() -> Option<Registry> {
    let xml = std::fs::read_to_string(format!("{}/../share/vulkan/registry/vk.xml", headers("vulkan")?)).unwrap();
    let document = Document::parse(&xml).unwrap();
    let root = document.root_element();
    let all = |group, tag| children(root, group).flat_map(move |group| children(group, tag));
    assert!(children(root, "feature").any(|feature| feature.attribute("number") == Some("1.4")));
    let core: BTreeSet<String> = children(root, "feature").flat_map(required_by).collect();
    let of_extensions: BTreeSet<String> = all("extensions", "extension").flat_map(required_by).collect();

    let mut commands = BTreeMap::<String, Vec<Parameter>>::new();
    for command in all("commands", "command") {
        if let Some(prototype) = children(command, "proto").next() {
            commands.insert(text_of(prototype, "name"), children(command, "param").map(parameter).collect());
        }
    }
    for command in all("commands", "command") {
        if let Some((name, original)) = command.attribute("name").zip(command.attribute("alias")) {
            commands.insert(name.into(), commands[original].clone());
        }
    }
    commands.retain(|name, _| core.contains(name) || of_extensions.contains(name));

    let (mut handles, mut structures) = (BTreeMap::new(), BTreeMap::new());
    for declared in all("types", "type") {
        if let Some(object_type) = declared.attribute("objtypeenum") {
            handles.insert(text_of(declared, "name"), object_type.to_owned());
        } else if declared.attribute("category") == Some("struct") {
            let members = children(declared, "member").map(|member| text_of(member, "type"));
            structures.insert(declared.attribute("name").unwrap().to_owned(), members.collect());
        }
    }
    Some(Registry { commands, core, handles, structures })
}

/// The `Resource` that stands for a type of handle.
fn kind_of(handle: &str) -> &str {
    if handle == "VkDeviceMemory" { "VkMemory" } else { handle.trim_end_matches(|letter: char| letter.is_uppercase()) }
}

fn given(row: &Row) -> Vec<&str> {
    row.given.trim_end_matches(");").split(", ").collect()
}

#[test]
fn each_row_has_its_functions_arguments() {
    let Some(registry) = registry() else { return };
    for row in rows("vulkan") {
        let parameters = &registry.commands[&row.name];
        assert_eq!(row.arity, parameters.len(), "{}", row.name);
        let kind_at = |index: usize| kind_of(&parameters[index].of_type);
        let member = |at: usize, index: usize| kind_of(&registry.structures[&parameters[at].of_type][index]);
        let (last, number) = (row.arity - 1, |text: &str| text.parse::<usize>().unwrap());
        let made = Some(kind_at(last)).filter(|_| parameters[last].is_written);
        let fits = match (&row.handler[..], &given(&row)[..]) {
            ("create", &[kind]) => made == Some(kind) && parameters[last].length.is_none(),
            ("create_many", &[kind, at]) => {
                made == Some(kind) && parameters[last].length.as_ref() == Some(&parameters[number(at)].name)
            }
            ("create_view", &[kind, of]) => made == Some(kind) && member(1, 3) == of,
            ("allocate", &[kind, pool, count_at]) => {
                // The type, the chain and the pool take six 32-bit parts.
                made == Some(kind) && member(1, 2) == pool && member(1, number(count_at) - 3) == "uint32_t"
            }
            ("destroy", &[kind, at]) | ("uses", &[at, kind]) => kind_at(number(at)) == kind,
            ("destroy_pool" | "reset_pool", &[kind]) => kind_at(1) == kind,
            ("free", &[kind]) => kind_at(3) == kind && kind_at(2) == "uint32_t",
            ("bind", &[kind]) => [1, 2, 3].map(kind_at) == [kind, "VkMemory", "VkDeviceSize"],
            ("bind_many", &[kind]) => [2, 3, 4].map(|index| member(2, index)) == [kind, "VkMemory", "VkDeviceSize"],
            ("set_name", _) => [3, 4].map(|index| member(1, index)) == ["uint64_t", "char"],
            ("allocate_memory", _) => [2, 3].map(|index| member(1, index)) == ["VkDeviceSize", "uint32_t"],
            ("create_buffer", _) => [2, 3].map(|index| member(1, index)) == ["VkBufferCreateFlags", "VkDeviceSize"],
            ("create_image", _) => member(1, 2) == "VkImageCreateFlags",
            ("create_binaries", _) => [2, 3].map(|index| member(last, index)) == ["uint32_t", "VkPipelineBinary"],
            ("create_descriptor_pool", _) => made == Some("VkDescriptorPool") && member(1, 3) == "uint32_t",
            ("create_instance", _) => member(0, 3) == "VkApplicationInfo",
            ("create_device", _) => made == Some("VkDevice"),
            ("destroy_device", _) => kind_at(0) == "VkDevice",
            ("get_swapchain_images", _) => made == Some("VkImage"),
            ("get_address", _) => kind_at(1) == "char",
            ("submit", _) => kind_at(0) == "VkQueue",
            _ => false,
        };
        assert!(fits, "{} => {}({}", row.name, row.handler, row.given);
    }
}

#[test]
fn no_function_is_missing_that_makes_or_ends_an_object() {
    /// These exist without being made, and can't be destroyed.
    const ONLY_FOUND: [&str; 4] = ["VkPhysicalDevice", "VkQueue", "VkDisplayKHR", "VkDisplayModeKHR"];
    let Some(registry) = registry() else { return };
    let known: BTreeSet<String> = rows("vulkan").into_iter().map(|row| row.name).collect();
    let mut kinds = BTreeSet::new();
    for (name, parameters) in &registry.commands {
        let is_new_handle = |one: &&Parameter| {
            one.is_written && registry.handles.contains_key(&one.of_type) && !ONLY_FOUND.contains(&&one.of_type[..])
        };
        let made = parameters.iter().find(is_new_handle);
        kinds.extend(made.map(|made| kind_of(&made.of_type).to_owned()));
        let ends_one = name.starts_with("vkDestroy") || name.starts_with("vkFree");
        assert!(known.contains(name) || made.is_none() && !ends_one, "{name}");
    }
    // Its handles are written into a structure.
    kinds.insert("VkPipelineBinary".into());
    assert_eq!(kinds, Api::Vulkan.kinds().map(|kind| format!("{kind:?}")).collect());
}

#[test]
fn the_functions_of_the_core_are_exported() {
    let Some(registry) = registry() else { return };
    let table = source_of("agent/src/apis/vulkan/table.rs");
    let (_, looked_up) = table.split_once("looked_up").unwrap();
    assert!(registry.core.iter().all(|name| !looked_up.contains(&format!(" {name} "))));
}

#[test]
fn the_numbers_for_the_types_of_named_objects_are_those_of_the_header() {
    let Some((registry, folder)) = registry().zip(headers("vulkan")) else { return };
    let header = std::fs::read_to_string(format!("{folder}/vulkan/vulkan_core.h")).unwrap();
    let source = source_of("agent/src/apis/vulkan/names.rs");
    let pairs: Vec<_> =
        source.lines().filter_map(|line| line.strip_prefix("    (")?.strip_suffix("),")?.split_once(", ")).collect();
    assert!(pairs.len() > 20);
    for (number, kind) in pairs {
        let mut of_kind = registry.handles.iter().filter(|(handle, _)| kind_of(handle) == kind);
        assert!(of_kind.any(|(_, name)| header.contains(&format!("{name} = {number},"))), "{kind}");
    }
}
