//! A real collector, with the test in the place of the watched program.

use crate::dice::Dice;
use leakline_collector::{Assembler, Collector};
use leakline_recording::{HeapMode, Recording, Run};
use leakline_wire::Record;
use leakline_wire::ring::{Ring, Room, Writer};
use leakline_wire::session::{Header, ring_offset};
use std::os::fd::AsRawFd;

pub const RINGS: usize = 3;
const BYTES: usize = ring_offset(RINGS) as usize;

pub struct Session {
    pub collector: Collector,
    run: Run,
    memory: *mut u8,
}

impl Session {
    /// The first two rings are threads of one process, and the third is another process.
    pub fn new(heap: HeapMode) -> Session {
        let run = Run { heap, command: vec!["app".into()], ..Run::default() };
        let mut collector = Collector::new(&run, &leakline_verdict::RoughVerdict).unwrap();
        collector.set_root(1 << 30);
        let address = collector.memory().address();
        let file = std::fs::File::options().read(true).write(true).open(address.split(' ').next().unwrap()).unwrap();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let memory = unsafe { libc::mmap(std::ptr::null_mut(), BYTES, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        assert_ne!(memory, libc::MAP_FAILED);
        let session = Session { collector, run, memory: memory.cast() };
        // SAFETY: the memory starts with a header, which is all atomics.
        let header = unsafe { &*memory.cast::<Header>() };
        // No process has such an id, so a recording does not depend on what `/proc` says.
        let [first, second] = [1 << 30, (1 << 30) + 1].map(|pid| header.new_image(pid));
        [first, first, second].into_iter().for_each(|image| _ = header.claim(image, 0));
        session
    }

    pub fn ring(&self, index: usize) -> &Ring {
        // SAFETY: the ring lies within the mapping, and is all atomics.
        unsafe { &*self.memory.add(ring_offset(index % RINGS) as usize).cast() }
    }

    /// Writes a record as an agent would, unless it is none or the ring is full.
    pub fn send(&self, ring: usize, words: &[u64]) {
        let mut writer = Writer::new(self.ring(ring));
        if let Some(record) = Record::decode(words).filter(|record| writer.look(record.words) != Room::None) {
            writer.write(record.stack, record.event);
        }
    }

    /// Writes over a few words, near the start of the header or of a ring.
    pub fn scribble(&self, dice: &mut Dice) {
        let (start, span) = match dice.below(RINGS + 1) {
            RINGS => (0, 64),
            ring => (ring_offset(ring) as usize / 8, dice.pick(&[1, 32, 200, 5000])),
        };
        let (start, word) = (start + dice.below(span), dice.edge());
        for index in start..start + dice.pick(&[1, 1, 1, 4, 40]) {
            // SAFETY: the word lies within the mapping, and only this thread uses that.
            unsafe {
                let place = self.memory.cast::<u64>().add(index);
                place.write_volatile(if dice.one_in(3) { place.read_volatile() ^ 1 << dice.below(64) } else { word });
            }
        }
    }

    /// The run so far, with all else that is asked of a collector while a program runs.
    pub fn look(&mut self) -> Recording {
        for ending in self.collector.take_endings() {
            self.collector.ask_for_copy(&ending, self.run.clone());
        }
        self.collector.take_remains();
        self.collector.census(1);
        Assembler::default().snapshot(self.collector.draft(self.run.clone()), |_, _| {}).recording
    }

    pub fn finish(mut self) -> Recording {
        self.collector.close();
        Assembler::default().snapshot(self.collector.draft(self.run.clone()), |_, _| {}).recording
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.memory.cast(), BYTES) };
    }
}
