use tickwire_wire::Tick;
use tickwire_world::TextError;
use tickwire_world::ai::*;

use super::*;

type Small = Tree<char, 3, 32>;

fn parse(text: &str) -> Result<Small, TextError> {
    Tree::parse(text, ["a", "b", "c"], &[("yes", 'y'), ("no", 'n'), ("go", 'g'), ("mark", 'm')])
}

/// `go` runs until `c` is set, and `mark` adds its amount to `b`.
fn act(call: Call<char>) -> Status {
    match call.action {
        'g' if call.board[2] == 0 => return Status::Running,
        'm' => call.board[1] += call.amount,
        _ => {}
    }
    (call.action != 'n').into()
}

/// Lines are parted by `|`. It tells the calls of each tick, until the tree ends: `y1` begins, `y1~` goes on and `y1!` is aborted.
fn story(tree: &str, side: Side, changes: &[(u64, usize, i32)]) -> String {
    let (tree, mut mind, mut told) =
        (parse(&format!("tree 1\n{}", tree.replace('|', "\n"))).unwrap(), Mind::default(), String::new());
    for tick in 0..9 {
        changes.iter().filter(|it| it.0 == tick).for_each(|(_, key, value)| mind.board[*key] = *value);
        let ran = tree.run(&mut mind, Tick(tick), side, |call| {
            told += &format!("{}{}{} ", call.action, call.amount, ["", "~", "!"][call.phase as usize]);
            act(call)
        });
        if ran.status != Status::Running {
            assert_eq!(mind, Mind::new(mind.board));
            return format!("{told}{:?}", ran.status);
        }
        told += "/ ";
    }
    told
}

#[test]
fn each_node_does_as_it_says() {
    for (tree, changes, expected) in [
        ("sequence| yes 1| wait 2| no 2| yes 3", &[][..], "y1 / / n2 Failure"),
        ("selector| no 1| check a| yes 2| yes 3", &[], "n1 y2 Success"),
        ("parallel| go 1| yes 2| wait 3", &[(2, 2, 1)], "g1 y2 / g1~ / g1~ / Success"),
        ("parallel| go 1| no 2| go 3", &[], "g1 n2 g1! Failure"),
        ("race| go 1| wait 1| go 2", &[], "g1 g2 / g1~ g1! g2! Success"),
        ("sequence| invert|  no 1| succeed|  no 2| invert|  yes 3", &[], "n1 n2 y3 Failure"),
        ("repeat 3| add a 2| yes a", &[], "y2 / y4 / y6 Success"),
        ("repeat 3| yes 1| check a == 0", &[(1, 0, 1)], "y1 / y1 Failure"),
        ("timeout 4| forever|  wait 1|  no 1", &[], "/ n1 / / n1 / Failure"),
        ("timeout a| go 1", &[(0, 0, 2), (1, 0, 9)], "g1 / g1~ / g1! Failure"),
        ("forever| cooldown a 4|  yes 1", &[], "y1 / / / / y1 / / / / y1 / "),
        ("sequence| until a has 6| set b a| yes b", &[(1, 0, 1), (2, 0, 5)], "/ / y5 Success"),
        ("if a <= 0| go 1", &[(1, 0, 1), (2, 2, 1)], "g1 / g1~ / g1~ Success"),
        ("while a < 1| go 1", &[(2, 0, 1)], "g1 / g1~ / g1! Failure"),
        (
            "selector| when a >= 1|  go 1| when b > a|  go 2| go 3",
            &[(1, 1, 5), (2, 0, 1), (3, 0, 0), (4, 2, 1)],
            "g3 / g3! g2 / g2! g1 / g1! g2 / g2~ Success",
        ),
        ("selector| when a != 0|  no 1| go 2", &[(1, 0, 1), (3, 2, 1)], "g2 / g2! n1 g2 / g2~ / g2~ Success"),
        (
            "selector| when a|  yes 1|  set a 0|  no 2| wait 99",
            &[(1, 0, 1), (2, 0, 1), (4, 0, 1)],
            "/ y1 n2 / y1 n2 / / y1 n2 / / / / / ",
        ),
    ] {
        assert_eq!(story(tree, Side::Both, changes), expected, "{tree}");
    }
}

#[test]
fn a_group_acts_on_its_own_side_and_only_the_servers_writes_are_kept() {
    let tree = "sequence| client|  mark 1|  no 2| server|  go 3|  wait 1|  mark 4|  add b 10| both|  yes b";
    assert_eq!(story(tree, Side::Client, &[]), "m1 n2 / y0 Success");
    assert_eq!(story(tree, Side::Server, &[]), "g3 / m4 y14 Success");
    assert_eq!(story(tree, Side::Both, &[]), "m1 n2 g3 / m4 y14 Success");
}

fn grow(random: &mut Random, depth: u32) -> Node<char> {
    let (key, ticks) = (random.below(3) as usize, Amount::Number(random.range(0..=9)));
    let test =
        Test::new(key, *random.pick(&[Comparison::Equal, Comparison::Greater]).unwrap(), random.range(0..=1));
    if depth == 0 || random.chance(1, 5) {
        let leaves = [
            Kind::Wait(ticks),
            Kind::Wait(9.into()),
            Kind::Until(test),
            Kind::Check(test),
            Kind::Set(key, random.range(0..=2).into()),
            Kind::Act('y', ticks),
            Kind::Act('n', ticks),
            Kind::Act('g', random.range(0..=9999).into()),
        ];
        return random.pick(&leaves).unwrap().leaf();
    }
    use Kind::*;
    let kinds = [
        Sequence,
        Selector,
        Selector,
        Parallel,
        Race,
        Invert,
        Succeed,
        Repeat(2),
        Forever,
        Timeout(ticks),
        Cooldown(1, ticks),
        If(test),
        While(test),
        When(test),
        When(test),
    ];
    random
        .pick(&kinds)
        .unwrap()
        .over(Vec::from_iter((0..random.range(1..=3)).map(|_| grow(random, depth - 1))))
}

