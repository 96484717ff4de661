//! What the compiler says about a kernel: enough to fill in its arguments and to shape its launch.
//!
//! The compiler's `contract.rs` defines *word*, *sweep*, *domain* and *access*. A plan is a static, so it cannot hold
//! an extent or an offset. It names each by a [`HostValue`] instead, and each call supplies the numbers.

use crate::contract::{AccessWords, DomainKind, DomainWords, OnChip, Problem};
use crate::element::Type;

/// A position in the list of numbers that the host computes for a call: its scalars, extents, offsets and steps.
pub type HostValue = u16;

/// The compiler's description of one fused function.
pub struct Plan {
    pub name: &'static str,
    /// The names of its array parameters.
    pub params: &'static [&'static str],
    /// Its loop nests in words, for [`explain`](crate::explain()).
    pub description: &'static str,
    /// The CUDA kernel's name, and its text without the header.
    pub entry: &'static str,
    pub source: &'static str,
    /// Parents stand before their children.
    pub domains: &'static [Domain],
    pub accesses: &'static [Access],
    pub scratch: &'static [ScratchArray],
    /// The size of each number that it returns to the host.
    pub results: &'static [Size],
    /// How many of the host values, counting from the first, the kernel itself needs. They are its last words.
    pub scalars: usize,
    /// How many *combines* it has: places where all threads merge the partial results of whole-array reductions.
    pub combines: usize,
    /// How many other places may make all threads wait for each other.
    pub barriers: usize,
    /// The most reductions that one combine merges.
    pub folds: usize,
    /// No sweep follows the last combine, so only one thread needs its results.
    pub finishes: bool,
    /// It checks something that depends on the data, such as the indices of a gather.
    pub can_fault: bool,
    pub sites: &'static [Site],
    pub prints: &'static [Print],
    /// It draws random numbers.
    pub draws: bool,
    /// Its words are followed by the *argument table*, which says where the arrays of its lists are. This word is for
    /// the table's address.
    pub table: Option<usize>,
    /// It has so many sweeps that the size of their code matters to NVRTC.
    pub is_long: bool,
}

/// A place in the source that can fault.
pub struct Site {
    /// What the codes of its faults have in their high bits.
    pub number: u64,
    pub problem: Problem,
    /// Each `{}` stands for a number.
    pub message: &'static str,
    /// The file and the line.
    pub place: &'static str,
    /// The second of those numbers, if the host knows it.
    pub extent: Option<HostValue>,
}

/// A `dbg!`.
pub struct Print {
    /// The place and the expression.
    pub label: &'static str,
    pub rank: usize,
    pub is_complex: bool,
}

/// Sweeps that share an index space, and a way of dealing it out to threads.
pub struct Domain {
    pub kind: DomainKind,
    /// The domain of the sweeps round its own, as a position in [`Plan::domains`].
    pub parent: Option<usize>,
    /// Outermost axis first, before any axes are merged.
    pub extents: &'static [HostValue],
    /// A bit for each axis whose extent moves, the innermost lowest. `extents` has the most that it can be.
    pub moving: u8,
    pub words: DomainWords,
    /// The accesses in its sweeps, at any depth.
    pub uses: &'static [Use],
    /// Roughly what an element costs a CPU, in loads.
    pub cost: usize,
    /// How much more it costs in a plain loop, which is not vectorised.
    pub plain_cost: usize,
    /// One of its sweeps runs a loop for each element.
    pub has_loop: bool,
    /// What a GPU keeps in registers for each element, besides what it loads: a scan's result, or the costly
    /// values that one pass over a row computes and a later one needs.
    pub reused: &'static [Size],
    /// If its sweep is small, each of a GPU's blocks may do all of it, and so need no grid barrier.
    pub is_replicable: bool,
}

/// An access, as one of the domains round it sees it.
pub struct Use {
    /// A position in [`Plan::accesses`].
    pub access: usize,
    /// The word of the access's stride along the domain's innermost axis. Those along its other axes follow.
    pub strides: usize,
}

/// A place in the kernel that loads or stores.
pub struct Access {
    pub memory: Memory,
    pub size: Size,
    /// The domain of the innermost sweep round it, if it is in any.
    pub domain: Option<usize>,
    pub words: AccessWords,
    /// One for each axis of the memory.
    pub dims: &'static [Dim],
    /// A GPU's thread moves its whole batch of elements through it at once.
    pub is_batched: bool,
    /// Some statement loads through it.
    pub reads: bool,
    /// It is to all of a scratch vector, of which each block has its own where replicable sweeps are replicated.
    pub is_per_block: bool,
    pub on_chip: Option<OnChip>,
}

