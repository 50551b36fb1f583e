//! Recordings that are well formed and make no sense.

use crate::dice::{Dice, for_seeds};
use crate::{bytes_of, events, use_fully};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use leakline_recording::{Api, Recording, Resource, read};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

pub const FIRST_LINE: &[u8] = b"leakline recording 6\n";
const TEXTS: [&str; 14] = [
    "",
    "main",
    "malloc",
    "_PyEval_EvalFrameDefault",
    "operator new(unsigned long)",
    "a<b<(c>",
    ">)::é(",
    "/",
    "é.py",
    "\u{1b}[2J\n\0",
    "</script>`|",
    "libOpenCL.so.1",
    "clRetainMemObject",
    "std::vector<é>::push_back(é&&)",
];
/// Each kind of record, and where a line has its fields.
const RECORDS: [(&str, &str); 7] = [
    ("run", "/run"),
    ("module", "/module"),
    ("frame", "/frame"),
    ("process", "/process"),
    ("site", "/site/1"),
    ("site", "/site/1"),
    ("site", "/branch/2"),
];

pub fn packed(lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut out = GzEncoder::new(FIRST_LINE.to_vec(), Compression::fast());
    lines.into_iter().for_each(|line| out.write_all(&[line.as_ref(), b"\n"].concat()).unwrap());
    out.finish().unwrap()
}

