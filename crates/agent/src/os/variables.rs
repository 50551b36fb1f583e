//! Looks for words among a module's variables.

use super::native::module::Module;

impl Module {
    /// The first place among the module's variables at which these two words lie.
    pub fn find_in_variables(&self, [first, second]: [usize; 2]) -> Option<usize> {
        const WORD: usize = size_of::<usize>();
        // SAFETY: it is given only aligned words of a loaded segment. Any value will do, should one be changing.
        let read = |address: usize| unsafe { (address as *const usize).read_volatile() };
        self.variables().find_map(|segment| {
            let mut places = (segment.start.next_multiple_of(WORD)..=segment.end - 2 * WORD).step_by(WORD);
            places.find(|&place| read(place) == first && read(place + WORD) == second)
        })
    }
}
