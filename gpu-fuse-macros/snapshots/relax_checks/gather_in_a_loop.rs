// Nothing but the status depends on the check of the indices.
fn f(next: &Vector<u32>, at: &mut Vector<u32>, steps: usize) {
    for _ in 0..steps {
        *at = next[at];
    }
}
