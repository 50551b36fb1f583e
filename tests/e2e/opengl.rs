//! OpenGL and OpenGL ES, on Mesa's software driver.

use crate::rig::*;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// The bytes of the scenes' usual texture, which has 256 by 256 texels.
const TEXTURE: f64 = 256.0 * 256.0 * 4.0;
const WAYS: [&str; 6] = ["core", "compatible", "es2", "es3", "no_error", "glx"];

/// An X server of a test's own.
struct Server {
    process: Child,
    display: String,
}

impl Server {
    fn start() -> Server {
        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"]).stdout(Stdio::piped());
        let mut process = xvfb.spawn().expect("Xvfb is missing; scripts/test installs it");
        let number = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Server { process, display: format!(":{number}") }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // SAFETY: it only sends a signal, to a child that has not been waited for. This one lets it remove its socket.
        unsafe { libc::kill(self.process.id() as i32, libc::SIGTERM) };
        self.process.wait().unwrap();
    }
}

pub fn build_opengl() {
    build(
        "cc $FLAGS $SRC/opengl.c -o opengl -lGL -lEGL -lX11 -lOSMesa -ldl
        cc $FLAGS -DLOOKED_UP $SRC/opengl.c -o opengl_looked_up -lGL -lEGL -lX11 -lOSMesa -ldl",
    );
}

/// Has a command make its context in this way. The result must be kept while the command runs.
fn set_way(command: &mut Command, way: &str) -> Option<Server> {
    build_opengl();
    let server = (way == "glx").then(Server::start);
    command.env("WAY", way).env("LIBGL_ALWAYS_SOFTWARE", "1").env("__GLX_VENDOR_LIBRARY_NAME", "mesa");
    command.envs(server.iter().map(|server| ("DISPLAY", &server.display)));
    server
}

fn run_in(way: &str, words: &str) -> Run {
    let mut _server = None;
    run_with(words, |command| _server = set_way(command, way))
}

fn opengl(way: &str, scene: &str) -> Run {
    run_in(way, &format!("./opengl {scene}"))
}

fn leaks_of(run: &Run) -> Vec<&str> {
    run.findings("leak").iter().map(|leak| leak["resource"].as_str().unwrap()).collect()
}

#[test]
fn balanced_calls_are_clean_and_a_lost_texture_is_found_in_every_kind_of_context() {
    for way in WAYS {
        let run = opengl(way, "balanced 100");
        run.assert_clean(100);
        assert_eq!(run.stdout, "checksum 4950\n");
        assert!(run.json["devices"][0]["name"].as_str().unwrap().starts_with("llvmpipe"));
        opengl(way, "lose_texture 64").leak("gl_texture", TEXTURE, 1.0);
    }
}

#[test]
fn functions_that_are_looked_up_are_counted_once() {
    for way in ["core", "glx"] {
        run_in(way, "./opengl_looked_up balanced 64").assert_clean(64);
        run_in(way, "./opengl_looked_up lose_texture 64").leak("gl_texture", TEXTURE, 1.0);
    }
}

#[test]
fn a_context_of_osmesa_is_followed() {
    build("cc $FLAGS -DLOOKED_UP $SRC/opengl.c -o opengl_off_screen -lOSMesa -lGL -lEGL -lX11 -ldl");
    run_in("osmesa", "./opengl_off_screen deletes_unused_names 64").assert_clean(64);
    run_in("osmesa", "./opengl_off_screen lose_texture 64").leak("gl_texture", TEXTURE, 1.0);
}

#[test]
fn tidy_habits_are_clean() {
    for scene in ["only_finishes", "same_texture_again", "deletes_unused_names", "without_a_context"] {
        opengl("core", &format!("{scene} 80")).assert_clean(80);
    }
}

#[test]
fn each_kind_of_object_is_one_finding_with_its_size() {
    for (way, scene, resource, bytes) in [
        ("core", "lose_buffer", "gl_buffer", TEXTURE / 4.0),
        ("es2", "lose_buffer", "gl_buffer", TEXTURE / 4.0),
        ("core", "lose_buffer_by_name", "gl_buffer", TEXTURE / 4.0),
        ("core", "lose_renderbuffer", "gl_renderbuffer", TEXTURE / 2.0),
        ("core", "lose_framebuffer", "gl_framebuffer", 0.0),
        ("core", "lose_shader", "gl_shader", 0.0),
        ("core", "lose_program", "gl_program", 0.0),
        ("core", "lose_vertex_array", "gl_vertex_array", 0.0),
        ("core", "lose_query", "gl_query", 0.0),
        ("core", "lose_sampler", "gl_sampler", 0.0),
        ("core", "lose_sync", "gl_sync", 0.0),
        ("core", "lose_pbuffer", "gl_surface", TEXTURE),
        ("glx", "lose_pbuffer", "gl_surface", TEXTURE),
        ("compatible", "lose_display_list", "gl_display_list", 0.0),
    ] {
        let run = opengl(way, &format!("{scene} 64"));
        let leak = run.leak(resource, bytes, 1.0);
        assert_eq!(json!([run.json["passes"], leak["owner"]["role"]]), json!([64, "program"]), "{scene}");
        assert!(functions(&leak["stack"]).contains(&scene));
    }
}

