//! Shows what the machine has.
fn main() {}
