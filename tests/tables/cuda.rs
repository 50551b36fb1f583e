use crate::{Prototype, Row, headers, prototypes, rows, source_of};
use std::collections::BTreeMap;

const POINTER: &str = "CUdeviceptr|CUdeviceptr_v2";
/// Each resource's types in C.
const TYPES: [(&str, &str); 22] = [
    ("CudaMem", POINTER),
    ("CudaPinned", "void *"),
    ("CudaRegistered", "void *"),
    ("CudaPhysical", "CUmemGenericAllocationHandle"),
    ("CudaArray", "CUarray|CUmipmappedArray"),
    ("CudaMemPool", "CUmemoryPool"),
    ("CudaStream", "CUstream"),
    ("CudaEvent", "CUevent"),
    ("CudaModule", "CUmodule"),
    ("CudaLibrary", "CUlibrary"),
    ("CudaGraph", "CUgraph"),
    ("CudaGraphExec", "CUgraphExec"),
    ("CudaContext", "CUcontext"),
    ("CudaGreenContext", "CUgreenCtx"),
    ("CudaTexture", "CUtexObject|CUtexref"),
    ("CudaSurface", "CUsurfObject"),
    ("CudaLinker", "CUlinkState"),
    ("CudaAddressRange", POINTER),
    ("CudaIpcMem", POINTER),
    ("CudaExternalMemory", "CUexternalMemory"),
    ("CudaExternalSemaphore", "CUexternalSemaphore"),
    ("CudaGraphicsResource", "CUgraphicsResource"),
];

/// Every version and variant of every function of the driver's.
fn declared() -> Option<BTreeMap<String, Prototype>> {
    let folder = headers("cuda")?;
    let includes = ["cuda", "cudaGL", "cudaEGL", "cudaVDPAU"].map(|name| format!("#include <{name}.h>\n")).concat();
    let with = |name| prototypes(&folder, &format!("#define {name}\n{includes}"), "cu");
    Some(["__CUDA_API_VERSION_INTERNAL", "CUDA_API_PER_THREAD_DEFAULT_STREAM"].into_iter().flat_map(with).collect())
}

fn type_of(resource: &str) -> &'static str {
    TYPES.iter().find(|(name, _)| *name == resource).unwrap().1
}

fn stores(c: &Prototype, place: usize, resource: &str) -> bool {
    type_of(resource).split('|').any(|one| c.has(place, &format!("{one} *")))
}

fn takes_a_stream(c: &Prototype) -> bool {
    (0..c.parameters.len()).any(|place| c.has(place, "CUstream"))
}

fn fits(row: &Row, c: &Prototype) -> bool {
    let is_size = |place| c.has(place, "size_t");
    let stream = row.number_after("At(").or(row.number_after("PerThread("));
    let has_stream = |types| stream.is_some_and(|at| c.has(at, types));
    let is_by_handler = match &*row.handler {
        "create" | "create_numbered" | "import" | "retain" => stores(c, 0, row.resource()),
        "create_linker" => stores(c, 3, "CudaLinker"),
        "destroy" | "destroy_numbered" => c.has(0, type_of(row.resource())),
        "allocate" => stores(c, 0, row.resource()) && is_size(1),
        "allocate_pitched" => stores(c, 0, "CudaMem") && c.has(1, "size_t *") && is_size(2) && is_size(3),
        "allocate_on_stream" => stores(c, 0, "CudaMem") && is_size(1) && has_stream("CUstream"),
        "register" => c.has(0, "void *") && is_size(1),
        "create_array" => stores(c, 0, "CudaArray") && c.parameters[1].contains("3D") == (row.resource() != "Flat"),
        "create_physical" => stores(c, 0, "CudaPhysical") && is_size(1) && c.has(2, "CUmemAllocationProp *"),
        "map" => c.has(0, POINTER) && is_size(1) && c.has(3, type_of("CudaPhysical")),
        "unmap" => c.has(0, POINTER) && is_size(1),
        "retain_primary" => stores(c, 0, "CudaContext") && c.has(1, "CUdevice"),
        "release_primary" => c.has(0, "CUdevice") && row.name.contains("Reset") == (row.resource() == "true"),
        "destroy_context" | "detach_context" => c.has(0, "CUcontext"),
        "destroy_green_context" => c.has(0, "CUgreenCtx"),
        "destroy_stream" => c.has(0, "CUstream"),
        "begin_capture_into" => {
            has_stream("CUstream") && row.number_after("), ").is_some_and(|at| c.has(at, "CUgraph"))
        }
        "end_capture" => has_stream("CUstream") && stores(c, 1, "CudaGraph"),
        "add_node" => row.number_after("").is_some_and(|at| c.has(at, "CUgraphNodeParams *")),
        "launch" | "transfer" if stream.is_none() => {
            !takes_a_stream(c) && row.given.contains("Threads") == row.name.ends_with("_ptds")
        }
        "launch" | "transfer" | "wait_for_stream" => has_stream("CUstream"),
        "launch_configured" => has_stream("CUlaunchConfig *"),
        "get_address" => c.has(0, "char *") && c.has(1, "void * *") && c.has(2, "int") && c.has(3, "cuuint64_t"),
        "plain" | "wait_for_host" | "wait_for_context" => true,
        other => panic!("this test does not know what {other} expects"),
    };
    is_by_handler
        && stream.is_none_or(|_| row.given.contains("PerThread") == row.name.ends_with("_ptsz"))
        && row.uses().iter().all(|&(place, resource)| c.has(place, type_of(resource)))
}

