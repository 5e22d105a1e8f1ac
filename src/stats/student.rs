//! Student's t distribution, from `libm` alone so that every platform gives the same digits.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

/// Past this many degrees of freedom, the 97.5% quantile is within 0.002 of the normal one.
const NEARLY_NORMAL: u64 = 1_500;

#[derive(Clone, Copy, Debug)]
pub(super) struct Student {
    /// The degrees of freedom, at least one.
    pub freedom: u64,
}

impl Student {
    pub const NORMAL: Self = Self { freedom: u64::MAX };

    /// The chance of a value above `t`, by the finite series for whole degrees of freedom.
    pub fn tail(self, t: f64) -> f64 {
        if self.freedom > NEARLY_NORMAL {
            return libm::erfc(t / SQRT_2) / 2.0;
        }
        let angle = libm::atan(t / (self.freedom as f64).sqrt());
        let ((sine, cosine), is_odd) = (libm::sincos(angle), self.freedom % 2 == 1);
        let (mut sum, mut term) = (0.0, if is_odd { cosine } else { 1.0 });
        for power in (self.freedom % 2..self.freedom - 1).step_by(2) {
            sum += term;
            term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
        }
        let within = if is_odd { FRAC_2_PI * (angle + sine * sum) } else { sine * sum };
        ((1.0 - within) / 2.0).max(0.0)
    }

    /// The value above which `tail` of the distribution lies, for a `tail` of at most one half.
    pub fn quantile(self, tail: f64) -> f64 {
        super::numeric::boundary(0.0, 1.0 / tail, |t| self.tail(t) > tail)
    }
}
