//! OpenCL's extensions, known and unknown, and releases that the driver refuses.

use crate::rig::*;

fn extensions(words: &str) -> Run {
    build(
        r#"cc $FLAGS -DAS_LOADER -shared -fPIC $SRC/extensions.c -o libextensions.so
        cc $FLAGS $SRC/extensions.c -o extensions -L. -lextensions -lOpenCL -Wl,-rpath,'$ORIGIN'"#,
    );
    run(&format!("./extensions {words}"))
}

#[test]
fn a_surface_of_va_api_is_an_object_like_any_other() {
    extensions("surface 60").assert_clean(60);
    let run = extensions("surface 60 1");
    assert_eq!(run.leak("cl_mem", 0.0, 1.0)["stack"][0]["function"], "clCreateFromVA_APIMediaSurfaceINTEL");
}

#[test]
fn asking_for_an_unknown_function_changes_nothing() {
    assert_eq!(extensions("only_asks 60").json["verdict"], "clean");
    assert_eq!(extensions("only_asks 60 1").only("misuse")["misuse"]["kind"], "released_twice");
}

#[test]
fn calling_an_unknown_function_is_a_doubt_and_no_misuse() {
    let run = extensions("calls_unknown 60");
    assert_eq!((run.status, run.findings("misuse").len()), (0, 0));
    run.assert_inconclusive("called clCreateWidgetACME, which leakline does not know");
}

#[test]
fn a_release_that_fails_has_released_nothing() {
    assert_eq!(extensions("refused 60").json["verdict"], "clean");
    extensions("refused 60 1").leak("cl_mem", 1000.0, 1.0);
}
