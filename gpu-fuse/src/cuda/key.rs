//! The key that tells a function's variants apart.
//!
//! A key has one byte for each word of the arguments. That is only a way to give every choice a place without a table
//! of its own, in an array whose length is known at compile time:
//!
//! | The bytes at | Hold |
//! | --- | --- |
//! | The common words | The [`KernelConfig`](super::variant::KernelConfig) |
//! | A domain's first words | Its [`DomainConfig`] |
//! | An access's address | Its [`Mode`] |
//! | Each of its strides | A [`Stride`] |

use super::abi::Mode;
use crate::contract::DomainWords;
use crate::kernel::plan::{Access, Domain};

/// What a variant has compiled in about the sweeps of one domain.
#[derive(Clone, Copy, Default)]
pub(super) struct DomainConfig {
    /// How many axes are left after merging.
    pub(super) rank: u8,
    /// Elements in a pack, and packs in a batch.
    pub(super) vector: u8,
    pub(super) unroll: u8,
    /// Of rows: the base 2 logarithm of the threads that a team has in one block.
    pub(super) team_bits: u8,
    /// Of a row's elements: how many packs of its last, partial batch a thread works on at once.
    pub(super) group: u8,
    /// Some operand is transposed, so blocks take tiles.
    pub(super) is_tiled: bool,
    /// Of rows: neighbours in memory are in different rows, so neighbouring threads are in different teams.
    pub(super) is_across: bool,
    /// Of rows: a team may span blocks.
    pub(super) is_split: bool,
    /// Of a row's elements: a thread may have more than one batch.
    pub(super) is_long: bool,
    /// Of a row's elements: those at either end that fill no aligned pack are taken singly.
    pub(super) is_peeled: bool,
}

const _: () =
    assert!(DomainConfig::BYTES <= DomainWords { first: 0, axes: 1 }.end(), "a config fits the smallest domain");

impl DomainConfig {
    const BYTES: usize = 6;

    /// The elements in a batch.
    pub(super) fn batch(self) -> u64 {
        u64::from(self.vector) * u64::from(self.unroll)
    }

    /// Of rows: the threads that a team has in one block.
    pub(super) fn team_size(self) -> u64 {
        1 << self.team_bits
    }

    #[inline]
    pub(super) fn read(key: &[u8], domain: &Domain) -> DomainConfig {
        let &[rank, vector, unroll, team_bits, group, flags] =
            key[domain.words.first..].first_chunk::<{ DomainConfig::BYTES }>().expect("a domain has that many words");
        let [is_tiled, is_across, is_split, is_long, is_peeled] = std::array::from_fn(|bit| flags >> bit & 1 != 0);
        DomainConfig { rank, vector, unroll, team_bits, group, is_tiled, is_across, is_split, is_long, is_peeled }
    }

    pub(super) fn write(self, key: &mut [u8], domain: &Domain) {
        let flags = [self.is_tiled, self.is_across, self.is_split, self.is_long, self.is_peeled];
        let flags = flags.iter().rfold(0, |byte, &flag| byte << 1 | u8::from(flag));
        let bytes = [self.rank, self.vector, self.unroll, self.team_bits, self.group, flags];
        key[domain.words.first..][..DomainConfig::BYTES].copy_from_slice(&bytes);
    }
}

impl Mode {
    pub(super) fn read(key: &[u8], access: &Access) -> Mode {
        Mode::from_byte(key[access.words.address()])
    }

    pub(super) fn write(self, key: &mut [u8], access: &Access) {
        key[access.words.address()] = self as u8;
    }
}

/// What a kernel is compiled to know about a stride.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stride {
    Unknown,
    One,
    /// It equals the stride in the same slot of this access, so both can share their offsets.
    SameAs(u8),
}

impl Stride {
    /// The last access that a byte can name.
    pub(super) const LAST_ACCESS: usize = u8::MAX as usize - 2;

    pub(super) fn read(key: &[u8], word: usize) -> Stride {
        match key[word] {
            0 => Stride::Unknown,
            1 => Stride::One,
            byte => Stride::SameAs(byte - 2),
        }
    }

    pub(super) fn write(self, key: &mut [u8], word: usize) {
        key[word] = match self {
            Stride::Unknown => 0,
            Stride::One => 1,
            Stride::SameAs(access) => access + 2,
        };
    }
}
