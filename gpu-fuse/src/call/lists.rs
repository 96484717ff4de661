//! Gathers the arrays and numbers of structs and lists into what a kernel is passed.
//!
//! What the elements of a list have in one field is a *column*. A column of arrays is one operand with a further first
//! axis. They lie anywhere, so the *argument table* has the offset of each, which the kernel multiplies by that axis's
//! stride. A column of numbers is in the table itself.

use super::fields::{Field, Path, UNROLL, disagreement};
use super::operand::Operand;
use crate::contract::{MAX_PARAMETER_BYTES, MAX_RANK, WORD_BYTES};
use crate::device::Device;
use crate::element::{Element, Storable};
use crate::error::{Result, error};
use crate::kernel::Placement;

const WORDS: usize = MAX_PARAMETER_BYTES / WORD_BYTES;
/// The widest load of a GPU. It can use those only if every array of a column is aligned alike.
const PACK_BYTES: u64 = 16;

pub struct Table {
    words: [u64; WORDS],
    /// How many have been added, even those that found no room.
    len: usize,
    /// The name and the length of the longest column.
    longest: (&'static str, usize),
}

impl Table {
    pub const EMPTY: Table = Table { words: [0; WORDS], len: 0, longest: ("", 0) };

    /// Where the CPU finds it. It does not move once this has been asked.
    pub fn address(&self) -> usize {
        self.words.as_ptr().expose_provenance()
    }

    fn push(&mut self, word: u64) {
        self.words.get_mut(self.len).into_iter().for_each(|slot| *slot = word);
        self.len += 1;
    }

    /// Returns `start`, where the column that has just been added begins.
    fn end_column(&mut self, name: &'static str, start: usize) -> usize {
        self.longest = std::cmp::max_by_key((name, self.len - start), self.longest, |&(_, length)| length);
        start
    }

    /// Adds a column of `length` words, and returns where it begins.
    pub fn words(&mut self, name: &'static str, words: &[u64], length: usize) -> usize {
        let start = self.len;
        (0..length).for_each(|position| self.push(words.get(position).copied().unwrap_or(0)));
        self.end_column(name, start)
    }

    /// The same for the numbers that `path` leads to.
    pub fn numbers<T: Element>(&mut self, path: Path) -> Result<usize> {
        let start = self.len;
        path.try_each(|field| field.as_word::<T>().map(|word| self.push(word)).map(Ok))?;
        Ok(self.end_column(path.name, start))
    }

    /// The table, with a word to spare, unless it is too long.
    pub fn finish(&self, function: &str) -> Result<&[u64]> {
        let (room, (name, length)) = (WORDS - 1, self.longest);
        if self.len <= room {
            return Ok(&self.words[..=self.len]);
        }
        Err(error!(
            InvalidArgument,
            "`{function}`: `{}` has {length} elements, and the limit is {}, as a kernel's arguments have \
             {MAX_PARAMETER_BYTES} bytes for lists; pass a part of it in each call, \
             or keep a field of all the elements in one array",
            name.rsplit_once("[..]").map_or(name, |(list, _)| list),
            length * room / self.len,
        ))
    }
}

/// The word that host code has given for each element of a list, where the host needs one for them all.
pub fn agreed([function, name]: [&str; 2], words: &[u64]) -> Result<u64> {
    if words.iter().all(|word| *word == words[0]) {
        Ok(words.first().copied().unwrap_or(1))
    } else {
        Err(disagreement(function, name))
    }
}

/// An array of a struct, or a column of them. It borrows nothing, so that the call can then borrow the struct mutably.
pub struct Gathered {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    address: u64,
    device: Option<Device>,
}

impl Gathered {
    /// The array of rank `rank` that `path` leads to. `writes` says that the kernel does.
    #[inline]
    pub fn array<T: Storable>(path: Path, rank: usize, writes: bool) -> Result<Self> {
        let mut found = None;
        each_array::<T>(path, rank, writes, |array| {
            found = Some(Gathered::like(array, 0));
            Ok(())
        })?;
        found.map_or_else(|| path.unlike(), Ok)
    }

