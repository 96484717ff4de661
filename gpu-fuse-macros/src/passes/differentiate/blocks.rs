//! A program as a tree of blocks, in which each loop and each `if` is one item with its operands and results.

use crate::array_ir::{Commit, Graph, Jump, LoopId, NodeId, Op, Program, RegionId, Step};
use crate::ops::Prim;
use index_vec::{IndexVec, index_vec};

#[derive(Default)]
pub struct Block {
    pub items: Vec<Item>,
    /// What it passes on to where it jumps, or else to the join of its `if`.
    pub commits: Vec<Commit>,
    pub jump: Option<Jump>,
}

pub enum Item {
    /// A value on the device that is no result of an item.
    Node(NodeId),
    /// A commit that the caller sees.
    Output(Commit),
    /// An `if` whose only side jumps.
    Exit {
        condition: NodeId,
        side: Block,
    },
    Branch {
        condition: NodeId,
        sides: [Block; 2],
        join: Join,
    },
    Loop(Loop),
}

pub struct Join {
    pub region: RegionId,
    pub states: Vec<NodeId>,
}

pub struct Loop {
    pub label: LoopId,
    /// What its variables start with.
    pub entry: Vec<Commit>,
    pub head: Join,
    pub body: Block,
    pub exit: Join,
}

/// How a `for` counts.
#[derive(Clone, Copy)]
pub struct Counting {
    /// The state that says how many turns have gone before.
    pub turn: NodeId,
    pub count: NodeId,
    /// How many items of the body come before the first that only a real turn reaches.
    pub tests: usize,
}

impl Block {
    pub fn of(program: &Program) -> Block {
        let (graph, mut nodes) = (&program.graph, index_vec![Vec::new(); program.regions.len()]);
        graph.ids().filter(|&id| !graph.on_host(id)).for_each(|id| nodes[graph[id].region].push(id));
        Parser { program, nodes }.block(&program.body)
    }

    /// Calls `visit` on this block and on all those within it.
    pub fn walk<'b>(&'b self, visit: &mut impl FnMut(&'b Block)) {
        visit(self);
        self.items.iter().flat_map(Item::blocks).for_each(|block| block.walk(visit));
    }

    /// The jumps that leave the block.
    pub fn escapes(&self) -> Vec<Jump> {
        self.items.iter().flat_map(Item::escapes).chain(self.jump).collect()
    }
}

impl Item {
    pub fn blocks(&self) -> &[Block] {
        match self {
            Item::Node(_) | Item::Output(_) => &[],
            Item::Exit { side: block, .. } | Item::Loop(Loop { body: block, .. }) => std::slice::from_ref(block),
            Item::Branch { sides, .. } => sides,
        }
    }

    pub fn escapes(&self) -> Vec<Jump> {
        let is_own = |jump: &Jump| matches!(self, Item::Loop(own) if own.label == jump.label());
        self.blocks().iter().flat_map(Block::escapes).filter(|jump| !is_own(jump)).collect()
    }

    /// The values that later items can see.
    pub fn results(&self) -> &[NodeId] {
        match self {
            Item::Node(id) => std::slice::from_ref(id),
            Item::Output(_) | Item::Exit { .. } => &[],
            Item::Branch { join, .. } | Item::Loop(Loop { exit: join, .. }) => &join.states,
        }
    }

    /// All the values that it defines, at any depth.
    pub fn nodes(&self) -> Vec<NodeId> {
        let head = if let Item::Loop(own) = self { &own.head.states[..] } else { &[] };
        let within = self.blocks().iter().flat_map(|block| &block.items).flat_map(Item::nodes);
        head.iter().copied().chain(within).chain(self.results().iter().copied()).collect()
    }
}

impl Loop {
    /// Whether it can take a second turn. One that cannot is only there for a `break` to leave.
    pub fn repeats(&self) -> bool {
        self.body.escapes().contains(&Jump::Continue(self.label))
    }

    pub fn counting(&self, graph: &Graph) -> Option<Counting> {
        let counting = |(position, item): (usize, &Item)| {
            let Item::Exit { condition, .. } = *item else { return None };
            let &[has_more] = graph[condition].op.as_apply(Prim::Not)? else { return None };
            let &[turn, count] = graph[has_more].op.as_apply(Prim::Lt)? else { return None };
            self.counts_turns(graph, turn).then_some(Counting { turn, count, tests: position + 1 })
        };
        // The test for a fault may come first, and needs no more than scalars.
        let is_test = |(_, item): &(usize, &Item)| match **item {
            Item::Node(id) => graph.rank(id) == 0,
            Item::Exit { .. } => true,
            Item::Output(_) | Item::Branch { .. } | Item::Loop(_) => false,
        };
        self.body.items.iter().enumerate().take_while(is_test).find_map(counting)
    }

    /// Whether `state` is a variable of this loop that starts at 0 and rises by 1.
    fn counts_turns(&self, graph: &Graph, state: NodeId) -> bool {
        let (Op::State(storage), true) = (&graph[state].op, self.head.states.contains(&state)) else { return false };
        let is_own = |commit: &&Commit| commit.storage == *storage && commit.join == Some(self.head.region);
        let mut rises = true;
        self.body.walk(&mut |block| {
            let next = block.commits.iter().find(is_own);
            rises &= next.is_none_or(|it| graph[it.value].op.as_apply(Prim::Add) == Some(&[state, Graph::ONE]));
        });
        rises && self.entry.iter().find(is_own).is_some_and(|first| first.value == Graph::ZERO)
    }
}

struct Parser<'a> {
    program: &'a Program,
    /// The values on the device that each region has.
    nodes: IndexVec<RegionId, Vec<NodeId>>,
}

impl Parser<'_> {
    fn block(&self, steps: &[Step<NodeId>]) -> Block {
        let mut block = Block::default();
        for (position, step) in steps.iter().enumerate() {
            let join = || self.join(&steps[position + 1..]);
            match step {
                Step::Region(region) => self.region(*region, &mut block),
                &Step::If { condition, sides: [ref side, ref other] } if other.is_empty() => {
                    block.items.push(Item::Exit { condition, side: self.block(side) });
                }
                &Step::If { condition, ref sides } => {
                    let sides = sides.each_ref().map(|side| self.block(side));
                    block.items.push(Item::Branch { condition, sides, join: join() });
                }
                &Step::Loop { label, ref body } => {
                    let (entry, head) = (std::mem::take(&mut block.commits), self.join(body));
                    block.items.push(Item::Loop(Loop { label, entry, head, body: self.block(body), exit: join() }));
                }
                Step::Jump(jump) => block.jump = Some(*jump),
            }
        }
        block
    }

    fn region(&self, region: RegionId, block: &mut Block) {
        // The states of the first region are the parameters.
        let is_result = |&id: &NodeId| self.is_state(id) && region != RegionId::ENTRY;
        block.items.extend(self.nodes[region].iter().copied().filter(|id| !is_result(id)).map(Item::Node));
        for &commit in &self.program.regions[region].commits {
            if commit.join.is_some() { block.commits.push(commit) } else { block.items.push(Item::Output(commit)) }
        }
    }

    /// The join that `steps` begin with.
    fn join(&self, steps: &[Step<NodeId>]) -> Join {
        let [Step::Region(region), ..] = *steps else { unreachable!("paths join in a region") };
        Join { region, states: self.nodes[region].iter().copied().filter(|&id| self.is_state(id)).collect() }
    }

    fn is_state(&self, id: NodeId) -> bool {
        matches!(self.program.graph[id].op, Op::State(_))
    }
}
