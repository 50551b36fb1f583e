use crate::{Prototype, Row, prototypes, rows, skipped};
use std::collections::BTreeMap;
use std::path::Path;

const POINTER: &str = "CUdeviceptr|CUdeviceptr_v2";
/// Each resource's types in C.
const TYPES: [(&str, &str); 13] = [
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
];
/// It is declared only with EGL's headers.
const UNDECLARED: [&str; 1] = ["cuEventCreateFromEGLSync"];

/// Every version and variant of every function, from the `cuda.h` in `$CUDA_HOME/include` or the toolkit's.
fn declared() -> Option<BTreeMap<String, Prototype>> {
    let header = format!("{}/include/cuda.h", std::env::var("CUDA_HOME").as_deref().unwrap_or("/usr/local/cuda"));
    if !Path::new(&header).exists() {
        skipped("cuda.h; set CUDA_HOME to the folder above its include folder");
        return None;
    }
    let with = |name| prototypes(&format!("#define {name}\n#include \"{header}\""), "cu");
    Some(["__CUDA_API_VERSION_INTERNAL", "CUDA_API_PER_THREAD_DEFAULT_STREAM"].into_iter().flat_map(with).collect())
}

fn type_of(resource: &str) -> &'static str {
    TYPES.iter().find(|(name, _)| *name == resource).unwrap().1
}

fn stores(c: &Prototype, place: usize, resource: &str) -> bool {
    type_of(resource).split('|').any(|one| c.has(place, &format!("{one} *")))
}

fn fits(row: &Row, c: &Prototype) -> bool {
    let is_size = |place| c.has(place, "size_t");
    let stream = row.number_after("At(").or(row.number_after("PerThread("));
    let has_stream = |types| stream.is_some_and(|at| c.has(at, types));
    let is_by_handler = match &*row.handler {
        "create" | "import" | "retain" => stores(c, 0, row.resource()),
        "destroy" => c.has(0, type_of(row.resource())),
        "allocate" => stores(c, 0, row.resource()) && is_size(1),
        "allocate_pitched" => stores(c, 0, "CudaMem") && c.has(1, "size_t *") && is_size(2) && is_size(3),
        "allocate_on_stream" => stores(c, 0, "CudaMem") && is_size(1) && has_stream("CUstream"),
        "register" => c.has(0, "void *") && is_size(1),
        "create_array" => stores(c, 0, "CudaArray") && c.parameters[1].contains("3D") == (row.resource() == "3"),
        "create_physical" => stores(c, 0, "CudaPhysical") && is_size(1) && c.has(2, "CUmemAllocationProp *"),
        "map" => c.has(0, POINTER) && is_size(1) && c.has(3, type_of("CudaPhysical")),
        "unmap" => c.has(0, POINTER) && is_size(1),
        "retain_primary" => stores(c, 0, "CudaContext") && c.has(1, "CUdevice"),
        "release_primary" => c.has(0, "CUdevice") && row.name.contains("Reset") == (row.resource() == "true"),
        "destroy_context" | "detach_context" => c.has(0, "CUcontext"),
        "destroy_stream" | "wait_for_host" => c.has(0, "CUstream"),
        "end_capture" => stores(c, 1, "CudaGraph"),
        "launch" | "transfer" => has_stream("CUstream"),
        "launch_configured" => has_stream("CUlaunchConfig *"),
        "get_address" => c.has(0, "char *") && c.has(1, "void * *") && c.has(2, "int") && c.has(3, "cuuint64_t"),
        "plain" => true,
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
    for row in rows("cuda").iter().filter(|row| !UNDECLARED.contains(&&*row.name)) {
        let versions = || declared.iter().filter(|(name, _)| unversioned(name) == unversioned(&row.name));
        let has_room = versions().all(|(_, c)| words(c) <= row.arity && !c.takes_a_float() && c.result == "CUresult");
        match declared.get(&row.name) {
            Some(c) => wrong.extend((!has_room || !fits(row, c)).then(|| format!("{} {c:?}", row.name))),
            None => skipped(&format!("a cuda.h with {}", row.name)),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn whatever_makes_or_ends_an_object_has_a_row() {
    /// What these make or end is no resource: a view of a green context, a user object, another process's memory,
    /// and bare addresses.
    const NOT_OWNED: [&str; 5] = [
        "cuCtxFromGreenCtx",
        "cuGraphReleaseUserObject",
        "cuIpcOpenMemHandle",
        "cuIpcCloseMemHandle",
        "cuMemAddressFree",
    ];
    let Some(declared) = declared() else { return };
    let rows = rows("cuda");
    let counts = |name: &str, c: &Prototype| {
        let says = |verbs: &[&str]| verbs.iter().any(|verb| name.contains(verb));
        TYPES.iter().any(|(resource, types)| {
            says(&["Create", "Alloc", "Load", "Import", "Open", "Clone", "Instantiate", "Retain", "Attach", "From"])
                && stores(c, 0, resource)
                || says(&["Destroy", "Free", "Release", "Unload", "Unregister", "Close", "Detach"]) && c.has(0, types)
        })
    };
    let is_known = |name: &str| {
        NOT_OWNED.contains(&unversioned(name)) || rows.iter().any(|row| unversioned(&row.name) == unversioned(name))
    };
    let missing: Vec<_> = declared.iter().filter(|(name, c)| counts(name, c) && !is_known(name)).collect();
    assert!(missing.is_empty(), "{:#?}", missing.iter().map(|(name, _)| name).collect::<Vec<_>>());
}