fn unversioned(name: &str) -> &str {
    name.split('_').next().unwrap()
}

/// A handle of 64 bytes that is passed by value comes after all six registers.
fn words(c: &Prototype) -> usize {
    if (0..c.parameters.len()).any(|place| c.has(place, "CUipcEventHandle|CUipcMemHandle")) {
        6 + 8
    } else {
        c.parameters.len()
    }
}

#[test]
fn each_row_fits_its_prototype_and_has_room_for_every_version() {
    let Some(declared) = declared() else { return };
    let mut wrong = Vec::new();
    for row in &rows("cuda") {
        let versions = || declared.iter().filter(|(name, _)| unversioned(name) == unversioned(&row.name));
        let has_room = versions().all(|(_, c)| words(c) <= row.arity && !c.takes_a_float() && c.result == "CUresult");
        match declared.get(&row.name) {
            Some(c) => wrong.extend((!has_room || !fits(row, c)).then(|| format!("{} {c:?}", row.name))),
            None => wrong.push(format!("{} is in no header", row.name)),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn whatever_makes_or_ends_an_object_has_a_row() {
    /// A view of a green context and a level of an array belong to their parents. A user object has only host memory.
    const NOT_OWNED: [&str; 3] = ["cuCtxFromGreenCtx", "cuGraphReleaseUserObject", "cuGraphDestroyNode"];
    let Some(declared) = declared() else { return };
    let rows = rows("cuda");
    let counts = |name: &str, c: &Prototype| {
        let says = |verbs: &[&str]| verbs.iter().any(|verb| name.contains(verb));
        TYPES.iter().any(|(resource, types)| {
            says(&[
                "Create",
                "Alloc",
                "Load",
                "Import",
                "Open",
                "Clone",
                "Instantiate",
                "Retain",
                "Attach",
                "From",
                "Register",
                "Reserve",
            ]) && (0..c.parameters.len())
                .any(|place| stores(c, place, resource) && !c.parameters[place].starts_with("void"))
                || says(&["Destroy", "Free", "Release", "Unload", "Unregister", "Close", "Detach"]) && c.has(0, types)
        })
    };
    let is_known = |name: &str| {
        NOT_OWNED.contains(&unversioned(name)) || rows.iter().any(|row| unversioned(&row.name) == unversioned(name))
    };
    let missing: Vec<_> = declared.iter().filter(|(name, c)| counts(name, c) && !is_known(name)).collect();
    assert!(missing.is_empty(), "{:#?}", missing.iter().map(|(name, _)| name).collect::<Vec<_>>());
}

#[test]
fn every_launch_copy_and_fill_has_a_row_in_each_variant() {
    /// It has a stream for each device, inside a list.
    const NOT_ON_ONE_STREAM: &str = "cuLaunchCooperativeKernelMultiDevice";
    let Some(declared) = declared() else { return };
    let rows = rows("cuda");
    let submits = |name: &str| {
        ["cuMemcpy", "cuMemset", "cuLaunch", "cuGraphLaunch"].iter().any(|start| name.starts_with(start))
            && name != NOT_ON_ONE_STREAM
    };
    let has_32_bits =
        |c: &Prototype| c.parameters.iter().any(|one| one.contains("_v1") || one == "unsigned int ByteCount");
    let wanted = declared.iter().filter(|(name, c)| submits(name) && !has_32_bits(c)).map(|(name, _)| name);
    let missing: Vec<_> = wanted.filter(|name| rows.iter().all(|row| row.name != **name)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

/// `cuGetProcAddress` picks a version by the caller's release, and the agent has to pick the same.
#[test]
fn each_function_whose_arguments_moved_is_listed_with_its_release() {
    let Some(folder) = headers("cuda") else { return };
    let types = std::fs::read_to_string(format!("{folder}/cudaTypedefs.h")).unwrap();
    let (rows, lookup) = (rows("cuda"), source_of("agent/src/apis/cuda/lookup.rs"));
    let second_differs = |first: &&Row| {
        rows.iter().any(|second| second.name == format!("{}_v2", first.name) && second.given != first.given)
    };
    let moved: Vec<&Row> = rows.iter().filter(second_differs).collect();
    assert!(!moved.is_empty());
    for row in moved {
        let (_, listed) = lookup.split_once(&format!("(b\"{}\", ", row.name)).expect(&row.name);
        let release = listed.split(')').next().unwrap();
        assert!(types.contains(&format!("*PFN_{}_v{release})", row.name)), "{} in {release}", row.name);
    }
}

#[test]
fn every_function_of_the_runtime_is_known_by_name() {
    let Some(folder) = headers("cuda") else { return };
    let header = std::fs::read_to_string(format!("{folder}/cuda_runtime_api.h")).unwrap();
    let names = header.split("CUDARTAPI ").skip(1).filter_map(|rest| rest.split(['(', '_']).next());
    let names: Vec<&str> = names.filter(|name| name.starts_with("cuda")).collect();
    let known = &leakline_verdict::Names::built_in().of_api(leakline_recording::Api::Cuda).runtime_api;
    let missing: Vec<_> = names.iter().filter(|name| !known.has(name)).collect();
    assert!(names.len() > 300 && missing.is_empty(), "{missing:#?}");
}
