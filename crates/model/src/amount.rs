//! Counts of objects and of their bytes.

use serde::{Deserialize, Serialize};

/// How much of a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub struct Amount {
    /// Blocks, mappings or objects.
    pub objects: u64,
    /// The bytes that were asked for.
    pub bytes: u64,
}

impl Amount {
    /// One object.
    pub const fn one(bytes: u64) -> Amount {
        Amount { objects: 1, bytes }
    }

    /// The lesser of each count.
    #[inline]
    pub fn min(self, other: Amount) -> Amount {
        Amount { objects: self.objects.min(other.objects), bytes: self.bytes.min(other.bytes) }
    }

    /// The greater of each count.
    #[inline]
    pub fn max(self, other: Amount) -> Amount {
        Amount { objects: self.objects.max(other.objects), bytes: self.bytes.max(other.bytes) }
    }
}

/// Saturates, since the numbers come from a program that may be broken.
impl std::ops::Add for Amount {
    type Output = Amount;
    #[inline]
    fn add(self, other: Amount) -> Amount {
        Amount { objects: self.objects.saturating_add(other.objects), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

impl std::ops::Sub for Amount {
    type Output = Amount;
    #[inline]
    fn sub(self, other: Amount) -> Amount {
        Amount { objects: self.objects.saturating_sub(other.objects), bytes: self.bytes.saturating_sub(other.bytes) }
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Amount>>(amounts: I) -> Amount {
        amounts.fold(Amount::default(), |sum, amount| sum + amount)
    }
}

impl From<[u64; 2]> for Amount {
    fn from([objects, bytes]: [u64; 2]) -> Amount {
        Amount { objects, bytes }
    }
}

impl From<Amount> for [u64; 2] {
    fn from(amount: Amount) -> [u64; 2] {
        [amount.objects, amount.bytes]
    }
}
