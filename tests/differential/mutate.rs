//! Damages the text of a valid program.

use crate::random::Random;

/// A token is mostly replaced by one of its class, since rustc refuses bad syntax before the macro sees it.
const CLASSES: [&str; 4] = [
    "+ - * / % & | ^ << >> && || < == >= = += <<= .. ..= ,",
    "f32 f64 f16 i32 u8 usize bool T i8 char _ Vector<f32>",
    "sum max min argmax any mean var dot outer trace diag t permute insert_axis flip roll_axis step_axis broadcast_to \
     sum_axis max_keepdim arange zeros full zeros_like segment_sum cumsum len shape abs sqrt powi pow clamp rev step_by \
     reshape flatten concat stack pad_axis windows_axis tril eye sort argsort_axis top_k searchsorted bincount \
     scatter_max cummax cumsum_axis matmul",
    "0 1 2 7 -1 -9 0.5 1e999 300u8 99999999999999999999 true n0 () (n0,n1) [] [0,0] (..) (0..n0) \"text\" 'c' \
     (|x|x) (break) (continue) (return) (loop{}) {} unknown",
];

/// Words, numbers, runs of operator characters, and single other characters, spaces included.
pub fn tokens(text: &str) -> Vec<&str> {
    let joins = |a: &u8, b: &u8| {
        let word = |c: &u8| c.is_ascii_alphanumeric() || b"_'".contains(c);
        let operator = |c: &u8| b"+-*/%&|^<>=!".contains(c);
        (word(a) && word(b)) || (operator(a) && operator(b)) || (a == b && b".:".contains(a))
    };
    text.as_bytes().chunk_by(joins).map(|token| std::str::from_utf8(token).unwrap()).collect()
}

/// Deletes, swaps or replaces a token or two of the functions' bodies. Brackets stay, so that they still match.
pub fn mutate(text: &str, seed: u64) -> String {
    let mut random = Random::new(seed, "mutation");
    // A line outside the bodies counts as one token, which is never chosen.
    let is_outside = |line: &str| ["#[", "pub ", "use ", "fn "].iter().any(|start| line.trim().starts_with(start));
    let split = |line| if is_outside(line) { vec![line] } else { tokens(line) };
    let mut tokens: Vec<&str> = text.split_inclusive('\n').flat_map(split).collect();
    let class = |token: &str| CLASSES[..3].iter().position(|class| class.split(' ').any(|x| x == token)).unwrap_or(3);
    let spots: Vec<usize> =
        (0..tokens.len()).filter(|&k| !"()[]{} \n".contains(tokens[k]) && !is_outside(tokens[k])).collect();
    let meaningful = |k: &usize| !" . , ; let mut if else as for in while ".contains(&format!(" {} ", tokens[*k]));
    let likely: Vec<usize> = spots.iter().copied().filter(meaningful).collect();
    for _ in 0..random.pick(&[1, 1, 2]) {
        let (at, any) = (random.pick(&likely), random.pick(&spots));
        let alike = random.pick_any(likely.iter().copied().filter(|&k| class(tokens[k]) == class(tokens[at])));
        match (random.below(20), alike) {
            (0, _) => tokens[any] = "",
            (1, _) => tokens.swap(at, any),
            (2..6, Some(other)) => tokens.swap(at, other),
            (6..9, Some(other)) => tokens[at] = tokens[other],
            _ => tokens[at] = random.word(CLASSES[class(tokens[at])]),
        }
    }
    tokens.concat()
}
