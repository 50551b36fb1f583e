//! OpenGL's table and enums against Khronos's registry, `gl.xml`, `glx.xml` and `wgl.xml`, and against EGL's headers.

use crate::{Row, lacking, prototypes, rows, source_of};
use roxmltree::{Document, Node};
use std::collections::BTreeMap;

const REGISTRY: &str = "/usr/share/khronos-api";
/// The vendors' suffixes that the table has.
const SUFFIXES: [&str; 16] = [
    "ARB", "EXT", "OES", "KHR", "NVX", "NV", "APPLE", "ANGLE", "IMG", "AMD", "OVR", "ATI", "SGIS", "SGIX", "INTEL",
    "MESA",
];

#[derive(Default)]
struct Registry {
    /// Each function's integers and pointers. Each of those is its type and its name, in lower case.
    commands: BTreeMap<String, Vec<String>>,
    /// By their names in upper case.
    enums: BTreeMap<String, String>,
}

fn all_text(node: Node) -> String {
    node.descendants().filter(Node::is_text).filter_map(|part| part.text()).collect()
}

fn registry() -> Option<Registry> {
    let mut registry = Registry::default();
    for file in ["gl.xml", "glx.xml", "wgl.xml"] {
        let Ok(xml) = std::fs::read_to_string(format!("{REGISTRY}/{file}")) else {
            lacking::not_installed("Khronos's registry of OpenGL");
            return None;
        };
        let document = Document::parse(&xml).unwrap();
        for prototype in document.descendants().filter(|node| node.has_tag_name("proto")) {
            let name = all_text(prototype.children().find(|node| node.has_tag_name("name")).unwrap());
            let parameters = prototype.next_siblings().filter(|node| node.has_tag_name("param"));
            let is_word = |text: &String| text.contains('*') || !text.starts_with("glfloat ");
            registry
                .commands
                .insert(name, parameters.map(|node| all_text(node).to_lowercase()).filter(is_word).collect());
        }
        for node in document.descendants().filter(|node| node.has_tag_name("enum")) {
            if let Some((name, value)) = node.attribute("name").zip(node.attribute("value")) {
                registry.enums.insert(name.to_uppercase(), value.into());
            }
        }
    }
    let source =
        "#define EGL_EGLEXT_PROTOTYPES\n#include \"/usr/include/EGL/egl.h\"\n#include \"/usr/include/EGL/eglext.h\"";
    for (name, prototype) in prototypes("/usr/include", source, "egl") {
        registry.commands.insert(name, prototype.parameters.iter().map(|text| text.to_lowercase()).collect());
    }
    Some(registry)
}

/// The rows, but for those that are in no registry.
fn khronos_rows() -> Vec<Row> {
    rows("opengl").into_iter().filter(|row| !row.name.starts_with("OSMesa") && row.name != "wglSwapBuffers").collect()
}

