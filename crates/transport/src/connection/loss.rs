use tickwire_wire::Time;

/// The loss is a mean over about this many packets: enough to tell 0.1% from 1%.
const MEMORY: f32 = 600.0;
/// The same for what follows a loss.
const BURST_MEMORY: f32 = 64.0;
/// A new path is taken to be a middling one, with the weight of this many packets.
const PRIOR_LOSS: f32 = 0.02;
const PRIOR_WEIGHT: f32 = 50.0;

/// One step of a moving average. It stops at zero, since arithmetic on subnormal floats is very slow.
pub(super) fn toward(mean: f32, sample: f32, memory: f32) -> f32 {
    let next = mean + (sample - mean) / memory;
    if next < 1e-9 { 0.0 } else { next }
}

/// A mean that is exact at first, and then forgets.
#[derive(Debug, Default)]
struct Mean {
    value: f32,
    count: f32,
}

impl Mean {
    fn add(&mut self, sample: f32, memory: f32) {
        self.count = (self.count + 1.0).min(memory);
        self.value = toward(self.value, sample, self.count);
    }
}

/// How much a path loses before any repair, and in how long a burst.
#[derive(Debug, Default)]
pub(crate) struct LossModel {
    lost: Mean,
    lost_after_loss: Mean,
    gap_after_loss_us: Mean,
    /// When the last packet was sent, if it was lost.
    last_loss: Option<Time>,
    pub(crate) burst_us: u64,
}

impl LossModel {
    /// Takes each packet's final outcome, in order.
    pub(crate) fn observe(&mut self, sent_at: Time, lost: bool) {
        let sample = f32::from(u8::from(lost));
        self.lost.add(sample, MEMORY);
        if let Some(last) = std::mem::replace(&mut self.last_loss, lost.then_some(sent_at)) {
            self.lost_after_loss.add(sample, BURST_MEMORY);
            self.gap_after_loss_us.add(sent_at.micros_since(last).min(100_000) as f32, BURST_MEMORY);
            // In outages of mean length t, a loss makes another g later likelier by exp(-g / t). The
            // share counts only where it stands well clear of chance.
            let excess = (self.lost_after_loss.value - self.lost.value) / (1.0 - self.lost.value).max(0.01);
            let clear = excess * self.lost_after_loss.count.sqrt() > 1.6;
            self.burst_us =
                if clear { (-self.gap_after_loss_us.value / excess.min(0.95).ln()) as u64 } else { 0 };
        }
    }

    pub(crate) fn measured(&self) -> f32 {
        self.lost.value
    }

    /// The loss to plan for.
    pub(crate) fn expected(&self) -> f32 {
        let prior = PRIOR_WEIGHT * (1.0 - self.lost.count / MEMORY);
        (self.lost.value * self.lost.count + PRIOR_LOSS * prior) / (self.lost.count + prior)
    }
}

#[cfg(test)]
mod tests {
    use tickwire_link::{LinkSpec, Pipe};

    use super::*;

    #[test]
    fn loss_and_burst_length_are_found() {
        for (link, burst_ms) in
            [("loss=5%", 0..2), ("loss=5%,burst=8ms", 6..11), ("loss=5%,burst=50ms", 38..65)]
        {
            let (mut pipe, mut model) =
                (Pipe::new(link.parse::<LinkSpec>().unwrap().up, 1), LossModel::default());
            let (mut loss, mut burst_us) = (0.0, 0);
            for now in (0..100_000).map(|packet| Time::from_micros(packet * 8_000)) {
                pipe.send(now, (), &[]);
                model.observe(now, pipe.poll(now).is_none());
                (loss, burst_us) = (loss + model.expected() / 100_000.0, burst_us + model.burst_us);
            }
            assert!(
                (0.042..0.058).contains(&loss) && burst_ms.contains(&(burst_us / 100_000_000)),
                "{link}: {loss} {burst_us}"
            );
        }
    }
}
