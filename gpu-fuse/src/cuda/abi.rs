//! What the host and the CUDA header must agree on, besides the contract.
//!
//! The header has no copy of these numbers: [`definitions`] prints them in front of it. Its structs for the
//! kernel's arguments are written by hand, so [`layout_checks`] has the CUDA compiler compare them with the contract.

use crate::contract::{AccessWords, DomainWords, MAX_HOST_RESULTS, MAX_PARAMETER_BYTES, WORD_BYTES, common, fault};
use crate::kernel::{log, workspace};

/// Defines numbers and enums for Rust, and `definitions`, which gives the same ones in C++.
macro_rules! for_both {
    (
        $($(#[$doc:meta])* const $name:ident: $type:ty = $value:expr;)*
        ;
        $($(#[$enum_doc:meta])* enum $enum:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*
    ) => {
        $($(#[$doc])* pub(crate) const $name: $type = $value;)*
        $(
            $(#[$enum_doc])*
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub(super) enum $enum { $($(#[$variant_doc])* $variant,)* }

            impl $enum {
                /// Undoes `as u8`.
                pub(super) fn from_byte(byte: u8) -> Self {
                    [$(Self::$variant),*][usize::from(byte)]
                }
            }
        )*

        /// This module's numbers and enums, in C++.
        pub(super) fn definitions() -> String {
            let mut text = String::new();
            $(text += &format!("constexpr unsigned {} = {};\n", stringify!($name), $name);)*
            $(text += &format!("enum class {} {{ {} }};\n", stringify!($enum), [$(stringify!($variant)),*].join(", "));)*
            text
        }
    };
}

for_both! {
    /// The threads of a warp. It is also the width of the tile through which a transposed array goes.
    const WARP: u64 = 32;
    /// The widest load or store. What one instruction moves is a *pack*.
    const PACK_BYTES: u64 = 16;
    /// The most that one reduction's partial state takes.
    const STATE_BYTES: u64 = 32;
    /// What a warp of a `segment_sum` passes on to the next. A block has one for each warp, and one for itself.
    const CARRY_BYTES: u64 = 16;
    /// The shared memory that a scan of a vector has for each thread's results.
    const SCAN_BYTES: u64 = 32;
    /// A scatter's table has at most so many copies, and so many values for each of their slots.
    const MOST_COPIES: u64 = workspace::MOST_COPIES;
    const VALUES_FOR_A_SLOT: u64 = workspace::VALUES_FOR_A_SLOT;
    /// The words of a mailbox that take a fault: the name of the call, the code, and the extent under the same site.
    const CALL_WORD: usize = 0;
    const FAULT_WORD: usize = 1;
    const EXTENT_WORD: usize = 2;
    /// The word that has the GPU's address of the mailbox's log.
    const LOG_WORD: usize = 3;
    /// The words of a log. The first counts those that are used, and the second the entries that found no room.
    const LOG_WORDS: usize = 1 << 18;
    const LOG_HEADER: usize = 2;
    /// The low bits of a fault's code, which do not name its site.
    const DETAIL_BITS: u32 = fault::DETAIL_BITS;
    /// The code of a kernel that has found nothing wrong.
    const NO_FAULT: u64 = fault::NONE;
    /// The kinds of scalar in a log.
    const UNSIGNED: u64 = log::UNSIGNED;
    const SIGNED: u64 = log::SIGNED;
    const SINGLE: u64 = log::SINGLE;
    const DOUBLE: u64 = log::DOUBLE;
    const TRUTH: u64 = log::TRUTH;
    /// The size of a kernel's arguments with their table.
    const ARGUMENT_WORDS: usize = MAX_PARAMETER_BYTES / WORD_BYTES;
    ;
    /// How the elements of one pack lie in an access's memory.
    enum Mode {
        /// The pack has one element, or all of its elements are the same one.
        Single,
        /// They are consecutive and aligned, so one instruction moves them.
        Vector,
        /// Neighbours in memory are in different threads' packs, so they go through a tile in shared memory.
        Transposed,
        /// They are consecutive but not aligned, so they move one by one.
        Unaligned,
    }
}

/// The words of a mailbox, and the first of them that takes a host result.
pub(super) const MAILBOX_WORDS: usize = 512;
pub(super) const FIRST_RESULT_WORD: usize = HOST_LOG_WORD + 1;
/// The word that has the host's address of the log.
pub(super) const HOST_LOG_WORD: usize = LOG_WORD + 1;
/// The low bits of a call's name, which are the address of its plan.
pub(super) const PLAN_BITS: u32 = 48;

const _: () = assert!(FIRST_RESULT_WORD + MAX_HOST_RESULTS <= MAILBOX_WORDS);

/// The word that the header reads as two `u32`s, in this order.
pub(super) fn halves(first: u64, second: u64) -> u64 {
    first | second << u32::BITS
}

/// Assertions that the header's structs have each field where the contract puts it.
pub(super) fn layout_checks() -> String {
    // With two axes and two strides, every field has a place of its own.
    let (domain, access) = (DomainWords { first: 0, axes: 2 }, AccessWords::new(0, 2, None));
    let common_fields = [
        ("barrier", common::BARRIER),
        ("partials", common::PARTIALS),
        ("half", common::HALF),
        ("mailbox", common::MAILBOX),
        ("name", common::NAME),
    ];
    let domain_fields = [
        ("count", domain.count()),
        ("trips", domain.trips()),
        ("parts", domain.parts()),
        ("misalignment", domain.misalignment()),
        ("rank", domain.rank()),
        ("extent[1]", domain.extent(1)),
        ("reciprocal[1]", domain.reciprocal(1)),
    ];
    let access_fields = [("base", access.address()), ("stride[1]", access.stride(1))];
    [
        "using CheckedDomain = DomainWords<2>;\nusing CheckedAccess = Access<u8*, 2>;\n",
        &check_struct("Common", &common_fields, common::END),
        &check_struct("CheckedDomain", &domain_fields, domain.end()),
        &check_struct("CheckedAccess", &access_fields, access.end()),
        &check_struct("Room", &[("offset", 0)], 1),
    ]
    .concat()
}

/// An assertion that the struct `name` is so many `words` long, and that each of `fields` begins at its word.
pub(super) fn check_struct(name: &str, fields: &[(impl AsRef<str>, usize)], words: usize) -> String {
    let mut text = format!("static_assert(sizeof({name}) == {}", WORD_BYTES * words);
    for (field, word) in fields {
        text += &format!("\n  && OFFSET({name}, {}) == {}", field.as_ref(), WORD_BYTES * word);
    }
    text + ", \"the host lays out the same words\");\n"
}
