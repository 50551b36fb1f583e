//! Size classes. Sizes are rounded up to one of 16 steps in each doubling, so that a returned block fits many requests.

const STEP_BITS: u32 = 4;

/// The class of a block of `units` times the alignment, and the units that every block of that class has.
#[inline]
pub fn class_of(units: usize) -> (usize, usize) {
    let last = units.saturating_sub(1);
    let shift = (usize::BITS - last.leading_zeros()).saturating_sub(STEP_BITS + 1);
    let steps = last >> shift;
    (((shift as usize) << STEP_BITS) + steps, (steps + 1) << shift)
}

#[cfg(test)]
mod tests {
    use super::class_of;

    #[test]
    fn a_class_has_one_size_and_wastes_under_a_sixteenth() {
        let mut before = class_of(0);
        assert_eq!(before, (0, 1));
        for units in 1..100_000 {
            let (class, rounded) = class_of(units);
            assert!(rounded >= units && (rounded - units) * 16 < units);
            assert_eq!(class, before.0 + usize::from(rounded != before.1));
            before = (class, rounded);
        }
    }
}
