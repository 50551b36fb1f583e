//! Names a path as Python code would spell it. A key or an index is the program's data, and is always `[…]`.

use super::Python;
use super::objects::TYPE;

const TYPE_MEMBERS: u64 = 240;
const TYPE_DICT: u64 = 264;
const TYPE_DICT_OFFSET: u64 = 288;
/// A class's shared keys are among these words of it, at a place that changes with every version.
const TYPE_TAIL: std::ops::Range<u64> = 832..928;
const ITEM: &str = "[…]";
const MAX_PARTS: usize = 10;
const MAX_LOCALS: usize = 512;

/// Where a pointer is, and its value.
type Pointer = (u64, u64);

impl Python<'_> {
    /// The name of the path along these pointers, and how many of them lead to Python objects. A path that does not
    /// start at a module's `variable` has a name only if it passes a function's.
    pub fn name(&self, variable: Option<&String>, pointers: &[Pointer]) -> Option<(String, usize)> {
        // Since 3.14 the low bits of a frame's pointers are a tag.
        let objects = pointers.iter().enumerate().map(|(index, &(place, value))| (index, place, value & !3));
        let objects: Vec<_> = objects.filter(|&(_, _, object)| self.type_of(object).is_some()).collect();
        let local = objects.iter().enumerate().rev().find_map(|(at, &(_, place, _))| {
            let is_in_frame = at == 0 && variable.is_none() || at > 0 && self.is_a(objects[at - 1].2, "frame");
            is_in_frame
                .then(|| self.local(place))
                .flatten()
                .map(|(name, function)| (at, name, format!(" in {function}()")))
        });
        let (first, start, suffix) = local.or_else(|| Some((0, variable?.clone(), String::new())))?;

        let (mut parts, mut is_namespace) = (vec![start], false);
        for pair in objects.get(first..)?.windows(2) {
            let [(_, _, from), (_, place, to)] = *pair else { continue };
            let attribute = match is_namespace {
                true => self
                    .entries(from)
                    .iter()
                    .find(|entry| entry.place == place)
                    .and_then(|entry| self.string(entry.key)),
                false => self.attribute(from, place),
            };
            is_namespace = !is_namespace && self.is_namespace_of(from, place);
            match attribute {
                _ if is_namespace => {}
                Some(name) => parts.push(format!(".{name}")),
                None if self.memory.field(from, TYPE) == Some(to) => {}
                None if self.is_a(from, "cell") => parts.push(".cell_contents".into()),
                None if ["list", "tuple", "dict", "set", "collections.deque"]
                    .iter()
                    .any(|class| self.is_a(from, class)) =>
                {
                    parts.push(ITEM.into())
                }
                None => parts.push(".…".into()),
            }
        }
        parts.dedup_by(|a, b| a == b && a != ITEM);
        // The inner parts of an extension's object are of no interest.
        if parts.len() > 2 {
            parts.pop_if(|last| last == ".…");
        }
        if parts.len() > MAX_PARTS {
            parts.splice(MAX_PARTS / 2..parts.len() - MAX_PARTS / 2, [".…".into()]);
        }
        Some((parts.concat() + &suffix, objects.last().map_or(0, |&(index, ..)| index + 1)))
    }

    /// Whether an object keeps its `__dict__` at this place.
    fn is_namespace_of(&self, object: u64, place: u64) -> bool {
        let offset = self.type_of(object).and_then(|class| self.memory.field(class, TYPE_DICT_OFFSET)).unwrap_or(0);
        let is_there = self.minor >= 11 && place == object - 24 || offset != 0 && place == object.wrapping_add(offset);
        (is_there || self.is_type(object) && place == object + TYPE_DICT)
            && self.memory.word(place).is_some_and(|dict| self.is_a(dict, "dict"))
    }

    /// The attribute of an object that is at this place: a slot, or a value whose key its class has.
    fn attribute(&self, object: u64, place: u64) -> Option<String> {
        let class = self.type_of(object)?;
        let slot = self.bases(class).find_map(|class| {
            let members = self.memory.words(self.memory.field(class, TYPE_MEMBERS)?, 5 * 64);
            let mut members = members.chunks_exact(5).take_while(|member| member[0] != 0);
            self.memory.c_string(members.find(|member| member[2] == place.wrapping_sub(object))?[0])
        });
        slot.or_else(|| {
            let values = match self.minor {
                ..=10 => return None,
                11 => self.memory.word(object - 32)?,
                12 => self.memory.word(object - 24)?.wrapping_add(1),
                _ => object + 16,
            };
            let index = place.checked_sub(self.first_value(values))? as usize / 8;
            let tail = self.memory.words(class + TYPE_TAIL.start, (TYPE_TAIL.end - TYPE_TAIL.start) as usize / 8);
            let is_shared =
                |keys: &u64| self.memory.field(*keys, 8).is_some_and(|sizes| sizes & 0xff_f0f0 == 0x02_0000);
            self.string(self.keys(tail.into_iter().find(is_shared)?).get(index)?.key)
        })
    }

    /// The variable at this place of a frame, and its function.
    fn local(&self, place: u64) -> Option<(String, String)> {
        // From a frame's code to its variables, and in the code, their names and its own.
        let (distance, names, function) = match self.minor {
            9 => (328, 72, 112),
            10 => (320, 72, 112),
            11 => (40, 96, 120),
            12 | 13 => (72, 96, 120),
            _ => (80, 96, 120),
        };
        let code_at =
            |index: usize| Some((index, self.memory.word(place.checked_sub(distance + index as u64 * 8)?)? & !3));
        let (index, code) = (0..MAX_LOCALS).map_while(code_at).find(|&(_, code)| self.is_a(code, "code"))?;
        let names = self.memory.field(code, names)?;
        let first = if self.minor >= 14 { 32 } else { 24 };
        let name = self
            .memory
            .field(names, first + index as u64 * 8)
            .filter(|_| Some(index as u64) < self.memory.field(names, 16))?;
        Some((self.string(name)?, self.string(self.memory.field(code, function)?)?))
    }
}
