//! Vulkan, on Mesa's software driver.

use crate::rig::*;
use serde_json::{Value, json};

const MIB: f64 = 1_048_576.0;

fn on_mesa(words: &str) -> Run {
    build_vulkan();
    run_with(words, |command| _ = command.envs([LAVAPIPE]))
}

fn vulkan(words: &str) -> Run {
    on_mesa(&format!("./vulkan {words}"))
}

fn leaks_of(run: &Run) -> Vec<&str> {
    run.findings("leak").iter().map(|leak| leak["resource"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_one_cause(run: &Run, headline: &str) {
    assert_eq!(run.json["causes"].as_array().unwrap().len(), 1);
    assert!(run.text.contains(&format!("LEAK  {headline} each pass")), "{headline}");
}

#[test]
fn balanced_calls_are_clean_and_give_the_same_result_however_the_functions_are_found() {
    for program in ["./vulkan", "./vulkan_looked_up"] {
        let run = on_mesa(&format!("{program} balanced 100"));
        run.assert_clean(100);
        assert_eq!(run.stdout, "checksum 4950\n");
        assert!(run.json["devices"][0]["name"].as_str().unwrap().starts_with("llvmpipe"));
        on_mesa(&format!("{program} lose_memory 50")).leak("vk_memory", MIB, 1.0);
    }
}

#[test]
fn tidy_habits_are_clean_and_a_submit_is_a_clock() {
    for scene in ["only_submits", "pools_free_their_children", "whole_device", "ring_in_blocks"] {
        vulkan(&format!("{scene} 80")).assert_clean(80);
    }
}

#[test]
fn each_kind_of_object_is_one_finding_with_its_size() {
    for (scene, resource, bytes) in [
        ("lose_memory", "vk_memory", MIB),
        ("lose_image", "vk_image", 256.0 * 256.0 * 4.0),
        ("lose_view", "vk_buffer_view", 0.0),
        ("lose_fence", "vk_fence", 0.0),
        ("lose_sampler", "vk_sampler", 0.0),
        ("lose_command_buffer", "vk_command_buffer", 0.0),
        ("lose_descriptor_set", "vk_descriptor_set", 0.0),
        ("lose_device", "vk_device", 0.0),
    ] {
        let run = vulkan(&format!("{scene} 64"));
        let leak = run.leak(resource, bytes, 1.0);
        assert_eq!(json!([run.json["passes"], leak["owner"]["role"]]), json!([64, "program"]), "{scene}");
        assert!(functions(&leak["stack"]).contains(&scene));
    }
}

#[test]
fn memory_and_what_is_bound_to_it_are_one_cause_and_are_counted_once() {
    for scene in ["lose_both", "lose_shared_memory"] {
        let run = vulkan(&format!("{scene} 60"));
        assert_eq!(leaks_of(&run), ["vk_memory", "vk_buffer"]);
        assert_one_cause(&run, "1 MiB of device memory");
        assert!(run.text.contains("60 MiB so far"));
    }
    assert_near(&vulkan("lose_both 60").findings("leak")[0]["driver_host_bytes_per_pass"], MIB, 0.05);
}

#[test]
fn a_buffer_whose_memory_was_freed_loses_none() {
    let run = vulkan("lose_buffer_only 60");
    assert_eq!(run.leak("vk_buffer", MIB, 1.0)["counted_elsewhere"], true);
    assert_one_cause(&run, "1 vk_buffer");
}

#[test]
fn an_allocators_blocks_are_capacity_and_the_buffers_in_them_have_their_holder_and_names() {
    let run = vulkan("keep_buffer 200");
    let leak = run.leak("vk_buffer", MIB, 1.0);
    assert_eq!(leak["held_by"]["path"][0]["name"], "kept");
    assert_eq!(leak["names"], json!(["tile <197>", "tile <198>", "tile <199>"]));
    assert_one_cause(&run, "1 MiB of device memory");
    assert!(run.report(&["--format", "html"]).contains("tile &lt;199&gt;"));
    assert!(!run.report(&["--format", "json", "--redact"]).contains("tile"));
}

#[test]
fn blocks_that_stand_empty_while_more_are_taken_are_lost() {
    vulkan("lose_blocks 320").leak("vk_memory", MIB, 1.0 / 16.0);
    vulkan("lose_blocks 70").assert_inconclusive("vk_memory");
}

#[test]
fn sets_past_the_room_of_a_lenient_drivers_pool_cost_only_host_memory() {
    let run = vulkan("wait_for_full_pool 100");
    assert_eq!((leaks_of(&run), &run.json["severity"]), (vec!["heap"], &json!("minor")));
    assert!(run.report(&["--all"]).contains("a vk_descriptor_set from a pool that was made for 8"));
}

#[test]
fn what_only_the_tear_down_frees_is_a_leak_though_a_library_then_repeats_something() {
    build(
        r#"cc $FLAGS -shared -fPIC $SRC/window.c -o libwindow.so
        cc $FLAGS $SRC/vulkan.c -o vulkan_in_window -lvulkan -L. -Wl,--no-as-needed,-rpath,'$ORIGIN' -lwindow"#,
    );
    on_mesa("./vulkan_in_window lose_until_the_end 30").leak("vk_command_buffer", 0.0, 1.0);
}

#[test]
fn a_lost_pool_and_its_children_are_one_cause() {
    let run = vulkan("lose_pool 60");
    assert_eq!((leaks_of(&run).len(), run.json["causes"].as_array().unwrap().len()), (2, 1));
}

#[test]
fn an_allocation_past_the_budget_fails_and_the_holder_is_named() {
    let run = on_mesa("--device-budget 40MiB ./vulkan fill_device 100");
    assert_eq!((run.status, &run.stdout[..]), (3, "error -2 in pass 40\n"));
    let failure = &run.json["out_of_memory"];
    let holder = &failure["holders"][0];
    assert_eq!(
        json!([failure["error"], failure["device_bytes"], holder["resource"], holder["objects"]]),
        json!(["VK_ERROR_OUT_OF_DEVICE_MEMORY", 40 << 20, "vk_memory", 40])
    );
    assert_eq!(own_frames(&holder["stack"])[0]["line"], line_of("vulkan.c", "memory"));
    on_mesa("--device-budget 1MiB ./vulkan balanced 100").assert_clean(100);
}

#[test]
fn misuse_is_recorded_even_if_the_driver_crashes_on_it() {
    let described =
        |run: &Run| -> Value { json!([run.only("misuse")["resource"], run.only("misuse")["misuse"]["kind"]]) };
    let twice = vulkan("destroy_twice 20");
    assert_eq!(described(&twice), json!(["vk_buffer", "released_twice"]));
    assert_eq!(own_frames(&twice.only("misuse")["stack"])[0]["line"], line_of("vulkan.c", "again"));
    assert_eq!(described(&vulkan("bind_freed 20")), json!(["vk_memory", "used_after_release"]));
}

#[test]
fn the_validation_layer_has_nothing_to_say_of_what_the_agent_asks() {
    build_vulkan();
    let validated = |scene: &str| {
        let layer = [LAVAPIPE, ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")];
        run_with(&format!("./vulkan_looked_up {scene}"), |command| _ = command.envs(layer))
    };
    let images = validated("lose_image 64");
    assert_eq!((&images.stdout[..], leaks_of(&images)), ("checksum 0\n", vec!["vk_image"]));
    assert!(validated("destroy_twice 1").stdout.contains("VUID-vkDestroyBuffer"), "the layer was not loaded");
}

#[test]
fn the_doctor_lists_the_loader_the_driver_and_the_device() {
    let said = text(&shell("leakline doctor").stdout);
    assert!(["libvulkan.so", "Vulkan driver   Mesa", "llvmpipe"].iter().all(|part| said.contains(part)), "{said}");
}
