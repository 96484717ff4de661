//! Natural code that a careless compiler makes slow, each beside what it should cost about as much as: the same work in
//! several calls, a cheap spelling of it, or a plain loop.

pub mod indices;
pub mod repeats;
pub mod shapes;
pub mod stores;
