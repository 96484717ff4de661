//! The key that tells a function's versions apart. It has a byte for each word of the frame, and what is chosen for a
//! class, a site or a stride stands at that one's words.

use crate::call::plan::{Class, Site};

/// How the sweeps of a class go. The defaults suit a class that takes one element at a time.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub(super) rank: u8,
    /// Elements in an access, and accesses in a batch.
    pub(super) vector: u8,
    pub(super) unroll: u8,
    /// Of rows: the base 2 logarithm of the threads that one block has for a row.
    pub(super) team_bits: u8,
    /// Of a row's elements: the accesses of a thread's rest that it works on at once.
    pub(super) group: u8,
    /// Some operand is transposed, so blocks take tiles.
    pub(super) is_tiled: bool,
    /// Of rows: neighbours in memory are in different rows, so neighbouring threads are in different teams.
    pub(super) is_across: bool,
    /// Of rows: a team may span blocks.
    pub(super) is_split: bool,
    /// Of a row's elements: a thread may have more than one batch.
    pub(super) is_long: bool,
    /// Of a row's elements: those at either end that fill no aligned access are taken singly.
    pub(super) is_peeled: bool,
}

impl Style {
    /// Every class has at least this many words.
    const BYTES: usize = 6;

    pub(super) fn batch(self) -> u64 {
        u64::from(self.vector) * u64::from(self.unroll)
    }

    pub(super) fn lanes(self) -> u64 {
        1 << self.team_bits
    }

    #[inline]
    pub(super) fn read(key: &[u8], class: &Class) -> Style {
        let &[rank, vector, unroll, team_bits, group, flags] =
            key[class.word as usize..].first_chunk::<{ Style::BYTES }>().expect("a class has that many words");
        let [is_tiled, is_across, is_split, is_long, is_peeled] = std::array::from_fn(|bit| flags >> bit & 1 != 0);
        Style { rank, vector, unroll, team_bits, group, is_tiled, is_across, is_split, is_long, is_peeled }
    }

    pub(super) fn write(self, key: &mut [u8], class: &Class) {
        let flags = [self.is_tiled, self.is_across, self.is_split, self.is_long, self.is_peeled];
        let flags = flags.iter().rfold(0, |byte, &flag| byte << 1 | u8::from(flag));
        let bytes = [self.rank, self.vector, self.unroll, self.team_bits, self.group, flags];
        key[class.word as usize..][..Style::BYTES].copy_from_slice(&bytes);
    }
}

/// How the elements of one access lie in a site's memory. Named and explained as in the header.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Single,
    Vector,
    Transposed,
    Unaligned,
}

impl Mode {
    pub(super) fn read(key: &[u8], site: &Site) -> Mode {
        [Mode::Single, Mode::Vector, Mode::Transposed, Mode::Unaligned][key[site.word as usize] as usize]
    }

    pub(super) fn write(self, key: &mut [u8], site: &Site) {
        key[site.word as usize] = self as u8;
    }
}

/// What a kernel is compiled to know about a stride.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stride {
    Unknown,
    One,
    /// It equals the stride in the same slot of this site, so both can share their offsets.
    SameAs(u8),
}

impl Stride {
    /// The last site that a byte can name.
    pub(super) const LAST_SITE: u16 = u8::MAX as u16 - 2;

    pub(super) fn read(key: &[u8], word: u16) -> Stride {
        match key[word as usize] {
            0 => Stride::Unknown,
            1 => Stride::One,
            byte => Stride::SameAs(byte - 2),
        }
    }

    pub(super) fn write(self, key: &mut [u8], word: u16) {
        key[word as usize] = match self {
            Stride::Unknown => 0,
            Stride::One => 1,
            Stride::SameAs(site) => site + 2,
        };
    }
}
