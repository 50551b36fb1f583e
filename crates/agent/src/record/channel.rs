//! A thread's way to the collector.

use super::session::Session;
use crate::os;
use leakline_wire::Event;
use leakline_wire::order::{Clock, Position, Shards};
use leakline_wire::ring::{Ring, Room, Storm, Writer};

/// For each group of addresses, this has the latest epoch in which any thread touched one.
static SHARDS: Shards = Shards::new();

/// The address under which events are ordered that can relate to any other of their kind: those about mapped
/// ranges and device objects.
pub const ONE_ORDER: u64 = 0;

pub struct Channel {
    writer: Writer<'static>,
    position: Position,
    clock: &'static Clock,
    session: &'static Session,
}

impl Channel {
    pub fn new(session: &'static Session, ring: &'static Ring) -> Channel {
        Channel { writer: Writer::new(ring), position: Position::default(), clock: &session.header.clock, session }
    }

    #[inline(always)]
    pub fn storm(&self) -> Storm {
        self.writer.storm()
    }

    /// Sends an event that must be read after all earlier ones about `address`.
    #[inline(always)]
    pub fn send(&mut self, address: u64, stack: u32, event: Event) {
        if !self.position.is_current(self.clock, &SHARDS, address) {
            self.catch_up(address);
        }
        self.write(stack, event);
    }

    /// Sends an event that concerns only this ring, such as a definition.
    #[inline(always)]
    pub fn write(&mut self, stack: u32, event: Event) {
        if self.writer.fits(event.words()) || self.await_room(event.words()) {
            self.writer.write(stack, event);
        }
    }

    /// Starts a new epoch in this ring, if another thread has touched the address in a later one.
    #[cold]
    fn catch_up(&mut self, address: u64) {
        if let Some(epoch) = self.position.catch_up(self.clock, &SHARDS, address, os::now_ns) {
            self.write(0, Event::Epoch { epoch });
            if self.storm() == Storm::InThread {
                self.position.linger();
            }
        }
    }

    /// Wakes the collector if the ring is filling, and waits if it is full, which keeps the recording exact. Returns
    /// whether there is room. If the collector is gone there is none, and the watching ends.
    #[cold]
    fn await_room(&mut self, words: usize) -> bool {
        const FIRST_PAUSE_NS: u32 = 20_000;
        const LONGEST_PAUSE_NS: u32 = 2_000_000;
        let mut pause_ns = FIRST_PAUSE_NS;
        loop {
            let room = self.writer.look(words);
            if room != Room::Plenty {
                os::keeping_errno(|| self.session.header.doorbell.ring());
            }
            if matches!(room, Room::Scarce | Room::None) {
                os::keeping_errno(|| self.session.header.alarm.ring());
            }
            if self.session.header.is_abandoned() || room == Room::None && self.session.collector_is_gone() {
                self.session.leave();
                return false;
            }
            if room != Room::None {
                return true;
            }
            os::sleep_ns(pause_ns);
            pause_ns = (pause_ns * 2).min(LONGEST_PAUSE_NS);
        }
    }
}
