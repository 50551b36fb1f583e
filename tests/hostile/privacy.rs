//! What leakline leaves on a machine that it shares with other users.

use crate::rig::{shell, skipped, text};

/// Prints the agent's path.
const AGENT: &str = "leakline run -o /dev/null printenv LD_PRELOAD 2>/dev/null";

#[track_caller]
fn prints(script: &str, expected: &str) {
    let output =
        shell(&format!("umask 0; mkdir -m700 tmp; export TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/cache; {script}"));
    assert_eq!(text(&output.stdout), expected, "{script}\n{}", text(&output.stderr));
}

fn can_be_another_user() -> bool {
    let can = shell("touch file && chown $((UID + 1)) file").status.success();
    if !can {
        skipped("the right to give a file to another user");
    }
    can
}

#[test]
fn the_agent_the_shared_memory_and_the_recording_are_private_whatever_the_umask() {
    let script = r#"leakline run -o out sh -c 'stat -Lc %a ${LEAKLINE_SESSION% *} $LD_PRELOAD ${LD_PRELOAD%/*}'
        leakline run -o out true; leakline run true; stat -c %a out true.leakline; ls -A . tmp; ls -A cache/leakline | wc -l"#;
    prints(script, "600\n600\n700\n600\n600\n.:\ncache\nout\ntmp\ntrue.leakline\n\ntmp:\n1\n");
}

fn is_passed_over(planted: &str) {
    let script = format!("{planted}; dirname $(dirname $({AGENT})) | xargs basename; find . -name '*.so' | wc -l");
    prints(&script, "tmp\n1\n");
}

#[test]
fn the_agent_is_not_put_where_anybody_could_swap_it() {
    is_passed_over("mkdir -m755 cache; mkdir -m777 cache/leakline");
    is_passed_over("mkdir -m777 cache");
    is_passed_over("mkdir -m700 cache elsewhere; ln -s ../elsewhere cache/leakline");
    is_passed_over("mkdir -m777 open; mkdir -m700 open/mine; ln -s open/mine cache");
}

#[test]
fn nor_in_or_under_another_users_folder() {
    if can_be_another_user() {
        is_passed_over("mkdir -m755 cache cache/leakline; chown $((UID + 1)) cache/leakline");
        is_passed_over("mkdir -m755 cache; chown $((UID + 1)) cache");
    }
}

#[test]
fn what_lies_in_the_agents_place_is_replaced() {
    for planted in ["echo junk >$agent", "mkfifo $agent", "ln -s $PWD/copy $agent", "cp copy $agent; chmod 666 $agent"]
    {
        let script = format!("agent=$({AGENT}); mv $agent copy; {planted}; {AGENT} >/dev/null; stat -c '%a %F' $agent");
        prints(&format!("{script}; cmp copy $agent"), "600 regular file\n");
    }
}

#[test]
fn a_recording_is_never_written_through_a_link() {
    prints(
        "ln -s victim true.leakline; leakline run true; ls -d *.leakline victim",
        "true.2.leakline\ntrue.leakline\n",
    );
    prints("ln -s victim out; leakline run -o out true; ls -d out victim", "out\n");
    // These are planted while the program runs.
    for planted in ["touch victim; ln -s victim out", "mkfifo out", "mkfifo victim; ln -s victim out"] {
        let script = format!("timeout -sKILL 100 leakline run -o out sh -c '{planted}'; stat -c '%a %F' out");
        prints(&format!("{script}; find . -name victim -size +0"), "600 regular file\n");
    }
}

#[test]
fn nor_into_another_users_pipe() {
    if can_be_another_user() {
        for planted in ["mkfifo out", "ln -s /dev/null out"] {
            prints(
                &format!("{planted}; chown -h $((UID + 1)) out; timeout -sKILL 100 leakline run -o out true; echo $?"),
                "125\n",
            );
        }
    }
}

/// The kernel kills leakline at its first write to a file, which is that of the agent.
#[test]
fn a_kill_in_the_middle_of_a_write_leaves_no_file() {
    if shell("python3 -c 'import os; os.open(\".\", os.O_TMPFILE | os.O_WRONLY)'").status.success() {
        prints("(ulimit -c0 -f1; exec leakline run --dormant true); echo $?; find . -type f", "153\n");
    } else {
        skipped("a file system with O_TMPFILE");
    }
}
