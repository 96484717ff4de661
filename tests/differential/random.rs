//! SplitMix64, so that a seed names the same program on every machine and with every dependency version.

pub struct Random(u64);

impl Random {
    /// Each purpose gets a stream of its own.
    pub fn new(seed: u64, purpose: &str) -> Random {
        purpose.bytes().fold(Random(seed), |mut random, byte| Random(random.bits() ^ u64::from(byte)))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.below((most - least + 1) as usize) as i64
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| self.pick(&items))
    }

    pub fn word(&mut self, words: &'static str) -> &'static str {
        self.pick_any(words.split_whitespace()).unwrap()
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        self.pick_any(items.iter().flat_map(|&(weight, item)| std::iter::repeat_n(item, weight))).unwrap()
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        (1..len).for_each(|i| order.swap(i, self.below(i + 1)));
        order
    }
}

/// The seed of the `Random` that a kernel is given.
pub const DRAWN: u64 = 0x0123_4567_89ab_cdef;

/// Element `position` of its first draw of 32 bits: Philox4x32-10, written from its paper.
pub fn drawn(position: usize) -> u32 {
    let (mut words, mut key) = ([(position / 4) as u32, 0, 0, 0], [DRAWN as u32, (DRAWN >> 32) as u32]);
    for _ in 0..10 {
        let (a, b) = (u64::from(words[0]) * 0xd251_1f53, u64::from(words[2]) * 0xcd9e_8d57);
        words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words[position % 4]
}
