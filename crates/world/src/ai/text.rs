//! A tree as text: a node on each line, and its children indented beneath it.

use std::iter::Peekable;

use super::tree::MAX_DEPTH;
use super::{Amount, Comparison, Kind, Node, Side, Test, Tree};
use crate::TextError;
use crate::text::{lines, mistake, number};

const NODES: &str = "sequence, selector, parallel, race, invert, succeed, repeat, forever, timeout, cooldown, if, while, when, server, client, \
    both, wait, until, check, set, add";

impl<A: Copy, const KEYS: usize, const SLOTS: usize> Tree<A, KEYS, SLOTS> {
    /// Reads a tree, given the name of each key in order and the names of the game's actions. Letter case does not matter.
    pub fn parse(text: &str, keys: [&str; KEYS], actions: &[(&str, A)]) -> Result<Self, TextError> {
        let (mut rows, names) = (lines(text, &['#']).peekable(), Names { keys: &keys, actions });
        let (line, first) = rows.next().unwrap_or((1, ""));
        if !first.to_lowercase().split_whitespace().eq(["tree", "1"]) {
            return Err(mistake(
                line,
                "a tree begins with the line `tree 1`, and this release reads no later format",
            ));
        }
        let root = rows.next().ok_or_else(|| mistake(line, "the tree has no nodes"))?;
        let root = names.node(root, &mut rows, 0)?;
        if let Some((line, _)) = rows.next() {
            return Err(mistake(line, "a tree has one root, and this node is not indented beneath it"));
        }
        Self::new(&root).map_err(|error| {
            mistake(lines(text, &['#']).nth(error.node + 1).map_or(line, |row| row.0), error.cause)
        })
    }
}

struct Names<'a, A> {
    keys: &'a [&'a str],
    actions: &'a [(&'a str, A)],
}

fn indent(row: &str) -> &str {
    &row[..row.len() - row.trim_start().len()]
}

impl<A: Copy> Names<'_, A> {
    fn node<'a>(
        &self,
        (line, row): (usize, &str),
        rows: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
        depth: usize,
    ) -> Result<Node<A>, TextError> {
        let (mut node, mut inner) = (self.kind(line, row)?.leaf(), None);
        while let Some(child) =
            rows.next_if(|(_, next)| indent(next) != indent(row) && !indent(row).starts_with(indent(next)))
        {
            if *inner.get_or_insert(indent(child.1)) != indent(child.1) || !child.1.starts_with(indent(row)) {
                return Err(mistake(
                    child.0,
                    "its indent is that of no node above it; are tabs and spaces mixed?",
                ));
            } else if depth + 1 == MAX_DEPTH {
                return Err(mistake(child.0, format!("a tree goes {MAX_DEPTH} deep at most")));
            }
            node.children.push(self.node(child, rows, depth + 1)?);
        }
        Ok(node)
    }

    fn kind(&self, line: usize, row: &str) -> Result<Kind<A>, TextError> {
        let row = row.to_lowercase();
        let mut words = row.split_whitespace();
        let key = |word: Option<&str>| {
            let word = word.ok_or_else(|| mistake(line, "a key is missing"))?;
            let unknown =
                || mistake(line, format!("there is no key {word:?}; the keys are {}", self.keys.join(", ")));
            self.keys.iter().position(|key| key.to_lowercase() == word).ok_or_else(unknown)
        };
        let amount = |word: Option<&str>| match word {
            Some(name) if name.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                key(word).map(Amount::Key)
            }
            _ => number(line, word, "a whole number or a key").map(Amount::Number),
        };
        let test = |words: &mut std::str::SplitWhitespace<'_>| {
            let key = key(words.next())?;
            let Some(sign) = words.next() else { return Ok(Test::new(key, Comparison::Unequal, 0)) };
            let comparison = match sign {
                "==" | "=" => Comparison::Equal,
                "!=" => Comparison::Unequal,
                "<" => Comparison::Less,
                "<=" => Comparison::AtMost,
                ">" => Comparison::Greater,
                ">=" => Comparison::AtLeast,
                "has" => Comparison::Has,
                _ => {
                    return Err(mistake(
                        line,
                        format!("expected ==, !=, <, <=, >, >= or has, and found {sign:?}"),
                    ));
                }
            };
            Ok(Test::new(key, comparison, amount(words.next())?))
        };
        let kind = match words.next().unwrap_or_default() {
            "sequence" => Kind::Sequence,
            "selector" => Kind::Selector,
            "parallel" => Kind::Parallel,
            "race" => Kind::Race,
            "invert" => Kind::Invert,
            "succeed" => Kind::Succeed,
            "repeat" => Kind::Repeat(number(line, words.next(), "a number of rounds up to 65535")?),
            "forever" => Kind::Forever,
            "timeout" => Kind::Timeout(amount(words.next())?),
            "cooldown" => Kind::Cooldown(key(words.next())?, amount(words.next())?),
            "if" => Kind::If(test(&mut words)?),
            "while" => Kind::While(test(&mut words)?),
            "when" => Kind::When(test(&mut words)?),
            "server" => Kind::Group(Side::Server),
            "client" => Kind::Group(Side::Client),
            "both" => Kind::Group(Side::Both),
            "wait" => Kind::Wait(amount(words.next())?),
            "until" => Kind::Until(test(&mut words)?),
            "check" => Kind::Check(test(&mut words)?),
            "set" => Kind::Set(key(words.next())?, amount(words.next())?),
            "add" => Kind::Add(key(words.next())?, amount(words.next())?),
            word => {
                let Some((_, action)) = self.actions.iter().find(|(name, _)| name.to_lowercase() == word)
                else {
                    let actions = Vec::from_iter(self.actions.iter().map(|(name, _)| *name)).join(", ");
                    return Err(mistake(
                        line,
                        format!(
                            "there is no node {word:?}; the actions are {actions}; the others are {NODES}"
                        ),
                    ));
                };
                Kind::Act(*action, amount(words.next().or(Some("0")))?)
            }
        };
        words.next().map_or(Ok(kind), |word| Err(mistake(line, format!("{word:?} is one word too many"))))
    }
}