impl Access {
    /// Whether each of a GPU's threads keeps its own elements on chip.
    pub(crate) fn is_held_by_threads(&self) -> bool {
        matches!(self.on_chip, Some(OnChip::Copy | OnChip::Only))
    }

    /// Whether a block keeps on chip the one row that all rows read.
    pub(crate) fn is_table(&self) -> bool {
        self.on_chip == Some(OnChip::Table)
    }
}

/// What an access loads from or stores to.
pub enum Memory {
    /// An array parameter, or after those a returned array.
    Operand(usize),
    /// A number that is returned to the host, by its position in [`Plan::results`].
    Result(usize),
    /// An intermediate array, by its position in [`Plan::scratch`].
    Scratch(usize),
    /// No memory at all. `argmin` and `argmax` need each element's row-major position in an array of this shape, which
    /// is worked out like an address: that of a dense array of bytes that begins at zero.
    Positions(&'static [HostValue]),
}

/// How an access indexes one axis of its memory: by `offset`, plus terms `scale * i`. Every other element from the
/// fourth on has the offset 3, and one term with the scale 2.
pub struct Dim {
    pub offset: HostValue,
    /// For each term: the word with the stride of the loop index that is its `i`, and its scale.
    pub terms: &'static [(u16, HostValue)],
    /// The word for the stride of a further term, which the kernel computes.
    pub computed: Option<u16>,
}

/// An intermediate array, which lives in scratch memory for one call.
pub struct ScratchArray {
    pub size: Size,
    pub shape: &'static [HostValue],
    pub order: Order,
    /// The first of the arrays that take turns in one piece of memory with it, as a position in [`Plan::scratch`].
    pub slot: usize,
    pub oversize: Option<Oversize>,
    pub copy: Option<CopyOf>,
    /// It is a matrix, each of whose rows runs a loop of its own.
    pub has_row_loops: bool,
}

impl ScratchArray {
    /// Whether the function has another kernel, which does without it.
    pub(crate) fn is_optional(&self) -> bool {
        self.oversize.is_some() || self.copy.is_some()
    }
}

/// How a scratch array lies in its memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    ByRows,
    /// As by rows, but its last axis has the greatest stride.
    ByColumns,
    /// It is double-buffered: its first axis has the extent 2, and a loop reads one side while it writes the other.
    Doubled,
    /// It has one element, which is as large as a collective needs.
    Workspace(Workspace),
}

/// What the size of a collective's workspace follows from.
#[derive(Clone, Copy, PartialEq)]
pub struct Workspace {
    /// The domain of its values, as a position in [`Plan::domains`].
    pub values: usize,
    /// The size of a value.
    pub size: Size,
    pub adds_floats: bool,
}

/// Marks a scratch array that stands in for an operand, while a loop of so many turns takes its columns.
pub struct CopyOf {
    pub operand: usize,
    pub turns: HostValue,
}

/// Marks a scratch array that may be far larger than any of the call's.
pub struct Oversize {
    /// How often each element would be computed without it, where the host knows that.
    pub repeats: Option<HostValue>,
}

/// The size of an element.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Bytes(usize),
    /// That of the function's type parameter with this number.
    Of(usize),
    /// That of the type that such a parameter is computed in, which is `f32` for a half type.
    Computed(usize),
    /// That of a complex number whose parts have that type.
    Pair(usize),
}

impl Size {
    pub const fn of<T>() -> Size {
        Size::Bytes(size_of::<T>())
    }

    /// Whether it may be that of a half type, which is computed in a wider one.
    #[inline]
    pub(crate) fn widens(self, types: &[Type]) -> bool {
        self.bytes(types) == size_of::<half::f16>()
    }

    #[inline]
    pub(crate) fn bytes(self, types: &[Type]) -> usize {
        match self {
            Size::Bytes(bytes) => bytes,
            Size::Of(index) => types[index].size,
            Size::Computed(index) => types[index].computed_size,
            Size::Pair(index) => 2 * types[index].computed_size,
        }
    }
}

impl Plan {
    /// The domains whose sweeps stand directly in those of `parent`, with their positions.
    pub(crate) fn children(&self, parent: usize) -> impl Iterator<Item = (usize, &Domain)> {
        self.domains.iter().enumerate().skip(parent + 1).filter(move |(_, domain)| domain.parent == Some(parent))
    }
}
