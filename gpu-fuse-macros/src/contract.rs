//! What the compiler and the runtime must agree on, written once.
//!
//! Both crates compile this file. The compiler has it as a module. A procedural macro's crate can export nothing but
//! macros, so the runtime gets it from one, `__contract!`, which expands to this text. The file therefore depends on
//! nothing, not even on the crate round it.
//!
//! # A kernel's arguments
//!
//! A kernel is passed one array of 64-bit *words*, the same on the CPU and on a GPU. The compiler decides which word
//! is which, and the runtime fills them in for each call. They stand in this order:
//!
//! | Words | For | Hold |
//! | --- | --- | --- |
//! | [`common`] | The kernel | Where a GPU's blocks meet, and where they report a fault |
//! | [`DomainWords`] | Each domain | The extents of its loops, and each thread's share of them |
//! | [`AccessWords`] | Each access | An address, and a stride for each index |
//! | From [`first_scalar`] | Each scalar | A number that the host has computed |
//!
//! A *sweep* is a loop over an index space. A *domain* is all the sweeps that have one index space and deal it out to
//! threads in one way. An *access* is a place in the kernel that loads or stores.
//!
//! CUDA code sees the words as structs. The runtime prints a `static_assert` for each field from the positions here,
//! so a struct that disagrees does not compile.

// Each crate uses only a part.
#![allow(dead_code)]

/// The size of a word.
pub const WORD_BYTES: usize = size_of::<u64>();
/// The most that every CUDA driver lets a kernel be passed.
pub const MAX_PARAMETER_BYTES: usize = 4096;
/// The most that a kernel's arguments take. A call has them on its stack.
pub const MAX_ARGUMENT_BYTES: usize = 32 << 10;
/// The most host values that a kernel returns. They must fit a mailbox.
pub const MAX_HOST_RESULTS: usize = 256;
/// The most axes that an array has, and so the most that a domain has.
pub const MAX_RANK: usize = 6;
/// The most elements that a CPU kernel works on at once. The runtime has buffers of this length on the stack.
pub const MAX_LANES: usize = 1024;

/// The positions of the words that every kernel begins with. Only a GPU reads them.
pub mod common {
    /// The address of the counter that a grid barrier waits on.
    pub const BARRIER: usize = 0;
    /// The address of the memory in which blocks leave partial results for each other. It has two halves.
    pub const PARTIALS: usize = 1;
    /// The bytes of each half.
    pub const HALF: usize = 2;
    /// The address of the calling thread's mailbox, which takes the kernel's fault and its host results.
    pub const MAILBOX: usize = 3;
    /// The host's address of the function's plan, and above it a number for the call. Faults and logs go with it.
    pub const NAME: usize = 4;
    /// The position after these, where the first domain begins.
    pub const END: usize = 5;
}

/// The positions of one domain's words.
///
/// Axes are counted from the innermost. A call merges the axes that every access crosses with one stride, so it may
/// leave fewer than `axes`. The two back ends give two of the words different meanings.
#[derive(Clone, Copy, Debug)]
pub struct DomainWords {
    /// The position of its first word.
    pub first: usize,
    /// How many axes it has before any are merged.
    pub axes: usize,
}

impl DomainWords {
    /// The number of elements.
    #[inline(always)]
    pub const fn count(self) -> usize {
        self.first
    }

    /// On a GPU: how many batches, or rows, each thread takes.
    #[inline(always)]
    pub const fn trips(self) -> usize {
        self.first + 1
    }

    /// On the CPU: roughly what a sweep costs, in loads, with the sweeps inside it.
    #[inline(always)]
    pub const fn work(self) -> usize {
        self.trips()
    }

    /// On a GPU, for rows: how many blocks share each row.
    #[inline(always)]
    pub const fn parts(self) -> usize {
        self.first + 2
    }

    /// On a GPU, for the elements of a row: two halves, which say how far from aligned each row begins.
    #[inline(always)]
    pub const fn misalignment(self) -> usize {
        self.parts()
    }

    /// On the CPU: the number of elements, times those of the sweeps round it.
    #[inline(always)]
    pub const fn total(self) -> usize {
        self.parts()
    }

    /// How many axes are left after merging. There is at least one.
    #[inline(always)]
    pub const fn rank(self) -> usize {
        self.first + 3
    }

    /// The extent of `axis`.
    #[inline(always)]
    pub const fn extent(self, axis: usize) -> usize {
        self.first + 4 + axis
    }

    /// On a GPU: 2⁶⁴ - 1 over the extent of `axis`. A product by it replaces a division.
    #[inline(always)]
    pub const fn reciprocal(self, axis: usize) -> usize {
        self.extent(self.axes) + axis
    }

    /// In a domain with moving extents: which axis `axis` was before merging, plus 1, or 0 if it does not move. The
    /// extent in the words is then only the most that it can be, and the kernel puts in the real one.
    #[inline(always)]
    pub const fn origin(self, axis: usize) -> usize {
        self.reciprocal(axis)
    }

    /// The position after its words.
    #[inline(always)]
    pub const fn end(self) -> usize {
        self.reciprocal(self.axes)
    }
}

/// The positions of one access's words.
///
/// The element that it touches is at its address plus, for each index, that index times a stride. Each stride has a
/// numbered *slot*. First come those of the sweeps round the access, outermost sweep first, and within a sweep
/// innermost axis first. Then come those of the indices that the kernel computes, as in a gather.
#[derive(Clone, Copy, Debug)]
pub struct AccessWords {
    /// The position of its first word.
    pub first: usize,
    /// How many strides it has room for. There is at least one, as C++ has no empty arrays.
    pub slots: usize,
    /// Whether it has a [`room`](Self::room), as it does if it is kept [`OnChip`].
    pub has_room: bool,
}

