//! The evaluator's arrays: dense, row-major and copied by every operation.

use crate::number::{Num, Ty};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub ty: Ty,
    pub shape: Vec<usize>,
    pub data: Rc<Vec<Num>>,
    /// Whether it surely is device data, which a cast to `f16` rounds.
    pub on_device: bool,
}

/// Calls `element` with every index of `shape`, in row-major order.
pub fn tabulate<T>(shape: &[usize], mut element: impl FnMut(&[usize]) -> T) -> Vec<T> {
    let mut index = vec![0; shape.len()];
    let next = |_| {
        let value = element(&index);
        for k in (0..shape.len()).rev() {
            index[k] = (index[k] + 1) % shape[k];
            if index[k] > 0 {
                break;
            }
        }
        value
    };
    (0..shape.iter().product()).map(next).collect()
}

/// NumPy's rule. The generator makes sure that only the axes that may stretch do.
pub fn broadcast(tensors: &[Tensor]) -> Vec<usize> {
    let mut shape = vec![1; tensors.iter().map(|x| x.shape.len()).max().unwrap()];
    for tensor in tensors {
        for (all, &own) in shape.iter_mut().rev().zip(tensor.shape.iter().rev()).filter(|(_, own)| **own != 1) {
            assert!(*all == 1 || *all == own, "the generator wrote shapes that do not agree");
            *all = own;
        }
    }
    shape
}

impl Tensor {
    pub fn scalar(ty: Ty, value: Num) -> Tensor {
        Tensor { ty, shape: vec![], data: Rc::new(vec![value]), on_device: false }
    }

    /// The index is broadcast.
    pub fn position(&self, index: &[usize]) -> usize {
        let own = &index[index.len() - self.shape.len()..];
        self.shape.iter().zip(own).fold(0, |at, (&len, &i)| at * len + if len == 1 { 0 } else { i })
    }

    pub fn at(&self, index: &[usize]) -> Num {
        self.data[self.position(index)]
    }

    /// The elements of a host value such as an axis or a shape.
    pub fn integers(&self) -> Vec<i64> {
        self.data.iter().map(|x| if let Num::Int(x) = x { *x as i64 } else { panic!("{x:?} is no integer") }).collect()
    }
}

/// A copy of `items` in which `with` replaces `count` of them, from `k` on.
pub fn spliced<T: Clone>(items: &[T], k: usize, count: usize, with: &[T]) -> Vec<T> {
    [&items[..k], with, &items[k + count..]].concat()
}
