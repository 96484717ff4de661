//! What the compiler says about a kernel: enough to fill in its arguments and to shape its launch.
//!
//! A `u16` that names a value is a position among the host values of the call. One that names a word is a position
//! among the kernel's arguments, which the compiler's `plan/layout.rs` lays out.

use crate::cuda::Kernels;
use crate::element::Type;

/// One fused function.
pub struct Plan {
    pub name: &'static str,
    /// The names of its array parameters.
    pub params: &'static [&'static str],
    pub description: &'static str,
    /// The CUDA kernel's name, and its text without the header.
    pub entry: &'static str,
    pub source: &'static str,
    /// Parents stand before their children.
    pub classes: &'static [Class],
    pub sites: &'static [Site],
    pub scratch: &'static [Scratch],
    /// The host values that it returns.
    pub results: &'static [Size],
    /// How many of the host values, from the first, are the kernel's last words.
    pub arguments: usize,
    /// How many places bring outermost reductions together, and how many others may make all threads wait.
    pub combines: usize,
    pub barriers: usize,
    /// The most reductions that are brought together at once.
    pub folds: usize,
    /// Only scalars follow the last combine.
    pub finishes: bool,
    pub can_fault: bool,
    pub kernels: Kernels,
}

/// Sweeps that share an index space, and a way of dealing it out to threads.
pub struct Class {
    pub role: Role,
    pub parent: Option<usize>,
    /// Values, outermost first.
    pub extents: &'static [u16],
    /// Its words are the number of elements, two for the back end, the rank once axes are merged, the extents
    /// innermost first, and their reciprocals.
    pub word: u16,
    /// The sites in its sweeps, at any depth.
    pub uses: &'static [Use],
    /// Roughly what an element costs a CPU, in loads.
    pub cost: usize,
    /// What a GPU keeps on chip for each element, besides what it loads: a scan's sum, or what passes share.
    pub kept: &'static [Size],
    /// Each block may do the whole sweep by itself, and spare the grid a barrier.
    pub is_replicable: bool,
}

/// What a class's elements are.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Elements, dealt out to all threads.
    Flat,
    /// Rows, dealt out to teams of threads.
    Rows,
    /// The elements of a row, dealt out to its team.
    Inner,
    /// The results of a `segment_sum`.
    Segments,
    /// The results of a `cumsum`.
    Prefix,
    /// The values that either of those sums.
    Values,
    /// A loop within one thread.
    Serial,
}

/// A site, and the word where its strides along one class begin.
pub struct Use {
    pub site: u16,
    pub strides: u16,
}

/// A place in the kernel that loads or stores.
pub struct Site {
    pub memory: Memory,
    pub size: Size,
    pub class: Option<usize>,
    /// Its words are an address, this many strides in elements, and its room if it has a holding.
    pub word: u16,
    pub strides: u16,
    /// One for each axis of the memory.
    pub dims: &'static [Dim],
    /// A GPU's thread moves its whole batch of elements through it at once.
    pub is_batched: bool,
    pub reads: bool,
    pub holding: Holding,
}

/// What a site loads from or stores to.
pub enum Memory {
    /// An array parameter, or after those a returned array.
    Operand(usize),
    Result(usize),
    Scratch(usize),
    /// Nothing: the address itself is the row-major position in an array of this shape.
    Positions(&'static [u16]),
}

/// The index along one axis is `offset + scale * i`, where `i` is the index that the word `stride` belongs to.
pub struct Dim {
    pub offset: u16,
    pub scale: u16,
    pub stride: Option<u16>,
}

/// What a GPU keeps of a site in registers and shared memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    None,
    /// Each thread keeps its own elements.
    Own,
    /// A block keeps the one row that all rows read.
    Table,
}

/// An intermediate array. A doubled one has a first axis of two sides.
pub struct Scratch {
    pub size: Size,
    pub shape: &'static [u16],
    pub doubled: bool,
}

/// The size of an element.
#[derive(Clone, Copy)]
pub enum Size {
    Bytes(usize),
    /// That of a generic type, or of the type that it is computed in.
    Of(usize),
    Computed(usize),
}

impl Size {
    pub const fn of<T>() -> Size {
        Size::Bytes(size_of::<T>())
    }

    #[inline]
    pub(crate) fn bytes(self, types: &[Type]) -> usize {
        match self {
            Size::Bytes(bytes) => bytes,
            Size::Of(index) => types[index].size,
            // Only the half types are computed in another, which is `f32`.
            Size::Computed(index) if types[index].size == 2 => 4,
            Size::Computed(index) => types[index].size,
        }
    }
}

impl Plan {
    pub(crate) fn children(&self, parent: usize) -> impl Iterator<Item = (usize, &Class)> {
        self.classes.iter().enumerate().skip(parent + 1).filter(move |(_, class)| class.parent == Some(parent))
    }
}