impl AccessWords {
    /// The words from `first` on, for an access with so many `strides`.
    pub const fn new(first: usize, strides: usize, on_chip: Option<OnChip>) -> Self {
        AccessWords { first, slots: if strides == 0 { 1 } else { strides }, has_room: on_chip.is_some() }
    }

    /// The address of the element whose indices are all zero.
    #[inline(always)]
    pub const fn address(self) -> usize {
        self.first
    }

    /// The stride in `slot`, counted in elements. A negative one is in two's complement.
    #[inline(always)]
    pub const fn stride(self, slot: usize) -> usize {
        self.first + 1 + slot
    }

    /// On a GPU: two halves, which say where in shared memory its elements are kept, and how many.
    #[inline(always)]
    pub const fn room(self) -> usize {
        self.stride(self.slots)
    }

    /// The position after its words.
    #[inline(always)]
    pub const fn end(self) -> usize {
        self.room() + self.has_room as usize
    }
}

/// Whether a GPU's kernel is passed the address of its `words`, since they are too many to pass. A kernel with an argument
/// table needs a further word, which says where that is.
#[inline(always)]
pub const fn is_uploaded(words: usize, has_table: bool) -> bool {
    WORD_BYTES * (words + has_table as usize) > MAX_PARAMETER_BYTES
}

/// Where the scalars begin, in a kernel of so many `words`. Each has a word, and its bits are that word's low bytes.
#[inline(always)]
pub const fn first_scalar(words: usize, scalars: usize) -> usize {
    words - scalars
}

/// What a domain's elements are, which decides how they are dealt out to threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DomainKind {
    /// Elements, dealt out to all threads.
    Flat,
    /// Rows, dealt out to teams of threads.
    Rows,
    /// The elements of a row, dealt out to the row's team.
    Inner,
    /// The results of a collective.
    Results(Collective),
    /// The values that those come from.
    Values,
    /// A loop within one thread.
    Serial,
}

impl DomainKind {
    /// Whether a GPU's thread takes several of the elements at once.
    pub const fn is_batched(self) -> bool {
        matches!(self, Self::Flat | Self::Inner | Self::Results(Collective::VectorScan) | Self::Values)
    }

    /// The collective whose results these are, if any.
    pub const fn as_collective(self) -> Option<Collective> {
        if let Self::Results(collective) = self { Some(collective) } else { None }
    }
}

/// An operation whose elements threads compute together. It counts its results and its values in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// The sums of the values between neighbouring offsets. It is lent the offsets.
    Segments,
    /// The running reduction of a vector.
    VectorScan,
    /// That along an axis. Its measures are the axis's length, and the product of the extents after it.
    Scan,
    /// Each row of the values, in order. The measures of this and the next two are the length of a row of values, and
    /// that of a row of results.
    Sort,
    /// The places in its row that each of those came from.
    ArgSort,
    /// The places of each row's greatest values.
    TopK,
    /// For each value, how many elements of a sorted vector are below it. It is lent an axis that has the vector, and
    /// measures where that starts and its length.
    Search,
    /// The values themselves.
    Reshape,
    /// Products of matrices, which are along the last two axes of its results. It takes no values, but is lent both
    /// factors. Its measure is the number of terms in a result.
    Product,
    /// It has no results, but stores each value in an array of their shape. It is fed the position of each there.
    Scatter,
    /// The same for whole rows, whose width is its measure. It is lent a vector that says where each goes.
    ScatterRows,
}

impl Collective {
    /// Whether it changes an array in place, and so gives no results.
    pub const fn is_scatter(self) -> bool {
        matches!(self, Self::Scatter | Self::ScatterRows)
    }
}

/// How a GPU keeps the elements of an access in registers and shared memory, so as not to load them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnChip {
    /// Each thread keeps a copy of its own elements. Stores also go to memory.
    Copy,
    /// Each thread keeps its own elements, and no other access looks at the array. What fits is never stored.
    Only,
    /// Every row reads the same elements, so a block keeps one copy of them.
    Table,
}

/// Why a call fails.
///
/// The host finds most problems before it launches anything. One that depends on the data is a *fault*: the kernel
/// finds it, and reports its [code](fault). Of two faults with no assertion between them, the later kind here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Problem {
    /// An `assert!` does not hold.
    Assertion,
    /// An index or a slice bound is out of range.
    OutOfBounds,
    /// An integer is divided by zero.
    DivisionByZero,
    /// No elements are given to a reduction that needs one.
    Empty,
    /// The offsets of a `segment_sum` decrease, or pass the end of the values.
    BadOffsets,
    /// Extents that must agree do not.
    ShapeMismatch,
    /// A host value makes no sense, such as a negative extent. It is never a fault.
    InvalidArgument,
}

/// The code of a fault, which is one word. Of several, a kernel reports the greatest.
///
/// Its high bits number its *site*, from 1: the place in the source that can fault, as the plan lists it. The others
/// are its *detail*, the number that the site's message shows first, such as an index. The second, such as an extent,
/// goes beside the code if the host knows it. If not, the two share the detail, and each has half the bits.
pub mod fault {
    /// The code of a kernel that has found nothing wrong.
    pub const NONE: u64 = 0;
    /// The bits of the detail.
    pub const DETAIL_BITS: u32 = 52;
    /// The most sites that a kernel has.
    pub const MOST_SITES: usize = (1 << (u64::BITS - DETAIL_BITS)) - 1;

    /// A number of so many `bits` is kept to less than this in size, and this is added. So 0 is no number.
    pub const fn bias(bits: u32) -> i64 {
        1 << (bits - 1)
    }
}

/// How many of an array's elements `dbg!` shows.
pub const SHOWN_ELEMENTS: usize = 8;
