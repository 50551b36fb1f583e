//! Plugins that the loader binds in unusual ways, most of them because they are opened with `RTLD_DEEPBIND`.

use crate::rig::*;

const DOUBT: &str = "RTLD_DEEPBIND could not be watched in full";

/// The plugins lie in a folder that only the program's RUNPATH leads to.
fn deep(plugin: &str, words: &str) -> Run {
    build(
        r#"mkdir -p deep_plugins
        cc $FLAGS $SRC/deep.c -o deep -rdynamic -Wl,--enable-new-dtags,-rpath,'$ORIGIN/deep_plugins'
        plugin() { name=$1; shift; cc $FLAGS -DAS_PLUGIN -shared -fPIC "$@" -o deep_plugins/$name.so; }
        plugin plain $SRC/deep.c
        plugin read_only $SRC/deep.c -fno-plt -Wl,-z,now,-z,relro
        plugin no_start_files $SRC/deep.c -nostartfiles
        plugin loses_as_it_loads $SRC/deep.c -DLOSES_AS_IT_LOADS
        plugin loses_before_any_hook $SRC/deep.c -DLOSES_AS_IT_LOADS -nostartfiles
        plugin own_malloc $SRC/deep.c -DOWN_MALLOC -fno-builtin
        plugin only_depends -x c /dev/null -Ldeep_plugins -Wl,--no-as-needed,-rpath,'$ORIGIN' -l:plain.so
        plugin opencl $SRC/loaders.c -lOpenCL"#,
    );
    run_with(&format!("./deep {words}"), |command| _ = command.env("PLUGIN", format!("{plugin}.so")))
}

#[test]
fn a_plugin_is_watched_however_it_is_linked_and_bound() {
    for plugin in ["plain", "read_only", "no_start_files", "only_depends"] {
        for is_lazy in [0, 1] {
            let run = deep(plugin, &format!("lose 200 {is_lazy}"));
            assert_eq!(functions(&run.leak("heap", 1000.0, 1.0)["stack"])[0], "make", "{plugin}");
            deep(plugin, &format!("share 200 {is_lazy}")).assert_clean(200);
        }
    }
}

#[test]
fn its_constructors_and_device_calls_are_watched() {
    let run = deep("loses_as_it_loads", "load_and_unload 100");
    let findings = run.json["findings"].as_array().unwrap();
    let lost = findings.iter().find(|finding| functions(&finding["stack"]).first() == Some(&"make")).unwrap();
    assert_eq!(lost["bytes"], 100 * 1000);
    for is_lazy in [0, 1] {
        deep("opencl", &format!("use_device 40 {is_lazy}")).leak("cl_mem", 1000.0, 1.0);
    }
}

#[test]
fn what_cannot_be_redirected_is_a_doubt_and_a_failed_load_is_none() {
    deep("own_malloc", "lose 200").assert_inconclusive(DOUBT);
    deep("loses_before_any_hook", "load_and_unload 100").assert_inconclusive(DOUBT);
    deep("plain", "fail_to_load 200").assert_clean(200);
}

#[test]
fn a_librarys_variable_with_the_name_of_a_hooked_function_stays_its_own() {
    build(
        r#"cc $FLAGS -DDEFINES -shared -fPIC $SRC/namesake.c -o libnamesake.so
        cc $FLAGS -DUSES -shared -fPIC $SRC/namesake.c -o libuses_namesake.so -L. -lnamesake -Wl,-rpath,'$ORIGIN'
        cc $FLAGS $SRC/namesake.c -o namesake -ldl"#,
    );
    let run = run("./namesake");
    assert_eq!((run.status, &run.stdout[..]), (0, "42 42\n"));
}