    /// The column of those, and where its offsets begin in `table`.
    #[inline]
    pub fn column<T: Storable>(path: Path, rank: usize, writes: bool, table: &mut Table) -> Result<(Self, usize)> {
        let (start, size, mut first, mut bits) = (table.len, size_of::<T>() as u64, None, 0);
        each_array::<T>(path, rank, writes, |array| {
            let first = *first.get_or_insert(array);
            let offset = array.placement.address.wrapping_sub(first.placement.address);
            let is_alike = (array.shape, array.placement.strides, array.device)
                == (first.shape, first.placement.strides, first.device);
            if !is_alike || !offset.is_multiple_of(size) {
                return Err(unlike(path, table.len - start, first, array));
            }
            bits |= offset;
            table.push(offset);
            Ok(())
        })?;
        let unit = if bits.is_multiple_of(PACK_BYTES) { PACK_BYTES } else { size };
        table.words.iter_mut().take(table.len).skip(start).for_each(|word| *word = (*word as i64 / unit as i64) as u64);
        let mut column = Gathered { rank: rank + 1, ..Gathered::like(first.unwrap_or(Operand::UNUSED), 1) };
        (column.shape[0], column.strides[0]) = (table.len - start, (unit / size) as isize);
        Ok((column, table.end_column(path.name, start)))
    }

    /// `array`, after so many further axes.
    fn like(array: Operand, added: usize) -> Self {
        let (mut shape, mut strides, rank) = ([0; MAX_RANK], [0; MAX_RANK], added + array.shape.len());
        shape[added..rank].copy_from_slice(array.shape);
        strides[added..rank].copy_from_slice(array.placement.strides);
        Gathered { rank, shape, strides, address: array.placement.address, device: array.device.cloned() }
    }

    /// Gives the arrays of an empty list the extent that the call's checks demand of `axis`.
    pub fn if_empty(&mut self, axis: usize, extent: usize) {
        if self.shape[0] == 0 {
            self.shape[axis] = extent;
        }
    }

    pub fn operand(&self) -> Operand<'_> {
        let placement = Placement { address: self.address, strides: &self.strides[..self.rank] };
        Operand { placement, shape: &self.shape[..self.rank], device: self.device.as_ref() }
    }
}

#[inline]
fn each_array<'a, T: Storable>(
    path: Path<'a>,
    rank: usize,
    writes: bool,
    mut visit: impl FnMut(Operand<'a>) -> Result<()>,
) -> Result<()> {
    path.try_each(|field| {
        let Field::Array { operand, tag, is_exclusive } = field else { return None };
        (tag == T::TYPE.tag && operand.shape.len() == rank && (is_exclusive || !writes)).then(|| visit(operand))
    })
}

#[cold]
fn unlike(path: Path, position: usize, first: Operand, array: Operand) -> crate::error::Error {
    let Path { function, name, .. } = path;
    let differs = |what: &str, own: &dyn std::fmt::Debug, other: &dyn std::fmt::Debug| {
        format!(
            "`{function}`: `{name}` has the {what} {own:?} in element {position} of its list, but {other:?} in the first"
        )
    };
    match (array.device, first.device) {
        (Some(own), Some(other)) if own != other => {
            error!(
                DeviceMismatch,
                "`{function}`: `{name}` is on {own} in element {position} of its list, but on {other} in the first"
            )
        }
        _ if array.shape != first.shape => {
            error!(ShapeMismatch, "{}; {UNROLL}", differs("shape", &array.shape, &first.shape))
        }
        _ if array.placement.strides != first.placement.strides => {
            error!(
                InvalidArgument,
                "{}; copy them with `to_array`",
                differs("strides", &array.placement.strides, &first.placement.strides)
            )
        }
        _ => error!(
            InvalidArgument,
            "`{function}`: the arrays `{name}` are not aligned alike; copy them with `to_array`"
        ),
    }
}