#[test]
fn a_textures_size_counts_its_levels_faces_layers_and_samples() {
    for (way, scene, bytes) in [
        ("core", "lose_mipmaps", TEXTURE * 4.0 / 3.0),
        ("es2", "lose_mipmaps", TEXTURE * 4.0 / 3.0),
        ("core", "lose_cube", TEXTURE * 6.0),
        ("core", "lose_cube_by_name", TEXTURE * 6.0 * 1.25),
        ("es3", "lose_layers", TEXTURE * 1.25),
        ("core", "lose_compressed", TEXTURE / 8.0),
        ("core", "lose_samples", TEXTURE * 4.0),
        ("compatible", "lose_bound_name", TEXTURE),
        ("compatible", "lose_refused", 0.0),
    ] {
        opengl(way, &format!("{scene} 64")).leak("gl_texture", bytes, 1.0);
    }
}

#[test]
fn objects_end_with_the_last_context_that_shares_them() {
    for (way, scene) in [
        ("core", "context_takes_its_objects"),
        ("glx", "context_takes_its_objects"),
        ("core", "terminated"),
        ("core", "thread_ends_in_its_context"),
        ("core", "deleted_in_another_context"),
    ] {
        // Mesa loses a little with each display, and keeps a context whose thread has ended. Those are the driver's leaks.
        let run = opengl(way, &format!("{scene} 40"));
        assert_eq!(run.json["passes"], 40);
        assert!(run.findings("leak").iter().all(|leak| leak["owner"]["role"] == "driver"), "{scene}");
        assert!(run.findings("misuse").is_empty());
    }
    assert!(leaks_of(&opengl("core", "lose_shared_texture 40")).contains(&"gl_texture"));
}

#[test]
fn a_lost_context_and_its_contents_are_one_cause() {
    let run = opengl("core", "lose_context 40");
    assert_eq!(leaks_of(&run), ["gl_texture", "gl_context"]);
    assert_eq!(run.json["causes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_deleted_texture_lives_on_in_a_framebuffer_that_is_not_bound_and_in_a_view() {
    let run = opengl("core", "lose_framebuffer_with_texture 64");
    assert_eq!(leaks_of(&run), ["gl_framebuffer"]);
    assert!(run.text.contains("256 KiB"));
    let run = opengl("core", "lose_framebuffer_with_texture 64 1");
    run.leak("gl_framebuffer", 0.0, 1.0);
    assert!(!run.text.contains("256 KiB"));
    let run = opengl("core", "lose_view 64");
    assert_eq!(leaks_of(&run), ["gl_texture"]);
    assert!(run.text.contains("256 KiB"));
}

#[test]
fn names_that_are_kept_have_a_holder_and_a_list_that_only_counts_is_none() {
    for (scene, holder) in [
        ("keep_in_global", json!("kept")),
        ("keep_in_array", json!("grown")),
        ("keep_in_list", json!("sprites")),
        ("lose_and_count", json!(null)),
    ] {
        let run = opengl("core", &format!("{scene} 64"));
        let worst = run.findings("leak")[0];
        assert_eq!(json!([worst["resource"], worst["held_by"]["path"][0]["name"]]), json!(["gl_texture", holder]));
        assert_eq!(run.text.contains("its handles are small numbers"), holder.is_null());
    }
}

#[test]
fn limits_that_do_not_apply_say_so() {
    let run = run_in("core", "--device-budget 1M --max-in-flight 2 ./opengl lose_texture 64");
    run.leak("gl_texture", TEXTURE, 1.0);
    assert!(
        ["--device-budget", "--max-in-flight"]
            .iter()
            .all(|flag| run.text.contains(&format!("{flag} does not apply to OpenGL")))
    );
    assert!(!run.text.contains("No queue reached"));
    // The driver's copy is the texture itself, so a GiB takes 4,096 passes and not half as many.
    assert_near(&run.only("leak")["consequence"]["passes"], 4096.0, 0.02);
}

#[test]
fn a_label_is_shown() {
    let run = opengl("core", "lose_labelled 64");
    assert!(run.text.contains("shadow map") && !run.text.contains("no more"));
}

#[test]
fn what_opengl_calls_an_error_is_a_misuse() {
    for (scene, resource) in [
        ("program_deleted_twice", "gl_program"),
        ("sync_deleted_twice", "gl_sync"),
        ("context_destroyed_twice", "gl_context"),
        ("deleted_texture_attached", "gl_texture"),
    ] {
        let run = opengl("core", &format!("{scene} 3"));
        let misuse = run.only("misuse");
        assert_eq!(misuse["resource"], resource);
        assert!(functions(&misuse["stack"]).contains(&scene));
    }
}

#[test]
fn a_lack_of_memory_is_told_with_what_was_asked_for() {
    let run = opengl("core", "runs_out 40");
    assert!(run.text.contains("GL_OUT_OF_MEMORY") && run.text.contains("64 TiB"));
}

#[test]
fn a_context_that_was_made_current_unseen_is_a_doubt() {
    opengl("core", "unseen_context 64").assert_inconclusive("OpenGL calls went through a loader");
}

#[test]
fn errors_debug_messages_names_and_state_are_the_same_bare_and_watched() {
    for way in WAYS.into_iter().filter(|&way| way != "no_error") {
        let mut bare = Command::new(folder().join("opengl"));
        let _server = set_way(&mut bare, way);
        let bare = bare.args(["errors", "1"]).output().unwrap();
        let (expected, watched) = (text(&bare.stdout), opengl(way, "errors 1").stdout);
        assert!(bare.status.success() && expected.contains("GL_INVALID_ENUM"), "{way}");
        for (number, lines) in expected.lines().zip(watched.lines()).enumerate() {
            assert_eq!(lines.0, lines.1, "{way}, line {number}");
        }
        assert_eq!(expected.len(), watched.len());
    }
}
