//! Elo's ratings, between teams.

use std::collections::BTreeMap;

use serde::Deserialize;
use tickwire_client::Failure;

use crate::Tx;

pub(super) const FIRST: u32 = 1500;
const HIGHEST: i64 = 4000;
/// The most that one match moves a rating: twice as much within a player's first games.
const STEP: f64 = 20.0;
const FIRST_GAMES: u32 = 20;

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Rating {
    pub(super) rating: u32,
    pub(super) games: u32,
    pub(super) wins: u32,
}

impl Rating {
    pub(super) fn of(tx: &mut Tx<'_>, mode: &str, player: &str) -> Result<Self, Failure> {
        let stored = tx
            .first("SELECT rating, games, wins FROM ratings WHERE player = ? AND mode = ?", (player, mode))?;
        Ok(stored.unwrap_or(Self { rating: FIRST, games: 0, wins: 0 }))
    }
}

/// How many players have each rating. A rank is then a sum of up to 4,000 rows, however many they are.
fn count(tx: &mut Tx<'_>, mode: &str, rating: u32, more: i64) -> Result<(), Failure> {
    if tx.execute(
        "UPDATE rating_counts SET players = players + ? WHERE mode = ? AND rating = ?",
        (more, mode, rating),
    )? == 0
    {
        tx.execute(
            "INSERT INTO rating_counts (players, mode, rating) VALUES (?, ?, ?)",
            (more, mode, rating),
        )?;
    }
    Ok(())
}

/// Returns each player's gain. A result counts if its first word is the winning team's number, or `draw`.
pub(super) fn rate(
    tx: &mut Tx<'_>,
    mode: &str,
    players: &BTreeMap<String, u8>,
    result: &str,
) -> Result<BTreeMap<String, i64>, Failure> {
    let mut teams = BTreeMap::<u8, Vec<(&String, Rating)>>::new();
    for (player, team) in players {
        teams.entry(*team).or_default().push((player, Rating::of(tx, mode, player)?));
    }
    let word = result.split_whitespace().next().unwrap_or("");
    let winner = word.parse().ok().filter(|team| teams.contains_key(team));
    let mut gains = BTreeMap::new();
    if teams.len() < 2 || winner.is_none() && !word.eq_ignore_ascii_case("draw") {
        return Ok(gains);
    }
    let mean = |team: &[(_, Rating)]| {
        team.iter().map(|(_, it)| f64::from(it.rating)).sum::<f64>() / team.len() as f64
    };
    for (team, members) in &teams {
        // Each team has played each other one, and two that have both lost have drawn.
        let surprise = |(other, rivals): (&u8, &Vec<_>)| {
            let score = if winner == Some(*team) {
                1.0
            } else if winner == Some(*other) {
                0.0
            } else {
                0.5
            };
            score - 1.0 / (1.0 + 10_f64.powf((mean(rivals) - mean(members)) / 400.0))
        };
        let surprise = teams.iter().filter(|(other, _)| *other != team).map(surprise).sum::<f64>()
            / (teams.len() - 1) as f64;
        for (player, Rating { rating, games, wins }) in members {
            let step = if *games < FIRST_GAMES { 2.0 * STEP } else { STEP };
            let new = (i64::from(*rating) + (step * surprise).round() as i64).clamp(0, HIGHEST);
            let row =
                (player, mode, new, games + 1, wins + u32::from(winner == Some(*team)), tx.next_number());
            tx.execute(
                "REPLACE INTO ratings (player, mode, rating, games, wins, changed) VALUES (?, ?, ?, ?, ?, ?)",
                row,
            )?;
            (*games > 0).then(|| count(tx, mode, *rating, -1)).transpose()?;
            count(tx, mode, new as u32, 1)?;
            gains.insert((*player).clone(), new - i64::from(*rating));
        }
    }
    Ok(gains)
}

pub(super) fn erase(tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
    for (mode, rating) in
        tx.query::<(String, u32)>("SELECT mode, rating FROM ratings WHERE player = ?", player)?
    {
        count(tx, &mode, rating, -1)?;
        let player = player.to_owned();
        tx.after_commit(move |hub| hub.spawn(super::board::strike(hub.clone(), mode, player)));
    }
    Ok(())
}
