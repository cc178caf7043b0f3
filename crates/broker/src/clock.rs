//! The two kinds of time in a broker.
//!
//! Clients keep their own time and compare it with ours, so timestamps, long polls, leases and
//! retention go by the wall clock. Deadlines (delays, retries, invisibility, transaction checks)
//! go by the broker's clock, which is the wall clock plus all that was ever skipped.

use minimq_model::Millis;

pub(crate) struct Clock {
    pub skipped: Millis,
    /// How many times faster than real the delays pass.
    pub scale: u32,
}

impl Clock {
    pub fn read(&self, wall: Millis) -> Millis {
        wall.saturating_add(self.skipped)
    }

    /// When the wall clock will show that the broker's clock has reached `deadline`.
    pub fn to_wall(&self, deadline: Millis) -> Millis {
        deadline.saturating_sub(self.skipped)
    }

    /// The deadline for a wait that gives a client time to answer, which is never scaled.
    pub fn after(&self, wall: Millis, span: Millis) -> Millis {
        self.read(wall).saturating_add(span)
    }

    /// The deadline for a wait in which nobody has anything to do.
    pub fn after_scaled(&self, wall: Millis, span: Millis) -> Millis {
        self.after(wall, span / Millis::from(self.scale.max(1)))
    }
}
