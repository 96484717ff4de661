//! Declares items under names that generated code uses or might use, and writes host expressions that read some.

use super::Generator;
use crate::ast::{Decoy, Expr, Item, Program, Stmt, Type};
use crate::harvest::HARVEST;
use crate::mutate::tokens;
use crate::number::Ty;
use crate::random::Random;
use std::collections::BTreeSet;

/// No program uses these for anything else, so host expressions can.
const READABLE: &str = "B T0 T1 Buffer LaneBuffer Plan Sum Max Call Frame Operand Value Compute Some None Ok Err \
                        PhantomData leaf0 leaf1 leaf2 leaf3 leaf4 leaf5 __h1 __h2 __h3 __h5 __h8 __v3 __t0 __out1 \
                        __fuse __call __PLAN __kernel __frame __operands __results";
const UNREAD: &str = "Option Result Sized Copy Send Sync Fn Default Into From Iterator Vec core std gpu_fuse drop \
                      bool char str i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 f16 bf16 \
                      assert debug_assert panic unreachable vec format concat stringify line module_path";
const METHODS: &str = "prefetched_lanes take read write finish extent get get_unchecked get_unchecked_mut run \
                       output refuse len add cast clone into iter map min max as_ptr as_mut_ptr wrapping_add";
/// Keywords, and the names that declarations of decoys need for themselves.
const RESERVED: &str = "_ abstract as async await become box break const continue crate do dyn else enum extern false \
                        final fn for gen if impl in let loop macro macro_rules match mod move mut override priv pub \
                        ref return self Self static struct super trait true try type typeof unsafe unsized use \
                        virtual where while yield Any VALUE cfg cfg_attr";

impl Generator {
    /// A host expression that calls nothing, so it may stand in a branch or a loop.
    pub(super) fn host_constant(&mut self, ty: Ty) -> Option<Expr> {
        let has_literals =
            !ty.is_half() && !Ty::NARROW.contains(&ty) && ty != Ty::Bool && self.helpers_generic != Some(ty);
        let item = self.random.pick(&[Item::Const, Item::Static, Item::Module, Item::Struct]);
        if has_literals && self.random.percent(40) { self.read_decoy(item, ty) } else { None }
    }

    /// Binds the results of host functions and macros, which must come before any branch or loop.
    pub(super) fn host_calls(&mut self) -> Vec<Stmt> {
        let mut statements = Vec::new();
        for _ in 0..self.random.below(3) {
            let (item, ty) = (self.random.pick(&[Item::Function, Item::Macro]), self.any_number());
            if let Some(call) = self.read_decoy(item, Ty::I32) {
                let name = self.name("v");
                self.declare(&name, Type::new(ty, &[]), false, None);
                statements.push(Stmt::Let { mutable: false, bindings: vec![(name, call.cast(ty))] });
            }
        }
        statements
    }

    fn read_decoy(&mut self, item: Item, ty: Ty) -> Option<Expr> {
        let name = self.random.word(READABLE);
        if !self.has_decoys || self.program.decoys.iter().any(|decoy| decoy.name == name) {
            return None;
        }
        let decoy = Decoy { name: name.into(), item, value: (ty, ty.number(self.random.between(1, 4))) };
        self.program.decoys.push(decoy.clone());
        Some(Expr::Host(decoy))
    }
}

/// Adds decoys that the program does not use, and that therefore must change nothing.
pub fn surround(program: &mut Program) {
    let (text, seed) = (program.text(), program.seed);
    let (written, mut random) = (tokens(&text), Random::new(seed, "decoys"));
    let mut declare = |listed: &[&'static str], harvested: &'static BTreeSet<String>, items: &[Item]| {
        let chance = random.pick(&[0, 4, 12, 30]);
        let listed = listed.iter().flat_map(|words| words.split_whitespace());
        let names: BTreeSet<&str> = listed.chain(harvested.iter().map(String::as_str)).collect();
        for name in names.into_iter().filter(|name| !RESERVED.split_whitespace().any(|word| word == *name)) {
            // Each name has a stream of its own, so a seed keeps its other decoys when the compiler's source changes.
            let mut random = Random::new(seed, &format!("{:?} {name}", items[0]));
            let item = random.pick(items);
            // The shrinker may write `Device`, an array type, or a parameter `q0`, `q1` and so on.
            let is_needed = written.contains(&name)
                || ["Device", "Scalar", "Vector", "Matrix", "Array"].contains(&name)
                || name.trim_end_matches(|c: char| c.is_ascii_digit()) == "q";
            if random.percent(chance) && (item == Item::Method || !is_needed) {
                program.decoys.push(Decoy { name: name.into(), item, value: (Ty::I32, Ty::I32.number(1)) });
            }
        }
    };
    use Item::*;
    declare(&[READABLE, UNREAD], &HARVEST.names, &[Const, Static, Function, Macro, Module, Struct, Alias, Trait]);
    declare(&[METHODS], &HARVEST.methods, &[Method]);
}