#[test]
fn in_any_tree_an_agent_that_is_left_alone_while_it_waits_does_all_that_one_does_which_runs_in_every_tick() {
    let (random, mut visits) = (&mut Random::new(1), 0);
    for _ in 0..2000 {
        let tree = Tree::<char, 3, 90>::new(&grow(random, 4)).unwrap();
        let (mut mind, mut crowd, mut running) = (Mind::default(), Crowd::default(), Vec::new());
        crowd.put(70, Some(mind)).unwrap();
        for tick in (0..100).map(Tick) {
            if random.chance(1, 6) {
                let (key, value) = (random.below(3) as usize, random.range(0..=2));
                assert_eq!(crowd.set(70, key, value), Some(std::mem::replace(&mut mind.board[key], value)));
            }
            let (mut calls, mut same) = (Vec::new(), Vec::new());
            let ran = tree.run(&mut mind, tick, Side::Both, |call| {
                calls.push((call.amount, call.phase));
                // Each action that goes on or is aborted has begun, and none is forgotten.
                if call.phase != Phase::Start {
                    running.swap_remove(running.iter().position(|it| *it == call.amount).unwrap());
                }
                running.extend(
                    Some(call.amount)
                        .filter(|_| call.action == 'g' && call.board[2] == 0 && call.phase != Phase::Abort),
                );
                act(call)
            });
            assert!(ran.status == Status::Running || running.is_empty() && mind == Mind::new(mind.board));
            visits += crowd.run(&tree, tick, Side::Both, |_, call| {
                same.push((call.amount, call.phase));
                act(call)
            });
            assert_eq!((crowd.get(70), same), (Some(&mind), calls));
            if random.chance(1, 50) {
                crowd = restored(&crowd);
            }
        }
        for bytes in damaged(&mind.to_bytes().unwrap()[..30], 5) {
            let mut mind = Mind::from_bytes(&[bytes, vec![0; 343]].concat()).unwrap();
            (0..3).for_each(|tick| _ = tree.run(&mut mind, Tick(tick), Side::Both, act));
        }
    }
    assert!(200_000 - visits > 20_000, "it was hardly ever left alone");
}

#[test]
fn a_waiting_agent_is_not_visited() {
    let (tree, mut crowd) = (parse("tree 1\nrace\n until a\n wait b").unwrap(), Crowd::default());
    (0..1000).for_each(|agent| {
        crowd.put(agent, Some(Mind::new([0, if agent < 10 { 3 } else { 1 << 30 }, 0]))).unwrap()
    });
    let visits = [0, 1, 2, 3].map(|tick| {
        crowd.set(500, [2, 1, 0, 0][tick], 7);
        crowd.run(&tree, Tick(tick as u64), Side::Both, |_, call| act(call))
    });
    assert_eq!((visits, crowd.set(1000, 0, 1), crowd.set(0, 3, 1)), ([1000, 0, 1, 11], None, None));
}

#[test]
fn a_mistake_in_a_tree_is_an_error_with_its_line() {
    let clean = "tree 1\nsequence\n  yes 1\n  if a > b\n    wait 2\n";
    let typed =
        "\u{feff}# Ours\r\nTree  1\r\n\r\nSEQUENCE\r\n\tYes 1 # first\r\n\tif A > b  \r\n\t\twait\t2\r\n\r\n";
    assert_eq!(format!("{:?}", parse(typed)), format!("{:?}", parse(clean)));
    for (from, to, words) in [
        ("yes", "bark", "line 3: there is no node \"bark\"; the actions are yes, no, go, mark"),
        ("> b", "> d", "line 4: there is no key \"d\"; the keys are a, b, c"),
        ("> b", "=> b", "line 4: expected ==, !="),
        ("wait 2", "wait 2.5", "line 5: expected a whole number or a key, and found \"2.5\""),
        ("wait 2", "wait 2 s", "line 5: \"s\" is one word too many"),
        ("    wait", "  wait", "line 4: this node takes 1 to 255 children"),
        ("  if", "   if", "line 3: this node takes no children"),
        ("  if", " if", "line 4: its indent is that of no node above it"),
        ("  if", "\tif", "line 4: its indent"),
        ("  if", "if", "line 4: a tree has one root"),
        ("wait 2", "client\n     add a 1", "line 6: a client's node cannot change the blackboard"),
        ("wait 2", "client\n     server\n      yes", "line 6: a group cannot be inside"),
        ("tree 1", "tree 2", "line 1: a tree begins with"),
    ] {
        let error = parse(&clean.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(words), "{error}");
    }
    let deep = String::from_iter((0..2000).map(|depth| format!("{}invert\n", " ".repeat(depth))));
    assert_eq!(
        parse(&format!("tree 1\n{deep}")).unwrap_err().to_string(),
        "line 66: a tree goes 64 deep at most"
    );
    let error = Tree::<char, 0, 1>::new(&Kind::Forever.over([Kind::Wait(1.into()).leaf()])).unwrap_err();
    assert_eq!(error.cause, "the tree needs 2 slots, and its minds have 1");
    assert_eq!(Small::new(&Kind::Invert.over([Kind::Wait(Amount::Key(3)).leaf()])).unwrap_err().node, 1);
    assert!(
        damaged(typed.as_bytes(), 3000)
            .filter(|bytes| parse(&String::from_utf8_lossy(bytes)).is_ok())
            .count()
            > 50
    );
}
