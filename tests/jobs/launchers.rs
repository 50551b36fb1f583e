//! Jobs that real launchers start.

use crate::rig::*;
use serde_json::{Value, json};

/// The ranks talk through shared memory, and to their launcher on loopback.
const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -n 4";

/// Runs the commands, and merges the recordings that they leave.
fn merged(commands: &str) -> Value {
    let output = shell(&format!("{commands}\nleakline report *.leakline --format json"));
    eprintln!("{}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn open_mpi_gives_one_leak_with_its_ranks_and_a_healthy_job_is_clean() {
    build("mpicc $FLAGS $SRC/ranks.c -o ranks");
    let job = |lost| merged(&format!("{MPIRUN} leakline run -o 'job-%r.leakline' -- ranks 200 {lost}"));
    let leaking = job("400 0 400 4000");
    assert_eq!(column(&leaking["ranks"], "verdict"), json!(["leak", "clean", "leak", "leak"]));
    let (leak, next) = (&leaking["findings"][0], &leaking["findings"][1]);
    assert!(functions(&leak["stack"]) == ["lose_halo", "main"] && next["class"] != "leak");
    assert_eq!(column(&leak["ranks"], "rank"), json!([0, 2, 3]));
    assert_near(&leak["ranks"][2]["times_usual"], 10.0, 0.05);
    let healthy = job("");
    assert_eq!(json!([healthy["verdict"], healthy["passes"]]), json!(["clean", 200]));
}

#[test]
fn the_variables_of_slurm_and_torchrun_give_the_rank() {
    build_host();
    // torchrun runs inside one task of Slurm's.
    for variables in ["SLURM_PROCID=$n", "SLURM_PROCID=0 LOCAL_RANK=0 RANK=$n"] {
        let job = merged(&format!("for n in 0 1 3; do {variables} leakline run host drip 500; done"));
        assert_eq!(column(&job["ranks"], "file"), json!(["host-0.leakline", "host-1.leakline", "host-3.leakline"]));
        assert_eq!(
            json!([column(&job["findings"][0]["ranks"], "rank"), job["missing_ranks"]]),
            json!([[0, 1, 3], [[2, 2]]])
        );
    }
}

#[test]
fn the_workers_of_multiprocessing_share_one_finding_and_healthy_ones_are_clean() {
    for method in ["fork", "spawn"] {
        let [healthy, leaking] = [0, 20_000]
            .map(|bytes| run(&format!("/usr/bin/python3 {ROOT}/tests/programs/workers.py {method} {bytes}")));
        assert_eq!(healthy.json["verdict"], "clean", "{method}");
        let leak = leaking.only("leak");
        assert!(functions(&leak["stack"])[0] == "task" && leak["process"]["count"].as_u64() > Some(1), "{method}");
        assert_eq!(leak["held_by"]["kind"], "python", "{method}");
    }
}

#[test]
fn a_job_whose_last_ranks_are_missing_is_not_clean() {
    build_host();
    let job = merged("for n in 0 1; do RANK=$n WORLD_SIZE=4 leakline run host throw_and_catch 50; done");
    assert_eq!(json!([job["verdict"], job["missing_ranks"]]), json!(["inconclusive", [[2, 3]]]));
}
