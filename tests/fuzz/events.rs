//! Histories with a loop, so that the verdict has something to find, made of any events with any fields.

use crate::dice::{Dice, for_seeds};
use crate::session::{RINGS, Session};
use crate::{bytes_of, use_fully};
use leakline_recording::{HeapMode, Recording};
use leakline_verdict::Verdict;
use leakline_wire::frame::{Code, at};
use leakline_wire::{Event, Frame, Handle, PythonFrame, Record, Resource, pack_text};

const MODULES: [&str; 7] =
    ["none/app", "none/libc.so.6", "none/libpocl.so.2", "none/libpython3.so", "none/a.py", "none/libcuda.so.1", ""];
const FUNCTIONS: [&str; 4] = ["clCreateBuffer", "clEnqueueNDRangeKernel", "cuMemAlloc_v2", "cuLaunchKernel"];
const STACKS: usize = 12;

fn encoded(stack: usize, event: Event) -> Vec<u64> {
    let mut words = Vec::new();
    event.encode(stack as u32, |word| words.push(word));
    words
}

/// What a ring starts with, so that later ids mean something.
fn definitions() -> Vec<Vec<u64>> {
    let text = |text: &str| pack_text(&[text.as_bytes(), b"f"], &mut [0; 8]).to_vec();
    let mut all = vec![encoded(0, Event::Program { forked_from: 0, parent: 0, text: &text(MODULES[0]) })];
    for (id, path) in (0..).zip(MODULES) {
        all.push(encoded(0, Event::Module { id, base: 0, is_interpreter: path.contains("python"), text: &text(path) }));
        all.push(encoded(0, Event::PythonCode { id, text: &text(path) }));
    }
    all.extend((1..).zip(FUNCTIONS).map(|(number, name)| encoded(0, Event::Function { number, text: &text(name) })));
    all
}

/// The records that bring a thread to one of its stacks.
fn stack(dice: &mut Dice, number: usize) -> [Vec<u64>; 2] {
    let depths = [dice.below(6), dice.pick(&[0, 0, 0, 1, 3])];
    let mut frame = || {
        let code = dice.pick(&[Code::Plain, Code::Plain, Code::Interpreter, Code::Evaluator]);
        let native = Frame::Native { code, module: dice.below(MODULES.len()) as u32, offset: dice.below(4) as u32 };
        let (api, main) =
            (Frame::Api(dice.below(5) as u16), Frame::Native { code: Code::Plain, module: 0, offset: number as u32 });
        dice.pick(&[native, native, main, main, api, Frame::Unknown, Frame::Agent]).encode()
    };
    let native: Vec<u64> = (0..depths[0]).map(|_| frame()).collect();
    let mut line = || PythonFrame::new(dice.below(9) as u64, dice.below(3) as u32).with_entry(dice.one_in(2)).0;
    let python: Vec<u64> = (0..depths[1]).map(|_| line()).collect();
    [Event::Stack { kept: 0, frames: &native }, Event::PythonStack { kept: 0, frames: &python }]
        .map(|event| encoded(0, event))
}

/// A record, and what is added to each of its words in each pass.
type Step = Vec<(u64, u64)>;

/// Fields come from few values, so that events meet the objects of other events.
fn step(dice: &mut Dice, kinds: &[Resource], is_wild: bool) -> Step {
    let usual = [
        Event::Alloc { address: 0, bytes: 0 },
        Event::Free { address: 0 },
        Event::MapFile { address: 0, bytes: 0, descriptor: 0 },
        Event::Opened { descriptor: 0 },
        Event::Spawning { token: 0, is_detached: false },
        Event::Create { handle: Handle::NONE, parent: Handle::NONE, bytes: 0, flags: Default::default() },
        Event::Retain { handle: Handle::NONE },
        Event::Release { handle: Handle::NONE },
        Event::Releasing { handle: Handle::NONE },
        Event::Outcome { key: 0, succeeded: true },
    ];
    let (tag, handles_in_ten) = match dice.below(3) {
        0 => (dice.below(90) as u64, 4),
        _ => {
            let index = dice.below(usual.len());
            (encoded(0, usual[index])[0] & 0xff, if index < 5 { 0 } else { 8 })
        }
    };
    let stack = u64::from(if dice.one_in(4) { dice.below(10) as u32 } else { at::BOTH_STACKS });
    let header = |length: usize| stack << 32 | (length as u64) << 8 | tag;
    let fits = |&length: &usize| Record::decode(&[header(length); 12]).is_some();
    let lengths: Vec<usize> = (1..12).filter(fits).take(5).collect();
    let length = if lengths.is_empty() { 1 } else { dice.pick(&lengths) };
    let field = |_| match dice.below(10) {
        _ if is_wild && dice.one_in(6) => (dice.edge(), if dice.one_in(2) { dice.edge() } else { 0 }),
        n if n < handles_in_ten => (Handle::new(dice.pick(kinds), 1 + dice.below(3) as u64).word(), dice.pick(&[0, 4])),
        _ if dice.one_in(2) => (dice.below(4) as u64, dice.pick(&[0, 0, 1])),
        _ => (4096 << dice.below(3), dice.pick(&[0, 16, 1 << 16])),
    };
    [(header(length), 0)].into_iter().chain((1..length).map(field)).collect()
}

pub fn history(dice: &mut Dice, is_wild: bool) -> Recording {
    let mut session = Session::new(dice.pick(&[HeapMode::Exact, HeapMode::Exact, HeapMode::Sampled, HeapMode::Off]));
    (0..RINGS).for_each(|ring| definitions().iter().for_each(|words| session.send(ring, words)));
    let kinds: Vec<_> = (0..1 + dice.below(3)).map(|_| dice.pick(Resource::ALL)).collect();
    let stacks: Vec<_> = (0..STACKS).map(|number| stack(dice, number)).collect();
    for ring in 0..RINGS {
        for (number, stack) in (0..).zip(&stacks[..dice.below(5)]) {
            stack.iter().for_each(|words| session.send(ring, words));
            session.send(ring, &encoded(dice.pick(&[1, 1, 1, 2, 7]), Event::Numbered { number }));
        }
    }
    let scribbles = is_wild && dice.one_in(3);
    for passes in [1, dice.pick(&[3, 12, 60, 300]), dice.pick(&[1, 1, 40])] {
        let count = 1 + dice.below(40);
        let mut placed_step =
            |_| (dice.pick(&[0, 0, 0, 1, 2]), &stacks[dice.below(STACKS)], step(dice, &kinds, is_wild));
        let steps: Vec<_> = (0..count).map(&mut placed_step).collect();
        for pass in 0..passes {
            for (ring, stack, step) in &steps {
                stack.iter().for_each(|words| session.send(*ring, words));
                let words = step.iter().map(|(word, stride)| word.wrapping_add(stride.wrapping_mul(pass)));
                session.send(*ring, &words.collect::<Vec<_>>());
            }
            if pass % 100 == 99 {
                session.collector.read();
            }
            if scribbles && dice.one_in(20) {
                session.scribble(dice);
            }
        }
        if is_wild {
            session.collector.read();
            leakline_verdict::judge(&session.look());
        }
    }
    session.finish()
}

#[test]
fn any_events_and_scribbles_give_a_recording_that_can_be_read_and_reported() {
    let mut leaks = 0;
    for_seeds(300, &[], |dice| {
        let recording = history(dice, true);
        let read = leakline_recording::read(&bytes_of(&recording)[..]).unwrap();
        leaks += u32::from(use_fully(&recording, &read) == Verdict::Leak);
    });
    assert!(leaks > 0, "the histories no longer reach the verdict's depths");
}
