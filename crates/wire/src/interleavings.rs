//! The rings and their order under loom, which lets a load see every value that a weakly ordered processor may give
//! it. An emulator on x86-64 never shows those.

use crate::nursery::Young;
use crate::order::{Clock, Position, Shards};
use crate::ring::{Ring, Room, Writer};
use crate::sync::{self, AtomicU64};
use crate::{Event, Record};
use loom::thread;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

const ADDRESS: u64 = 0x1000;
const FREE: Event = Event::Free { address: ADDRESS };
const REUSE: Event = Event::Alloc { address: ADDRESS, bytes: 8 };

fn explore(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(test);
}

fn events_in(mut words: &[u64]) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    while !words.is_empty() {
        let event = Record::decode(words).expect("only whole records are read").event;
        words = &words[event.words()..];
        events.push(event);
    }
    events
}

#[test]
fn a_record_is_read_after_it_is_written_and_before_it_is_written_over() {
    let sent = [1, 2, 3, 4].map(|bytes| Event::Alloc { address: ADDRESS, bytes });
    explore(move || {
        let ring = Arc::new(Ring::default());
        let program = thread::spawn({
            let ring = ring.clone();
            move || {
                let mut writer = Writer::new(&ring);
                for event in sent {
                    while !writer.fits(event.words()) && writer.look(event.words()) == Room::None {
                        thread::yield_now();
                    }
                    writer.write(0, event);
                }
            }
        });
        let (mut position, mut words) = (0, Vec::new());
        while events_in(&words).len() < sent.len() {
            ring.drain(&mut position, &mut words).unwrap();
            thread::yield_now();
        }
        program.join().unwrap();
        assert_eq!(events_in(&words), sent);
    });
}

/// Two threads, of which one frees a block and the other gets it.
#[derive(Default)]
struct Process {
    clock: Clock,
    shards: Shards,
    rings: [Ring; 2],
    /// The allocator's own bookkeeping.
    is_free: AtomicU64,
}

impl Process {
    /// What the agent does before each event. Returns the epoch that began, if one did.
    fn enter(&self, position: &mut Position, address: u64) -> Option<u64> {
        let is_current = position.is_current(&self.clock, &self.shards, address);
        if is_current { None } else { position.catch_up(&self.clock, &self.shards, address, || 0) }
    }

    fn write(&self, thread: usize, event: Event) {
        Writer::new(&self.rings[thread]).write(0, event);
    }

    fn send(&self, thread: usize, position: &mut Position, event: Event) {
        self.enter(position, ADDRESS).into_iter().for_each(|epoch| self.write(thread, Event::Epoch { epoch }));
        self.write(thread, event);
    }

    /// The collector's first read: its fence, and the words of each ring.
    fn read(&self) -> (u64, [Vec<u64>; 2]) {
        let (fence, mut words) = (self.clock.fence(), [Vec::new(), Vec::new()]);
        self.rings.iter().zip(&mut words).for_each(|(ring, words)| ring.drain(&mut 0, words).unwrap());
        (fence, words)
    }
}

/// The events that the collector applies after such a read, in order.
fn applied(fence: u64, rings: &[Vec<u64>]) -> Vec<Event<'_>> {
    let mut history = Vec::new();
    for words in rings {
        let mut current = 0;
        for event in events_in(words) {
            match event {
                Event::Epoch { epoch } => current = epoch,
                _ if current < fence => history.push((current, event)),
                _ => {}
            }
        }
    }
    history.sort_by_key(|&(epoch, _)| epoch);
    history.into_iter().map(|(_, event)| event).collect()
}

#[test]
fn a_block_is_never_applied_as_reused_before_it_is_applied_as_freed() {
    // Either thread may be in the later epoch to begin with.
    for first in [0, 1] {
        explore(move || {
            let process = Arc::new(Process::default());
            let mut positions = [Position::default(), Position::default()];
            for thread in [first, 1 - first] {
                let epoch = process.enter(&mut positions[thread], (thread as u64) << 16).unwrap();
                process.write(thread, Event::Epoch { epoch });
                positions[thread].linger();
            }
            let [mut freeing, mut reusing] = positions;
            let (one, other) = (process.clone(), process.clone());
            let collector = process.clone();
            let collector = thread::spawn(move || collector.read());
            let frees = thread::spawn(move || {
                one.send(0, &mut freeing, FREE);
                one.is_free.store(1, Release);
            });
            let reuses = thread::spawn(move || {
                if other.is_free.load(Acquire) == 1 {
                    // On x86-64 and aarch64, a store that one other thread has seen is visible to all. Loom, like
                    // POWER, promises that only across a fence. A port to such a processor needs one in the agent.
                    sync::fence(SeqCst);
                    other.send(1, &mut reusing, REUSE);
                }
            });
            let (fence, words) = collector.join().unwrap();
            let history = applied(fence, &words);
            frees.join().unwrap();
            reuses.join().unwrap();
            assert!([FREE, REUSE].starts_with(&history), "{history:?}");
        });
    }
}

#[test]
fn a_block_that_comes_as_the_nursery_is_found_empty_is_still_found_by_its_free() {
    explore(|| {
        let ring = Arc::new(Ring::default());
        ring.become_nursery();
        let collector = thread::spawn({
            let ring = ring.clone();
            move || ring.as_nursery().waiting()
        });
        let young = Young::new(ADDRESS, 8, 1).unwrap();
        assert!(ring.as_nursery().admit(young));
        collector.join().unwrap();
        assert_eq!(ring.as_nursery().waiting(), [young]);
        assert!(ring.as_nursery().forget(ADDRESS));
    });
}