fn lines_of(recording: &Recording) -> Vec<Value> {
    let bytes = bytes_of(recording);
    let lines = BufReader::new(GzDecoder::new(&bytes[FIRST_LINE.len()..])).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

/// The fields of a kind of record that are often left out. Links are small numbers, and so make cycles.
fn rarer_fields(kind: &str, dice: &mut Dice) -> Value {
    let (small, text) = (dice.below(4), dice.pick(&TEXTS));
    let [a, b, c] = [(); 3].map(|()| if dice.one_in(2) { dice.edge() } else { dice.below(3000) as u64 });
    let sample = |time: u64, bytes: u64| {
        json!({"time": time, "wall_ms": time, "cpu_ms": bytes, "device_unexplained": bytes, "beside_heap": bytes,
               "memory": {"heap": c, "allocator": b, "unexplained": bytes, "older": a},
               "commit": {"heap": bytes, "mappings": c, "unexplained": b},
               "books": {"resident": bytes, "anonymous": b, "private": bytes, "shared": c, "swapped": a, "segments": bytes,
                         "device": bytes}})
    };
    let (api, resource) = (dice.pick(Api::ALL), dice.pick(Resource::ALL));
    let curve: Vec<_> = (0..40).map(|n| [(a / 40) * n, ((c / 40) * n) ^ (b % 99)]).collect();
    let step = json!({"kind": dice.pick(&["global", "python", "block", "stack"]), "name": text, "stack": [0]});
    match kind {
        "run" => json!({
            "seconds": dice.pick(&[0.0, -1.0, 1e308, 5e-324]), "heap": "sampled", "exit": {"signal": a as i32},
            "command": vec![text; small], "stop": {"host_limit": a}, "processes_left_out": a, "growing_left_out": b, "unwatched": [text],
            "limits": {"max_in_flight": a as u32, "device_budget": b, "host_limit": c}, "rank": a as u32,
            "excerpts": [{"file": text, "first_line": a as u32, "lines": vec![text; small]}],
            "attached": {"pid": a as u32, "age_seconds": b}, "piece": dice.pick(&["block", "cell"]), "system": "Windows",
            "loops_in_cells": {text: [[a as u32, b as u32]]}, "exact_stacks": true,
        }),
        "module" => json!({"path": text, "package": text, "origin": dice.pick(&["interpreter", "installed"])}),
        "frame" => {
            json!({"function": text, "file": text, "line": a as u32, "kind": dice.pick(&["api", "python", "inlined"])})
        }
        "process" => json!({
            "events": a, "workers": [[a, b, c, a, b], [0, 1, 2, 3, c]], "not_searched": text, "exit_began": b, "outlived": true,
            "busy_threads": [{"bit": a, "times": [a, b, c, a], "kept": b}, {"bit": 1, "times": [0, c / 2, c], "kept": a},
                             {"bit": c, "times": vec![b; small], "kept": c, "only_fills": true}],
            "timeline": (0..40).map(|n| sample((a % 99 * n) ^ (b / 2), (c / 40) * n)).collect::<Vec<_>>(),
            "python": {"version": text, "frames": true, "full_collections": [a, b], "ended": c},
            "devices": [{"name": text, "bytes": a, "api": api, "number": small, "gpu": b as u32, "id": text,
                         "heap": {"index": a as u32, "on_host": small == 0}, "memory": {"used": a, "tracked": b, "pool_in_use": c}}],
            "peak": {"time": a, "bytes": b, "holders": [{"site": small, "amount": [b, c]}]}, "forked_from": small,
            "older": {"ended": [[resource, curve]], "measured": curve, "least_bytes": curve, "most_bytes": [[a, b], [b, c]]},
            "unknown_functions": [text], "hooked_pools": [text], "gaps": [{"unwatched": api}, {"older_pointers": api}],
            "out_of_memory": {"bytes": a, "device_bytes": b, "holders": [{"site": small, "amount": [b, c]}]},
            "limited": {"gated": a, "stalled": b, "refused": c},
        }),
        _ => json!({
            "keeper": {"object": small}, "origin": dice.below(4), "garbage": [a, b], "cached": [b, c], "bursts": a,
            "estimated_hits": a, "queue_depth": a, "is_capacity": true, "launches": true, "on_driver_thread": true,
            "references": [{"stack": [0], "count": a as i64}, {"stack": vec![0; small], "count": b as i64}],
            "held_by": {"kind": dice.pick(&["cycle", "python", "global", "stack", "nothing"]),
                        "path": vec![step; small], "sampled": a as u32, "agreeing": b as u32, "bound": c,
                        "container": text, "classes": [text], "extensions": vec![text; small], "is_view": true},
            "most_garbage": a, "freed_in_full_collections": b, "device": small, "on_host": true, "bound_to": dice.below(4),
            "empty": [a, c], "overrun_room": b, "names": vec![text; small], "undercounted": true, "unnamed": "was_moving",
            "beside": dice.below(4), "folded": {"arrivals": [[a, b, c], [b, c, a]]},
            "ages": {"cohort_hits": a, "survivors": [[b, [c, a]]], "left": [[c, [a, b]], [small, [b, c]]]},
            "resident": curve, "unreferenced": [b, a], "threads": a,
            "resource": resource, "stack": [], "peak": [a, b],
        }),
    }
}

/// Changes one thing somewhere in a value.
fn disturb(value: &mut Value, dice: &mut Dice) {
    match value {
        Value::Array(items) if items.is_empty() || dice.one_in(8) => items.truncate(dice.below(3)),
        Value::Array(items) => {
            let index = dice.below(items.len());
            disturb(&mut items[index], dice)
        }
        Value::Object(fields) => {
            let index = dice.below(fields.len().max(1));
            fields.values_mut().nth(index).into_iter().for_each(|field| disturb(field, dice))
        }
        Value::Number(_) => *value = if dice.one_in(2) { dice.edge() } else { dice.below(3) as u64 }.into(),
        Value::String(text) if text.contains(['/', '.']) => *text = dice.pick(&TEXTS).into(),
        Value::Bool(flag) => *flag = !*flag,
        _ => {}
    }
}

/// Stretches or flattens one column of a history, which stays in order.
fn stretch(line: &mut Value, column: usize, (factor, shift): (u64, u64)) {
    let place = if line.get("branch").is_some() { "/branch/2/points" } else { "/site/1/points" };
    for point in line.pointer_mut(place).and_then(Value::as_array_mut).into_iter().flatten() {
        for number in point.get_mut(column).into_iter() {
            *number = number.as_u64().unwrap_or(0).saturating_mul(factor).saturating_add(shift).into();
        }
    }
}

fn mutate(lines: &mut Vec<Value>, dice: &mut Dice) {
    let index = dice.below(lines.len());
    let (column, by) = (dice.below(6), (dice.edge(), if dice.one_in(3) { dice.edge() } else { 0 }));
    match dice.below(10) {
        0 => disturb(&mut lines[index], dice),
        1 => lines.insert(index, lines[index].clone()),
        2 => stretch(&mut lines[index], column, by),
        3 => lines.iter_mut().for_each(|line| stretch(line, column, by)),
        _ => {
            let (kind, place) = dice.pick(&RECORDS);
            let share = 1 + dice.below(3);
            for record in lines.iter_mut().filter_map(|line| line.pointer_mut(place)?.as_object_mut()) {
                let Value::Object(fields) = rarer_fields(kind, dice) else { continue };
                record.extend(fields.into_iter().filter(|_| dice.one_in(share * 3)));
            }
        }
    }
}

#[test]
fn a_mutated_recording_is_refused_or_reported() {
    let fixture =
        |format| std::fs::read(format!("{}/tests/fixtures/format-{format}.leakline", env!("CARGO_MANIFEST_DIR")));
    let real: Vec<Recording> = (1..=6).map(|format| read(&fixture(format).unwrap()[..]).unwrap()).collect();
    let mut accepted = 0;
    for_seeds(300, &[], |dice| {
        let original =
            if dice.one_in(20) { real[dice.below(real.len())].clone() } else { events::history(dice, false) };
        let mut lines = lines_of(&original);
        (0..1 + dice.below(8)).for_each(|_| mutate(&mut lines, dice));
        if let Ok(recording) = read(&packed(lines.iter().map(Value::to_string))[..]) {
            accepted += 1;
            use_fully(&recording, &original);
        }
    });
    assert!(accepted > 0, "the mutations no longer get past the reader");
}

/// What once overflowed: a cache of 2^63 objects, and copies of a site that was never hit.
#[test]
fn absurd_sites_are_reported() {
    let points: Vec<_> = (1..60).map(|n| [n * 9, n, n, n * 800, n - 1, n * 800 - 800]).collect();
    let site = |resource: &str, points: &[[u64; 6]]| json!({"site": [0, {"resource": resource, "stack": [0], "points": points, "peak": [0, 0], "bursts": 1, "cached": [1u64 << 63, 0]}]});
    let process = json!({"process": {"executable": "app", "is_root": true, "events": 540, "python": {}}});
    let start = [json!({"module": {"path": "app"}}), json!({"frame": {"module": 0}}), process];
    let sites = [site("call", &points), site("cl_mem", &points), site("cl_event", &[]), site("cl_event", &[])];
    let recording = read(&packed(start.iter().chain(&sites).map(Value::to_string))[..]).unwrap();
    assert_ne!(use_fully(&recording, &recording), leakline_verdict::Verdict::Clean);
}
