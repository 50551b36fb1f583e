//! Weaves a ring's Python stacks into its native ones.

use crate::stacks::{Location, StackId, Stacks};
use leakline_recording::Origin;
use leakline_wire::unpack_text;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many of the interpreter's innermost frames tell sites apart: enough to tell a list from a string.
const TELLING_FRAMES: usize = 2;

#[derive(Default)]
pub struct PythonStacks {
    /// The interpreter's module, and where its evaluator lies.
    interpreter: Option<(u32, Range<u64>)>,
    /// Each code's module and name.
    codes: FxHashMap<u64, (u32, u32)>,
    numbers: FxHashMap<u64, u32>,
    /// By number, from 1: the frames, each with whether a call of the evaluator began with it.
    defined: Vec<Vec<(Location, bool)>>,
    /// Code that is compiled anew in each pass has new keys, and the same lines.
    known: FxHashMap<Vec<(Location, bool)>, u32>,
    woven: FxHashMap<(StackId, u32), StackId>,
}

impl PythonStacks {
    pub fn interpreter(&mut self, module: u32, evaluator: Range<u64>, stacks: &mut Stacks) {
        // A program that has the interpreter linked in is still the user's code.
        let file = &mut stacks.modules[module as usize].module;
        if file.name().contains("python") {
            file.origin = Origin::Interpreter;
        }
        self.interpreter = Some((module, evaluator));
    }

    pub fn define_code(&mut self, key: u64, text: &[u64], stacks: &mut Stacks) {
        let [file, name] = unpack_text(text);
        self.codes.insert(key, (stacks.module(file, Vec::new()), stacks.name(name)));
    }

    pub fn define_stack(&mut self, key: u64, words: &[u64]) -> Option<()> {
        let frame = |pair: &[u64]| {
            let &(module, name) = self.codes.get(&pair[0])?;
            Some((Location::Python { module, name, line: (pair[1] >> 1) as u32 }, pair[1] & 1 == 1))
        };
        let frames = words.chunks_exact(2).map(frame).collect::<Option<_>>()?;
        let number = *self.known.entry(frames).or_insert_with_key(|frames| {
            self.defined.push(frames.clone());
            self.defined.len() as u32
        });
        self.numbers.insert(key, number);
        Some(())
    }

    #[inline(always)]
    pub fn number(&self, key: u64) -> u32 {
        self.numbers.get(&key).copied().unwrap_or(0)
    }

    /// Puts the frames of each call of the evaluator just inside it.
    ///
    /// The interpreter reaches one line in many ways, and changes them as it warms up. So its own frames are kept
    /// for the reader, but mostly do not make a stack another.
    pub fn weave(&mut self, native: StackId, number: u32, stacks: &mut Stacks) -> StackId {
        let (Some((interpreter, evaluator)), Some(frames)) =
            (&self.interpreter, self.defined.get((number as usize).wrapping_sub(1)))
        else {
            return native;
        };
        *self.woven.entry((native, number)).or_insert_with(|| {
            let offset = |location: &Location| match *location {
                Location::Native { module, offset } if module == *interpreter => Some(offset),
                _ => None,
            };
            let is_evaluator = |location: &Location| offset(location).is_some_and(|offset| evaluator.contains(&offset));
            let native = stacks.locations(native);
            let mut places: Vec<usize> = (0..native.len()).filter(|&index| is_evaluator(&native[index])).collect();
            let calls: Vec<_> = frames.split_inclusive(|&(_, is_entry)| is_entry).collect();
            // The compiler may have moved a part of the evaluator elsewhere, and the native stack may be cut short.
            let fallback = places
                .first()
                .copied()
                .or_else(|| native.iter().rposition(|at| offset(at).is_some()))
                .unwrap_or(native.len());
            places.drain(..places.len().saturating_sub(calls.len()));
            places.splice(..0, vec![fallback; calls.len() - places.len()]);

            let mut woven = native.to_vec();
            for (&place, call) in places.iter().zip(calls).rev() {
                woven.splice(place..place, call.iter().map(|&(location, _)| location));
            }
            let hides = stacks.modules[*interpreter as usize].module.origin == Origin::Interpreter;
            let telling = woven.iter().take(TELLING_FRAMES).take_while(|at| offset(at).is_some()).count();
            let key = woven
                .iter()
                .enumerate()
                .filter(|&(index, at)| index < telling || !(is_evaluator(at) || hides && offset(at).is_some()));
            stacks.stack_like(&key.map(|(_, &location)| location).collect::<Vec<_>>(), &woven)
        })
    }
}
