//! What agents report having spent. Whatever they do not report stays unknown, never zero.

use serde::{Deserialize, Serialize};

/// Millionths of a US dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost(pub u64);

impl Cost {
    pub fn from_usd(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<Cost>,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        // The figures come from agents, and must fit a Postgres bigint whatever those claim.
        let sum = |a: Option<u64>, b: Option<u64>| {
            a.or(b).map(|_| a.unwrap_or(0).saturating_add(b.unwrap_or(0)).min(i64::MAX as u64))
        };
        self.input_tokens = sum(self.input_tokens, more.input_tokens);
        self.output_tokens = sum(self.output_tokens, more.output_tokens);
        self.cost = sum(self.cost.map(|cost| cost.0), more.cost.map(|cost| cost.0)).map(Cost);
    }
}