fn without_suffix(name: &str) -> &str {
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

#[test]
fn each_row_has_as_many_arguments_as_its_function() {
    let Some(registry) = registry() else { return };
    for row in khronos_rows() {
        assert_eq!(registry.commands.get(&row.name).map(Vec::len), Some(row.arity), "{}", row.name);
    }
}

/// What a row's handler expects at some places: a part of the parameter's type or name.
fn expected_by(row: &Row) -> Vec<(usize, &'static str)> {
    let given: Vec<&str> = row.given.trim_end_matches([')', ';']).split(", ").collect();
    let last_number = given.last().and_then(|last| last.parse::<usize>().ok()).unwrap_or(0);
    let mut expected = match given[0] {
        "Bound" => vec![(0, "glenum target")],
        "Named" => vec![(0, "gluint")],
        "NamedWithTarget" => vec![(0, "gluint texture"), (1, "glenum target")],
        _ => vec![],
    };
    let next = expected.len();
    let sides = |first: usize| (first..).zip(["width", "height", "depth"]).take(last_number);
    let texture = |first: &'static str| [(next, first), (next + 1, "internalformat")].into_iter();
    match &row.handler[..] {
        "image" => expected.extend(texture("level").chain(sides(next + 2)).chain([(next + last_number + 4, "type")])),
        "compressed_image" => {
            expected.extend(texture("level").chain(sides(next + 2)).chain([(next + last_number + 3, "imagesize")]))
        }
        "copied_image" => expected.extend(texture("level").chain(sides(next + 4))),
        "storage" => expected.extend(texture("levels").chain(sides(next + 2))),
        "multisample_image" | "multisample_storage" => expected.extend(texture("samples").chain(sides(next + 2))),
        "buffer_storage" => expected.push((1, "size")),
        "renderbuffer_storage" => {
            expected.extend((last_number..).zip(["internalformat", "width", "height"]));
            expected.extend((last_number > next).then(|| (last_number - 1, "samples")));
        }
        "attach_image" => {
            let image = if given[1] == "GlTexture" { "gluint texture" } else { "gluint renderbuffer" };
            expected.extend([(1, "attachment"), (last_number, image)]);
        }
        "attach_buffer" => expected.push((next + 1, "gluint buffer")),
        "make_view" => expected.extend([(0, "gluint texture"), (2, "origtexture")]),
        "generate" => expected.extend([(last_number, "glsizei"), (last_number + 1, "gluint *")]),
        "delete" => expected.extend([(0, "glsizei"), (1, "const gluint *")]),
        "label" => expected.extend([(0, "glenum"), (1, "gluint"), (2, "length"), (3, "label")]),
        "label_sync" => expected.extend([(1, "length"), (2, "label")]),
        "create_context" => expected.push((last_number, "share")),
        "destroy_context" | "make_current" => {
            expected.push((last_number, if row.name.starts_with("wgl") { "hglrc" } else { "context" }))
        }
        "create_pbuffer" => expected.extend([(1, "config"), (2, "attrib_list")]),
        "destroy_on_display" => expected.push((0, "display")),
        "create_on_display" if given[0] == "Egl" => expected.push((0, "display")),
        _ => {}
    }
    expected
}

#[test]
fn each_handler_finds_what_it_expects_at_the_places_that_it_reads() {
    let Some(registry) = registry() else { return };
    for row in khronos_rows() {
        for (place, expected) in expected_by(&row) {
            let parameter = &registry.commands[&row.name][place];
            assert!(parameter.contains(expected), "{} has `{parameter}` at {place}, not `{expected}`", row.name);
        }
    }
}

#[test]
fn all_names_of_one_function_are_in_the_table() {
    let Some(registry) = registry() else { return };
    let rows = khronos_rows();
    // What these work on is made by a function that raises a doubt.
    let unrelated = ["eglDestroySyncNV", "eglClientWaitSyncNV"];
    let is_other_name = |name: &&String| rows.iter().any(|row| without_suffix(&row.name) == without_suffix(name));
    let is_missing = |name: &&String| !unrelated.contains(&&name[..]) && rows.iter().all(|row| &row.name != *name);
    let missing: Vec<_> = registry.commands.keys().filter(is_other_name).filter(is_missing).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_function_that_makes_an_object_is_in_the_table() {
    let Some(registry) = registry() else { return };
    let rows = khronos_rows();
    // These are for Android, Wayland's compositors and SGI's video hardware, and make nothing of OpenGL's.
    let left_out =
        ["eglCreateNativeClientBufferANDROID", "eglCreateWaylandBufferFromImageWL", "glXCreateGLXVideoSourceSGIX"];
    let makes =
        |name: &&String| ["glGen", "glCreate", "glXCreate", "eglCreate"].iter().any(|verb| name.starts_with(verb));
    let is_missing = |name: &&String| !left_out.contains(&&name[..]) && rows.iter().all(|row| &row.name != *name);
    let missing: Vec<_> = registry.commands.keys().filter(makes).filter(is_missing).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn what_is_generated_is_deleted_as_the_same_kind() {
    let rows = khronos_rows();
    for row in rows.iter().filter(|row| row.handler == "generate") {
        let things = without_suffix(row.name.trim_start_matches("glGen").trim_start_matches("glCreate"));
        let mut deleters =
            rows.iter().filter(|other| without_suffix(&other.name) == format!("glDelete{things}")).peekable();
        assert!(deleters.peek().is_some(), "{}", row.name);
        assert!(deleters.all(|deleter| deleter.resource() == row.resource()), "{}", row.name);
    }
}

#[test]
fn no_call_that_comes_with_each_draw_is_hooked() {
    for row in khronos_rows() {
        let starts = ["glDraw", "glMultiDraw", "glBind", "glUniform", "glUse", "glVertex", "glBegin", "glEnable"];
        assert!(!starts.iter().any(|start| row.name.starts_with(start)), "{}", row.name);
    }
}

#[test]
fn each_enum_has_its_value() {
    let Some(registry) = registry() else { return };
    let source = source_of("agent/src/apis/opengl/enums.rs");
    let constants = source.lines().filter_map(|line| line.strip_prefix("pub const ")?.split_once(": u32 = "));
    let constants: Vec<_> = constants.collect();
    assert!(constants.len() > 100);
    for (name, value) in constants {
        assert_eq!(value.trim_end_matches(';'), registry.enums[name], "{name}");
    }
}
