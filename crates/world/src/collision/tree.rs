//! A dynamic tree of boxes. Each leaf is a little larger than its shape, so most moves change nothing.
//!
//! Its form depends on its history and is not saved, so nothing may depend on the order in which it finds things.

use tickwire_exact::{Fixed, Vec2};

use super::Rect;
use crate::saving::clone_in_place;

const NONE: u32 = u32::MAX;
const SLACK: Fixed = Fixed::ratio(1, 10);
/// A leaf is made anew before its shape comes this near to its edge. So two shapes that are this near have leaves that overlap.
pub(crate) const NEAR: Fixed = Fixed::ratio(1, 50);

#[derive(Clone, Copy, Debug)]
struct Node {
    bounds: Rect,
    parent: u32,
    /// A leaf has its key in the first.
    children: [u32; 2],
    /// 0 for a leaf.
    height: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    free: Vec<u32>,
    root: Option<u32>,
    /// By key.
    leaves: Vec<u32>,
}

clone_in_place!([] Tree: nodes, free, root, leaves);

fn half_perimeter(rect: &Rect) -> Fixed {
    rect.max.x - rect.min.x + (rect.max.y - rect.min.y)
}

impl Tree {
    pub(crate) fn bounds(&self, key: usize) -> Option<&Rect> {
        Some(&self.nodes.get(*self.leaves.get(key)? as usize)?.bounds)
    }

    /// Says whether its leaf is new.
    pub(crate) fn set(&mut self, key: usize, tight: Rect) -> bool {
        let holds = |outer: &Rect, inner: &Rect| outer.joined(inner) == *outer;
        if self
            .bounds(key)
            .is_some_and(|leaf| holds(leaf, &tight.grown(NEAR)) && holds(&tight.grown(SLACK * 4), leaf))
        {
            return false;
        }
        self.remove(key);
        let bounds = tight.grown(SLACK);
        let leaf = self.add(Node { bounds, parent: NONE, children: [key as u32; 2], height: 0 });
        self.leaves.resize(self.leaves.len().max(key + 1), NONE);
        self.leaves[key] = leaf;
        let Some(mut sibling) = self.root else {
            self.root = Some(leaf);
            return true;
        };
        while self.node(sibling).height > 0 {
            // The cost of a tree is the sum of its branches' perimeters.
            let [first, second] = self.node(sibling).children.map(|child| {
                let node = self.node(child);
                let paid = if node.height > 0 { half_perimeter(&node.bounds) } else { Fixed::ZERO };
                let apart = node.bounds.min + node.bounds.max - bounds.min - bounds.max;
                (half_perimeter(&node.bounds.joined(&bounds)) - paid, apart.x.abs() + apart.y.abs(), child)
            });
            sibling = first.min(second).2;
        }
        let branch = self.add(Node { bounds, parent: NONE, children: [sibling, leaf], height: 0 });
        self.replace(sibling, branch);
        self.refit_from(branch);
        true
    }

    pub(super) fn remove(&mut self, key: usize) {
        let Some(leaf) =
            self.leaves.get_mut(key).map(|leaf| std::mem::replace(leaf, NONE)).filter(|it| *it != NONE)
        else {
            return;
        };
        let branch = self.node(leaf).parent;
        self.free.push(leaf);
        if branch == NONE {
            self.root = None;
            return;
        }
        let [first, second] = self.node(branch).children;
        self.replace(branch, if first == leaf { second } else { first });
        self.free.push(branch);
        self.refit_from(self.node(branch).parent);
    }

    /// Finds each leaf that this box overlaps.
    pub(crate) fn overlapping(&self, bounds: &Rect, mut found: impl FnMut(usize)) {
        self.root.inspect(|root| self.visit(*root, &mut |node| node.overlaps(bounds), &mut found));
    }

