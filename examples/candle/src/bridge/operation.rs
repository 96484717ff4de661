//! The macro that writes an operation's two kernels, and its function of tensors.

/// Turns a fused function into a function of candle's tensors, with a gradient.
///
/// | Parameter | Becomes |
/// | --- | --- |
/// | `&Scalar<T>`, `&Vector<T>`, `&Matrix<T>`, `&Array<T, 3>` | A `&Tensor` that has a gradient. candle allows three. |
/// | The same after `#[constant]`, or with a type such as `u32` for `T` | A `&Tensor` that has none |
/// | Anything else | Itself: a host value, which is `Copy` |
///
/// candle allocates the result, so `#[shape(…)]` gives its shape, in terms of those tensors.
#[macro_export]
macro_rules! operation {
    (
        $(#[doc = $doc:expr])* #[shape($shape:expr)]
        $vis:vis fn $name:ident<T: Float>($($parameters:tt)*) -> $Y:ident<T $(, $R:tt)?> { $($body:tt)* }
    ) => {
        $crate::operation! {
            @sort [$($parameters)*,] [] [] [] []
            $(#[doc = $doc])* $vis fn $name -> $Y<T $(, $R)?>, $shape, { $($body)* }
        }
    };

    // Each step sorts one parameter into the variables, the constants or the host values, and adds it to the signature.
    // A tensor's second type only tells its rank. Hygiene makes each step's `slope` a different name.
    (
        @sort [$x:ident: &$X:ident<T $(, $R:tt)?>, $($rest:tt)*]
        [$($variables:tt)*] $constants:tt $host:tt [$($signature:tt)*] $($function:tt)*
    ) => {
        $crate::operation! {
            @sort [$($rest)*] [$($variables)* slope $x: $X<T $(, $R)?> as $X<() $(, $R)?>,] $constants $host
            [$($signature)* $x: &::candle_core::Tensor,] $($function)*
        }
    };
    (
        @sort [$(#[constant])? $c:ident: &$C:ident<$E:ident $(, $R:tt)?>, $($rest:tt)*]
        $variables:tt [$($constants:tt)*] $host:tt [$($signature:tt)*] $($function:tt)*
    ) => {
        $crate::operation! {
            @sort [$($rest)*] $variables [$($constants)* $c: $C<$E $(, $R)?> as $C<() $(, $R)?>,] $host
            [$($signature)* $c: &::candle_core::Tensor,] $($function)*
        }
    };
    (
        @sort [$h:ident: $H:ty, $($rest:tt)*]
        $variables:tt $constants:tt [$($host:tt)*] [$($signature:tt)*] $($function:tt)*
    ) => {
        $crate::operation! {
            @sort [$($rest)*] $variables $constants [$($host)* $h: $H,] [$($signature)* $h: $H,] $($function)*
        }
    };

    (
        @sort [$(,)?] [$($slope:ident $x:ident: $X:ty as $XRank:ty,)+] [$($c:ident: $C:ty as $CRank:ty,)*]
        [$($h:ident: $H:ty,)*] [$($signature:tt)*]
        $(#[doc = $doc:expr])* $vis:vis fn $name:ident -> $Y:ty, $shape:expr, { $($body:tt)* }
    ) => {
        $(#[doc = $doc])*
        $vis fn $name($($signature)*) -> ::candle_core::Result<::candle_core::Tensor> {
            use ::candle_core::{Error, Result, Shape};
            use ::gpu_fuse::{Float, fuse};
            use ::std::marker::PhantomData;
            use $crate::bridge::{Element, Input, Kernels, Memory, apply, viewable};

            #[fuse]
            #[allow(clippy::too_many_arguments)]
            fn forward<T: Float>(y: &mut $Y, $($x: &$X,)+ $($c: &$C,)* $($h: $H),*) {
                *y = { $($body)* };
            }

            #[fuse]
            #[allow(clippy::too_many_arguments)]
            fn backward<T: Float>($($slope: &mut $X, $x: &$X,)+ dy: &$Y, $($c: &$C,)* $($h: $H),*) {
                ($(*$slope,)+) = vjp(|($($x,)+)| { $($body)* }, ($($x,)+), dy);
            }

            struct Arguments {
                $($c: ::candle_core::Tensor,)*
                $($h: $H,)*
            }

            impl Kernels for Arguments {
                const NAME: &'static str = stringify!($name);

                fn forward<T: Element + Float, M: Memory>(&self, variables: &[Input<M>], shape: &Shape) -> Result<M> {
                    let [$($x),+] = variables else { unreachable!("candle passes the tensors that it was given") };
                    let mut y = variables[0].output::<T>(shape)?;
                    forward(
                        &mut *y.view_mut()?,
                        $(&*$x.view(stringify!($x))?,)+
                        $(&*Input::<M>::new(&self.$c.storage_and_layout())?.view(stringify!($c))?,)*
                        $(self.$h),*
                    )
                    .map_err(Error::wrap)?;
                    Ok(y.finish())
                }

                fn backward<T: Element + Float, M: Memory>(&self, variables: &[Input<M>], dy: &Input<M>) -> Result<Vec<M>> {
                    let [$($x),+] = variables else { unreachable!("candle passes the tensors that it was given") };
                    $(let mut $slope = $x.gradient::<T>()?;)+
                    backward(
                        $(&mut *$slope.view_mut()?, &*$x.view(stringify!($x))?,)+
                        &*dy.view("dy")?,
                        $(&*Input::<M>::new(&self.$c.storage_and_layout())?.view(stringify!($c))?,)*
                        $(self.$h),*
                    )
                    .map_err(Error::wrap)?;
                    Ok(vec![$($slope.finish()),+])
                }
            }

            let arguments = Arguments { $($c: viewable($c, PhantomData::<$CRank>)?,)* $($h,)* };
            apply(arguments, &[$(&viewable($x, PhantomData::<$XRank>)?),+], Shape::from($shape))
        }
    };

    ($($anything:tt)*) => {
        compile_error!(
            "an operation is written `#[shape(x.shape())] pub fn name<T: Float>(x: &Matrix<T>, …) -> Matrix<T> { … }`: \
             with the result's shape, the type parameter `T`, at least one array of `T`, and a result that is an array of `T`"
        );
    };
}
