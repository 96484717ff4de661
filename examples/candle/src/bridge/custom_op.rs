//! Presents a pair of kernels to candle, whose traits for one, two and three tensors differ only in their number.

use super::memory::{Element, Memory};
use super::operands::Input;
use candle_core::backend::BackendStorage;
use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, CustomOp1, CustomOp2, CustomOp3, DType, Layout, Result, Shape, Storage, Tensor, bail};
use gpu_fuse::{Float, bf16, f16};

/// An operation's two kernels. Its *variables* are the tensors that have a gradient; `self` holds its other arguments.
pub trait Kernels: Send + Sync + 'static {
    /// The operation's name, for messages.
    const NAME: &'static str;

    /// The result, which has this shape.
    fn forward<T: Element + Float, M: Memory>(&self, variables: &[Input<M>], shape: &Shape) -> Result<M>;

    /// The gradient of each variable, given that of the result.
    fn backward<T: Element + Float, M: Memory>(&self, variables: &[Input<M>], gradient: &Input<M>) -> Result<Vec<M>>;
}

/// Runs the forward kernel, and leaves the other for `Tensor::backward`.
pub fn apply<K: Kernels>(kernels: K, variables: &[&Tensor], shape: Shape) -> Result<Tensor> {
    let operation = Operation { kernels, shape };
    match variables {
        [a] => a.apply_op1(operation),
        [a, b] => a.apply_op2(b, operation),
        [a, b, c] => a.apply_op3(b, c, operation),
        _ => bail!("{}: candle's custom operations take one, two or three tensors of floats", K::NAME),
    }
}

struct Operation<K> {
    kernels: K,
    shape: Shape,
}

/// Calls the kernel for the first variable's type, and names the operation in any error.
macro_rules! typed {
    ($kernels:expr, $kernel:ident($variables:expr, $argument:expr)) => {
        match $variables[0].0.dtype() {
            DType::F32 => $kernels.$kernel::<f32, M>($variables, $argument),
            DType::F64 => $kernels.$kernel::<f64, M>($variables, $argument),
            DType::F16 => $kernels.$kernel::<f16, M>($variables, $argument),
            DType::BF16 => $kernels.$kernel::<bf16, M>($variables, $argument),
            other => Err(candle_core::Error::UnsupportedDTypeForOp(other, K::NAME)),
        }
        .map_err(|error| error.context(K::NAME))
    };
}

impl<K: Kernels> Operation<K> {
    fn forward<M: Memory + BackendStorage>(&self, variables: &[Input<M>]) -> Result<(M, Shape)> {
        Ok((typed!(self.kernels, forward(variables, &self.shape))?, self.shape.clone()))
    }

    fn backward<const N: usize>(&self, variables: [&Tensor; N], gradient: &Tensor) -> Result<[Option<Tensor>; N]> {
        let storages = match gradient.device() {
            #[cfg(feature = "cuda")]
            candle_core::Device::Cuda(_) => self.gradients(&variables, gradient, Storage::Cuda),
            _ => self.gradients(&variables, gradient, Storage::Cpu),
        };
        let mut storages = storages?.into_iter();
        Ok(variables.map(|of| Some(Tensor::from_storage(storages.next()?, of.shape(), BackpropOp::none(), false))))
    }

    fn gradients<M: Memory + BackendStorage>(
        &self,
        variables: &[&Tensor],
        gradient: &Tensor,
        into_storage: fn(M) -> Storage,
    ) -> Result<Vec<Storage>> {
        let gradient = gradient.contiguous()?;
        let locked = Vec::from_iter(variables.iter().map(|variable| variable.storage_and_layout()));
        let variables = locked.iter().map(Input::<M>::new).collect::<Result<Vec<_>>>()?;
        let gradients = typed!(self.kernels, backward(&variables, &Input::new(&gradient.storage_and_layout())?))?;
        Ok(gradients.into_iter().map(into_storage).collect())
    }
}

macro_rules! custom_op {
    ($CustomOp:ident, $Gradients:ty, $($tensor:ident $layout:ident),+) => {
        impl<K: Kernels> $CustomOp for Operation<K> {
            fn name(&self) -> &'static str {
                K::NAME
            }

            fn cpu_fwd(&self, $($tensor: &CpuStorage, $layout: &Layout),+) -> Result<(CpuStorage, Shape)> {
                self.forward(&[$(Input($tensor, $layout)),+])
            }

            #[cfg(feature = "cuda")]
            fn cuda_fwd(
                &self,
                $($tensor: &candle_core::CudaStorage, $layout: &Layout),+
            ) -> Result<(candle_core::CudaStorage, Shape)> {
                self.forward(&[$(Input($tensor, $layout)),+])
            }

            fn bwd(&self, $($tensor: &Tensor,)+ _result: &Tensor, gradient: &Tensor) -> Result<$Gradients> {
                let [$($tensor),+] = self.backward([$($tensor),+], gradient)?;
                Ok(($($tensor),+))
            }
        }
    };
}

custom_op!(CustomOp1, Option<Tensor>, a a_layout);
custom_op!(CustomOp2, (Option<Tensor>, Option<Tensor>), a a_layout, b b_layout);
custom_op!(CustomOp3, (Option<Tensor>, Option<Tensor>, Option<Tensor>), a a_layout, b b_layout, c c_layout);
