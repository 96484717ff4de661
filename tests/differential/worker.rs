//! The process that runs a batch of programs, so that a crash or a hang costs only one of them.
//! This file is compiled into every batch; the test itself uses only the messages.
#![allow(dead_code)]

use gpu_fuse::{ArrayRef, Device, Element, Result, Vector, View, ViewMut, bf16, f16};
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// So small that most oversize arrays have several strips.
pub const STRIP_ELEMENTS: usize = 100;

static OPERATIONS: AtomicUsize = AtomicUsize::new(0);

/// The CPU's kernels call this as they work.
pub fn count(operations: usize) {
    OPERATIONS.fetch_add(operations, Relaxed);
}

pub type Message = Vec<Vec<u64>>;

pub fn send(to: &mut dyn Write, message: &Message) -> io::Result<()> {
    let mut bytes = (message.len() as u64).to_le_bytes().to_vec();
    for part in message {
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        part.iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
    }
    to.write_all(&bytes)?;
    to.flush()
}

pub fn receive(from: &mut dyn Read) -> io::Result<Message> {
    let mut word = || {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    };
    (0..word()?).map(|_| (0..word()?).map(|_| word()).collect()).collect()
}

pub trait Word: Element {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Word for $type {
            fn from_word(word: u64) -> Self {
                $from(word as _)
            }

            fn to_word(self) -> u64 {
                $to(self) as _
            }
        }
    )*};
}

words! {
    f32: f32::from_bits, f32::to_bits;
    f64: f64::from_bits, f64::to_bits;
    f16: f16::from_bits, f16::to_bits;
    bf16: bf16::from_bits, bf16::to_bits;
    i8: u8::cast_signed, i8::cast_unsigned;
    i16: u16::cast_signed, i16::cast_unsigned;
    u16: u16::from_le, u16::to_le;
    i32: u32::cast_signed, i32::cast_unsigned;
    i64: u64::cast_signed, i64::cast_unsigned;
    u8: u8::from_le, u8::to_le;
    u32: u32::from_le, u32::to_le;
    u64: u64::from_le, u64::to_le;
    usize: usize::from_le, usize::to_le;
    bool: |word: u8| word != 0, u8::from;
}

pub struct Argument<T: Word> {
    pub buffer: Vector<T>,
    /// The shape, the strides and the offset of the view.
    layout: Vec<u64>,
}

fn parts<const R: usize>(layout: &[u64]) -> ([usize; R], [isize; R], usize) {
    (
        std::array::from_fn(|k| layout[k] as usize),
        std::array::from_fn(|k| layout[R + k] as isize),
        layout[2 * R] as usize,
    )
}

impl<T: Word> Argument<T> {
    pub fn view<const R: usize>(&self) -> Result<View<'_, T, R>> {
        let (shape, strides, offset) = parts(&self.layout);
        // SAFETY: the layout was made to lie within the buffer, which the view borrows.
        unsafe { View::from_raw_parts(self.buffer.device(), self.buffer.as_ptr().wrapping_add(offset), shape, strides) }
    }

    pub fn view_mut<const R: usize>(&mut self) -> Result<ViewMut<'_, T, R>> {
        let (shape, strides, offset) = parts(&self.layout);
        let first = self.buffer.as_mut_ptr().wrapping_add(offset);
        // SAFETY: as above, and the layout of a `&mut` parameter repeats no element.
        unsafe { ViewMut::from_raw_parts(self.buffer.device(), first, shape, strides) }
    }
}

pub struct Call {
    pub device: Device,
    pub free: Vec<usize>,
    request: std::vec::IntoIter<Vec<u64>>,
    reply: Message,
}

impl Call {
    pub fn argument<T: Word>(&mut self) -> Result<Argument<T>> {
        let (layout, words) = (self.request.next().unwrap(), self.request.next().unwrap());
        let mut elements = Vec::new();
        for word in words {
            elements.push(T::from_word(word));
        }
        Ok(Argument { buffer: Vector::from_slice(&self.device, &elements)?, layout })
    }

    /// Collects a fault that the call left pending.
    pub fn wait<T>(&self, results: Result<T>) -> Result<T> {
        let pending = self.device.synchronize();
        assert!(results.is_ok() || pending.is_ok(), "a fault was reported twice");
        pending.and(results)
    }

    pub fn reply<T: Word, const R: usize>(&mut self, array: &ArrayRef<T, R>) -> Result<()> {
        let mut words = Vec::new();
        for element in &array.to_vec()? {
            words.push(element.to_word());
        }
        self.reply.extend([widened(&array.shape()), words]);
        Ok(())
    }

    pub fn reply_text(&mut self, text: &str) {
        self.reply.push(text.bytes().map(u64::from).collect());
    }
}

/// Undoes [`Call::reply_text`].
pub fn text(part: &[u64]) -> String {
    String::from_utf8_lossy(&part.iter().map(|&byte| byte as u8).collect::<Vec<_>>()).into()
}

fn widened(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&len| len as u64).collect()
}

/// A request ends with the program's number and whether to use CUDA; a reply ends with the count of operations and
/// the error's text.
pub fn serve(run: fn(u64, &mut Call) -> Result<()>) {
    while let Ok(mut request) = receive(&mut io::stdin().lock()) {
        let header = request.pop().unwrap();
        let device = if header[1] == 1 { Device::cuda(0).unwrap() } else { Device::cpu() };
        let free = request.remove(0).into_iter().map(|len| len as usize).collect();
        let mut call = Call { device, free, request: request.into_iter(), reply: vec![] };
        let error = run(header[0], &mut call).err().map_or(String::new(), |error| format!("{error:?}"));
        call.reply.push(vec![OPERATIONS.swap(0, Relaxed) as u64]);
        call.reply_text(&error);
        send(&mut io::stdout().lock(), &call.reply).unwrap();
    }
}
