//! One server on several endpoints.

use tickwire_link::Sim;
use tickwire_transport::{Config, Endpoint, Event, PeerId, Reason};
use tickwire_wire::{Lookup, Node, Path, Time, Transmit};

use crate::harness::{ORDERED, client, config, ms, pinned, server};

/// A client, or a trunk and its branches.
struct Tree(Vec<Endpoint>);

impl Node for Tree {
    fn handle_datagram(&mut self, arrival: Time, path: Path, datagram: &mut [u8]) {
        self.0[0].handle_datagram(arrival, path, datagram);
    }

    fn poll_transmit(&mut self, now: Time, buffer: &mut [u8; Transmit::MAX_LEN]) -> Option<Transmit> {
        self.0.iter_mut().find_map(|endpoint| endpoint.poll_transmit(now, buffer))
    }

    fn poll_deadline(&self) -> Time {
        self.0.iter().map(Node::poll_deadline).min().unwrap()
    }

    fn poll_lookup(&mut self) -> Option<Lookup> {
        self.0[0].poll_lookup()
    }

    fn handle_lookup(&mut self, lookup: &Lookup, paths: Result<&[Path], &str>) {
        self.0[0].handle_lookup(lookup, paths);
    }
}

#[test]
fn a_peer_that_is_handed_about_through_loss_and_cuts_has_each_message_echoed_once_and_frees_its_slot() {
    for (seed, is_stream) in (0..8).zip([false, true].into_iter().cycle()) {
        let (mut sim, mut rng) = (Sim::new(seed), fastrand::Rng::with_seed(seed));
        let mut trunk = server(config(|it| it.max_peers = 1));
        let branches = [trunk.branch(), trunk.branch()];
        let [far, near] = [[trunk].into_iter().chain(branches).collect(), vec![client(Config::default(), 2)]]
            .map(|all| sim.add(Tree(all)));
        let name = format!("{}{}", if is_stream { "tcp://" } else { "" }, far.name());
        let mut to_server = sim[near].0[0].connect(&name, pinned()).unwrap();
        let (mut home, mut sent, mut echoed, mut endings) =
            (None::<(usize, PeerId)>, 0_u32, 0_u32, Vec::new());
        for step in 0..12_000 {
            // The second cut is so long that the session must be resumed.
            if let Some((_, link)) =
                [(0, "4g"), (1000, "loss=100%"), (1500, "4g"), (3000, "loss=100%"), (7000, "4g")]
                    .iter()
                    .find(|it| it.0 == step)
            {
                [Sim::link, Sim::link_stream][usize::from(is_stream)](
                    &mut sim,
                    near,
                    far,
                    &link.parse().unwrap(),
                );
                (step == 1500).then(|| sim.change_address(near));
            }
            let end = sim.now() + ms(5);
            while sim.step(end) {}
            let tree = &mut sim[far].0;
            for (number, endpoint) in tree.iter_mut().enumerate() {
                if let Some((_, peer)) =
                    home.take_if(|(at, _)| *at == number && rng.u8(..20) == 0 && step < 10_000)
                {
                    home = (!endpoint.hand_over(peer, rng.u16(..3))).then_some((number, peer));
                }
                while let Some(event) = endpoint.poll_event() {
                    match event {
                        Event::Connected { peer, .. } | Event::Arrived { peer, .. } => {
                            home = Some((number, peer))
                        }
                        Event::Message { peer, data, .. } => _ = endpoint.send(peer, ORDERED, &data).unwrap(),
                        Event::Closed { reason, .. } => endings.push(reason),
                        _ => {}
                    }
                }
            }
            for number in 0..3 {
                while let Some((to, crossing)) = tree[number].poll_crossing() {
                    tree[usize::from(to)].handle_crossing(crossing);
                }
            }
            let client = &mut sim[near].0[0];
            while let Some(event) = client.poll_event() {
                if let Event::Message { data, .. } = event {
                    assert_eq!(data[..], echoed.to_le_bytes());
                    echoed += 1;
                }
            }
            match step {
                ..9000 if step % 4 == 0 => {
                    sent += u32::from(client.send(to_server, ORDERED, &sent.to_le_bytes()).is_ok())
                }
                10_500 => client.close(to_server, Reason::Finished),
                11_200 => to_server = client.connect(&name, pinned()).unwrap(),
                _ => {}
            }
        }
        assert!(sent > 2000 && echoed == sent, "seed {seed}: {echoed} of {sent}");
        assert_eq!((endings, sim[near].0[0].stats(to_server).is_some()), (vec![Reason::Finished], true));
    }
}
