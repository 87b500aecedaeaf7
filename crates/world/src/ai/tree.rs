//! A tree that has been checked, and knows where each node keeps its progress.

use super::{Kind, Node, Side};

pub(super) const MAX_DEPTH: usize = 64;
/// A slot has a selector's running child in its low byte, and a bit above that for each `when`.
const MAX_CHILDREN: usize = 255;
pub(super) const MAX_WHENS: usize = 24;
const MAX_TOGETHER: usize = 32;

/// Why nodes make no tree.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("node {node}: {cause}")]
#[non_exhaustive]
pub struct TreeError {
    /// From 0, in the order in which they are written.
    pub node: usize,
    /// What is wrong with it.
    pub cause: String,
}

#[derive(Clone, Debug)]
pub(super) struct Branch<A> {
    pub(super) kind: Kind<A>,
    pub(super) side: Side,
    /// The slots that it takes for itself, which come first, and with all beneath it. Children that take turns share theirs.
    pub(super) own: usize,
    pub(super) width: usize,
    pub(super) children: Vec<Self>,
}

/// A behaviour tree for agents whose [`Mind`](super::Mind)s have so many keys and slots. It never changes, so all of them share it.
#[derive(Clone, Debug)]
pub struct Tree<A, const KEYS: usize, const SLOTS: usize>(pub(super) Branch<A>);

impl<A: Copy, const KEYS: usize, const SLOTS: usize> Tree<A, KEYS, SLOTS> {
    /// If there are too few slots, the error says how many it needs.
    pub fn new(root: &Node<A>) -> Result<Self, TreeError> {
        const { assert!(KEYS <= 64, "a blackboard has up to 64 keys") };
        let root = Self::lay_out(root, Side::Both, 0, &mut 0)?;
        let cause = format!("the tree needs {} slots, and its minds have {SLOTS}", root.width);
        if root.width <= SLOTS { Ok(Self(root)) } else { Err(TreeError { node: 0, cause }) }
    }

    fn lay_out(node: &Node<A>, outer: Side, depth: usize, count: &mut usize) -> Result<Branch<A>, TreeError> {
        let side = match node.kind {
            Kind::Group(side) if outer == Side::Both => side,
            _ => outer,
        };
        Self::check(node, side, depth).map_err(|cause| TreeError { node: *count, cause })?;
        *count += 1;
        let children = node.children.iter().map(|child| Self::lay_out(child, side, depth + 1, count));
        let mut children = children.collect::<Result<Vec<_>, _>>()?;
        if children.len() > 1
            && !matches!(node.kind, Kind::Sequence | Kind::Selector | Kind::Parallel | Kind::Race)
        {
            children = vec![Branch::new(Kind::Sequence, side, children)];
        }
        Ok(Branch::new(node.kind, side, children))
    }

    fn check(node: &Node<A>, side: Side, depth: usize) -> Result<(), String> {
        use Kind::*;
        let (key, amount) = match node.kind {
            If(test) | While(test) | When(test) | Until(test) | Check(test) => (Some(test.0), Some(test.2)),
            Cooldown(key, amount) | Set(key, amount) | Add(key, amount) => (Some(key), Some(amount)),
            Timeout(amount) | Wait(amount) | Act(_, amount) => (None, Some(amount)),
            _ => (None, None),
        };
        let most = match node.kind {
            Wait(_) | Until(_) | Check(_) | Set(..) | Add(..) | Act(..) => 0,
            Parallel | Race => MAX_TOGETHER,
            _ => MAX_CHILDREN,
        };
        let has_late_when = node.children.iter().skip(MAX_WHENS).any(|child| matches!(child.kind, When(_)));
        Err(match node.kind {
            _ if depth >= MAX_DEPTH => format!("a tree goes {MAX_DEPTH} deep at most"),
            _ if key.max(amount.and_then(|it| it.key())) >= Some(KEYS) => {
                format!("the blackboard has only {KEYS} keys")
            }
            _ if most == 0 && !node.children.is_empty() => "this node takes no children".into(),
            _ if most > 0 && !(1..=most).contains(&node.children.len()) => {
                format!("this node takes 1 to {most} children")
            }
            Selector if has_late_when => {
                format!("a `when` must be among a selector's first {MAX_WHENS} children")
            }
            Group(own) if own != side => "a group cannot be inside one for another side".into(),
            Set(..) | Add(..) | Cooldown(..) if side == Side::Client => {
                "a client's node cannot change the blackboard".into()
            }
            Repeat(0) => "a repeat needs 1 round or more".into(),
            _ => return Ok(()),
        })
    }
}

impl<A> Branch<A> {
    fn new(kind: Kind<A>, side: Side, children: Vec<Self>) -> Self {
        use Kind::*;
        let own = usize::from(matches!(
            kind,
            Sequence | Selector | Parallel | Repeat(_) | Forever | Timeout(_) | Wait(_)
        ));
        let widths = children.iter().map(|child| child.width);
        let width =
            own + if matches!(kind, Parallel | Race) { widths.sum() } else { widths.max().unwrap_or(0) };
        Self { kind, side, own, width, children }
    }
}
