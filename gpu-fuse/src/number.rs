//! The language's scalar operations, as the host and the CPU back end compute them.

/// A type that kernels compute in.
pub trait Value: Copy + Default + PartialOrd + Send + Sync + 'static {
    /// `self as V`.
    fn cast<V: Value>(self) -> V {
        todo!()
    }
}

/// `f32` or `f64`.
pub trait Real: Value {}

macro_rules! values {
    ($($name:ty),*) => {$(impl Value for $name {})*};
}
values!(f32, f64, i32, i64, u8, u32, u64, usize, bool);
impl Real for f32 {}
impl Real for f64 {}
