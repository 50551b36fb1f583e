use crate::{Prototype, Row, headers, prototypes, rows, source_of};
use std::collections::BTreeMap;

/// Each resource's type in C, and its word in the names of the functions that retain and release it.
const TYPES: [(&str, &str, &str); 12] = [
    ("ClDevice", "cl_device_id", "Device"),
    ("ClContext", "cl_context", "Context"),
    ("ClCommandQueue", "cl_command_queue", "CommandQueue"),
    ("ClMem", "cl_mem", "MemObject"),
    ("ClSvm", "void *", "-"),
    ("ClSampler", "cl_sampler", "Sampler"),
    ("ClProgram", "cl_program", "Program"),
    ("ClKernel", "cl_kernel", "Kernel"),
    ("ClEvent", "cl_event", "Event"),
    ("ClCommandBuffer", "cl_command_buffer_khr", "CommandBuffer"),
    ("ClSemaphore", "cl_semaphore_khr", "Semaphore"),
    ("ClAccelerator", "cl_accelerator_intel", "Accelerator"),
];
/// Functions that are newer than the headers, or were never in them.
const UNDECLARED: [&str; 3] = ["clCreateBufferNV", "clSVMAllocWithPropertiesKHR", "clSVMFreeWithPropertiesKHR"];

/// All of Khronos's registry.
fn declared() -> Option<BTreeMap<String, Prototype>> {
    let names = "opencl cl_egl cl_d3d10 cl_d3d11 cl_dx9_media_sharing cl_va_api_media_sharing_intel cl_layer";
    let includes: String = names.split(' ').map(|name| format!("#include <CL/{name}.h>\n")).collect();
    let source = format!("#define CL_TARGET_OPENCL_VERSION 300\n#define CL_ENABLE_BETA_EXTENSIONS\n{includes}");
    let mut all = prototypes(&headers("opencl")?, &source, "cl");
    // The C library has `clearenv`.
    all.retain(|name, _| name.contains(char::is_uppercase));
    Some(all)
}

fn type_of(resource: &str) -> &'static str {
    TYPES.iter().find(|(name, ..)| *name == resource).unwrap().1
}

fn enqueue_fits(row: &Row, c: &Prototype) -> bool {
    let kind = row.given.split_once("Kind::").unwrap().1.split([',', ' ']).next().unwrap();
    let event = row.arity - if kind == "Map" { 2 } else { 1 };
    let blocking = (0..row.arity).find(|&place| c.names(place, "blocking"));
    let is_by_kind = match kind {
        "Map" => c.result == "void *" && c.has(event + 1, "cl_int *"),
        "Unmap" => c.has(2, "void *"),
        "FreeShared" => c.has(1, "cl_uint") && c.has(2, "void * *") && c.parameters[3].contains('('),
        _ => c.result == "cl_int",
    };
    is_by_kind
        && c.has(event, "cl_event *")
        && (kind == "OldMarker" || c.has(event - 2, "cl_uint") && c.has(event - 1, "cl_event *"))
        && (kind == "CommandBuffer" || c.has(0, "cl_command_queue"))
        && blocking == row.number_after("blocking: Some(")
}

fn size_fits(row: &Row, c: &Prototype) -> bool {
    let at = |kind: &str| row.number_after(&format!("Size::{kind}("));
    at("Bytes").is_none_or(|at| c.has(at, "size_t") && c.names(at, "size"))
        && at("Pipe").is_none_or(|at| c.has(at, "cl_uint") && c.has(at + 1, "cl_uint"))
        && at("Image").is_none_or(|at| c.has(at, "cl_image_format *") && c.has(at + 1, "cl_image_desc *"))
        && at("OldImage").is_none_or(|at| {
            let extents =
                ["width", "height", "depth"].into_iter().zip(at + 1..).filter(|&(name, at)| c.names(at, name));
            c.has(at, "cl_image_format *") && row.number_after(&format!("OldImage({at}, ")) == Some(extents.count())
        })
}

