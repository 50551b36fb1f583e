//! A call gets the answer that it would get without the agent, whatever its arguments.

use crate::rig::*;

fn assert_unharmed(flags: &str, scene: &str) {
    build(
        "cc $FLAGS -DDRIVER -shared -fPIC $SRC/arguments.c -o libarguments.so
        cc $FLAGS $SRC/arguments.c -o arguments -L. -larguments -Wl,-rpath,'$ORIGIN' -lOpenCL -ldl",
    );
    let run = run(&format!("{flags} ./arguments {scene} 4"));
    assert_eq!(run.stdout, "done\n", "{scene}: {}", run.text);
    assert!(!run.text.contains("the agent failed"), "{scene}: {}", run.text);
}

#[test]
fn floating_point_arguments_pass_through_an_exported_name_and_through_a_stub() {
    assert_unharmed("", "floats");
}

#[test]
fn a_pointer_that_the_driver_would_not_follow_is_not_followed() {
    for flags in ["", "--device-budget 1G --max-in-flight 8"] {
        assert_unharmed(flags, "cuda");
        assert_unharmed(flags, "opencl");
    }
}

#[test]
fn an_exec_with_a_wild_pointer_fails_as_it_does_bare() {
    assert_unharmed("", "exec");
}