    /// Finds each leaf that a moving box may touch. `found` gives the share of the way that is still of interest.
    pub(crate) fn along(&self, bounds: &Rect, way: Vec2, mut found: impl FnMut(usize) -> Fixed) {
        let swept =
            |share: Fixed| bounds.joined(&Rect::new(bounds.min + way * share, bounds.max + way * share));
        let (reach, aside) = (std::cell::Cell::new(swept(Fixed::ONE)), way.perp().normalized());
        let mut is_met = |node: &Rect| {
            // Twice the way between their middles, and twice their half sizes together.
            let (apart, size) = (
                node.min + node.max - bounds.min - bounds.max,
                node.max - node.min + bounds.max - bounds.min,
            );
            node.overlaps(&reach.get())
                && aside.dot(apart).abs() <= Vec2::new(aside.x.abs(), aside.y.abs()).dot(size)
        };
        self.root.inspect(|root| self.visit(*root, &mut is_met, &mut |key| reach.set(swept(found(key)))));
    }

    fn visit(&self, node: u32, is_met: &mut impl FnMut(&Rect) -> bool, found: &mut impl FnMut(usize)) {
        match self.node(node) {
            node if !is_met(&node.bounds) => {}
            Node { height: 0, children: [key, _], .. } => found(*key as usize),
            node => node.children.iter().for_each(|child| self.visit(*child, is_met, found)),
        }
    }

    fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }

    fn add(&mut self, node: Node) -> u32 {
        let place = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        });
        self.nodes[place as usize] = node;
        place
    }

    /// Hangs `new` where `old` hung.
    fn replace(&mut self, old: u32, new: u32) {
        let parent = self.node(old).parent;
        self.nodes[new as usize].parent = parent;
        match self.nodes.get_mut(parent as usize) {
            Some(Node { children, .. }) => children[usize::from(children[1] == old)] = new,
            None => self.root = Some(new),
        }
    }

    fn join(&mut self, branch: u32, children: [u32; 2]) {
        children.iter().for_each(|child| self.nodes[*child as usize].parent = branch);
        let [first, second] = children.map(|child| *self.node(child));
        let (bounds, height) = (first.bounds.joined(&second.bounds), first.height.max(second.height) + 1);
        self.nodes[branch as usize] = Node { bounds, children, height, ..*self.node(branch) };
    }

    /// Goes up for as long as anything changes. At each branch a child and a grandchild change places if that makes the boxes smaller and keeps the
    /// tree in balance, or if that is needed to bring it into balance.
    fn refit_from(&mut self, mut branch: u32) {
        const MAX_LEAN: u32 = 4;
        while branch != NONE {
            let [first, second] = self.node(branch).children;
            let height = |node: u32| self.node(node).height;
            let excess = |one: u32, two: u32| one.abs_diff(two).saturating_sub(MAX_LEAN);
            let mut best = (excess(height(first), height(second)), Fixed::ZERO, None);
            for (uncle, parent) in
                [(first, second), (second, first)].into_iter().filter(|(_, parent)| height(*parent) > 0)
            {
                let [one, two] = self.node(parent).children;
                for (lifted, kept) in [(one, two), (two, one)] {
                    let lean = excess(height(uncle), height(kept))
                        + excess(height(uncle).max(height(kept)) + 1, height(lifted));
                    let joined = self.node(uncle).bounds.joined(&self.node(kept).bounds);
                    let growth = half_perimeter(&joined) - half_perimeter(&self.node(parent).bounds);
                    best = best.min((lean, growth, Some([uncle, parent, lifted, kept])));
                }
            }
            let children = best.2.map_or([first, second], |[uncle, parent, lifted, kept]| {
                self.join(parent, [uncle, kept]);
                [lifted, parent]
            });
            let before = *self.node(branch);
            self.join(branch, children);
            if (before.bounds, before.height) == (self.node(branch).bounds, self.node(branch).height) {
                break;
            }
            branch = self.node(branch).parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_shallow_for_boxes_in_a_row_in_one_place_and_inside_one_another() {
        for [step, growth] in [[1, 0], [0, 0], [0, 1]] {
            let mut tree = Tree::default();
            for key in 0..20_000 {
                let corner = Vec2::new((key * step).into(), Fixed::ZERO);
                tree.set(key as usize, Rect::new(corner, corner).grown((key * growth).into()));
            }
            assert!(tree.node(tree.root.unwrap()).height < 40);
        }
    }
}