fn fits(row: &Row, c: &Prototype) -> bool {
    let makes = |resource| c.result == type_of(resource) && c.has(row.arity - 1, "cl_int *");
    // A row that overrides a constant's objects names those too.
    let uses = if row.given.starts_with("Enqueue { keeps: &[],") { Vec::new() } else { row.uses() };
    let is_by_handler = || match &*row.handler {
        "create" => makes(row.resource()) && size_fits(row, c),
        "create_context" => makes("ClContext"),
        "create_queue" => makes("ClCommandQueue") && c.has(0, "cl_context"),
        "link_program" => makes("ClProgram") && c.has(0, "cl_context"),
        "create_user_event" => makes("ClEvent") && c.has(0, "cl_context"),
        "clone_kernel" => makes("ClKernel") && c.has(0, "cl_kernel"),
        "create_many" => {
            let types = ["cl_uint", &format!("{} *", type_of(row.resource())), "cl_uint *"];
            types.into_iter().zip(row.arity - 3..).all(|(wanted, place)| c.has(place, wanted))
        }
        "allocate_shared" => c.result == "void *" && c.has(0, "cl_context") && c.names(2, "size"),
        "retain" => row.name.starts_with("clRetain") && c.has(0, type_of(row.resource())),
        "release" => (row.name.starts_with("clRelease") || row.name.contains("Free")) && c.result == "cl_int",
        "free_shared" => c.result == "void" && c.has(1, "void *"),
        "lend" => c.has(0, type_of(row.resource())),
        "release_queue" | "finish" => c.has(0, "cl_command_queue"),
        "set_user_event" => c.has(0, "cl_event") && c.has(1, "cl_int"),
        "wait" => c.has(0, "cl_uint") && c.has(1, "cl_event *"),
        "set_argument" => {
            c.has(0, "cl_kernel") && c.has(1, "cl_uint") && c.has(2, "size_t") == (row.resource() == "true")
        }
        "extension" => c.has(row.arity - 1, "char *"),
        "dispatch::list_platforms" => c.has(1, "cl_platform_id *"),
        "enqueue" => enqueue_fits(row, c),
        "plain" | "fallible" => c.result == "cl_int",
        other => panic!("this test does not know what {other} expects"),
    };
    c.parameters.len() == row.arity
        && !c.takes_a_float()
        && uses.iter().all(|&(place, resource)| c.has(place, type_of(resource)))
        && is_by_handler()
}

#[test]
fn each_row_fits_its_prototype() {
    let Some(declared) = declared() else { return };
    let mut wrong = Vec::new();
    for row in rows("opencl").iter().filter(|row| !UNDECLARED.contains(&&*row.name)) {
        match declared.get(&row.name) {
            Some(prototype) => wrong.extend((!fits(row, prototype)).then(|| format!("{} {prototype:?}", row.name))),
            None => wrong.push(format!("{} is in no header", row.name)),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_function_of_the_registry_has_a_row_or_is_known_to_make_and_free_nothing() {
    let Some(declared) = declared() else { return };
    let (rows, extensions) = (rows("opencl"), source_of("agent/src/apis/opencl/extensions.rs"));
    let left_alone: Vec<&str> = extensions.split(|letter: char| !letter.is_alphanumeric()).collect();
    let counts = |name: &str, c: &Prototype| {
        let changes = |word| ["clRetain", "clRelease"].iter().any(|verb| name.starts_with(&format!("{verb}{word}")));
        TYPES.iter().any(|(resource, c_type, word)| *resource != "ClSvm" && c.result == *c_type || changes(word))
            || !name.starts_with("clGet") && ["clEnqueue", "Alloc", "Free"].iter().any(|part| name.contains(part))
    };
    let is_known = |(name, c): &(&String, &Prototype)| {
        rows.iter().any(|row| row.name == **name)
            || !counts(name, c) && (name.starts_with("clGet") || left_alone.contains(&name.as_str()))
    };
    assert!(declared.len() > 230, "{} functions", declared.len());
    let missing: Vec<_> = declared.iter().filter(|function| !is_known(function)).map(|(name, _)| name).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}
