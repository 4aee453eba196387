//! The election's decisions. Pure: the caller passes the time.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::Instant;

pub const LEASE_DURATION: Duration = Duration::from_secs(15);
/// Shorter than the Lease, so that a leader that cannot renew stops before another starts.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Standby,
    Leader { until: Instant },
}

impl Role {
    pub fn is_leader(self) -> bool {
        self != Self::Standby
    }

    pub fn at(self, now: Instant) -> Self {
        match self {
            Self::Leader { until } if until <= now => Self::Standby,
            role => role,
        }
    }

    /// When to give up on an attempt to acquire or renew the Lease.
    pub fn attempt_deadline(self, started: Instant) -> Instant {
        match self {
            Self::Leader { until } => until,
            Self::Standby => started + RENEW_DEADLINE,
        }
    }

    /// The new role, and when to try next. A renewal counts from `started`, since the other replicas may
    /// have seen it that early.
    pub fn after_attempt(self, acquired: bool, started: Instant, now: Instant) -> (Self, Instant) {
        let (role, delay) = match acquired {
            true => (Self::Leader { until: started + RENEW_DEADLINE }, RENEW_INTERVAL),
            false => (self, RETRY_INTERVAL),
        };
        match role {
            Self::Leader { until } => (role, until.min(now + delay)),
            Self::Standby => (role, now + delay),
        }
    }
}

/// When this replica last saw the Lease change. Its `renewTime` is from another clock, and is not trusted.
pub struct LeaseObserver {
    resource_version: Option<String>,
    changed_at: Instant,
}

impl LeaseObserver {
    pub fn new(now: Instant) -> Self {
        Self { resource_version: None, changed_at: now }
    }

    pub fn may_acquire(&mut self, lease: &Lease, identity: &str, now: Instant) -> bool {
        if self.resource_version != lease.resource_version() {
            (self.resource_version, self.changed_at) = (lease.resource_version(), now);
        }
        holder(lease).is_none_or(|holder| holder == identity) || now - self.changed_at >= LEASE_DURATION
    }
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn lease(version: u32, holder: Option<&str>) -> Lease {
        let spec = json!({"holderIdentity": holder, "renewTime": "2000-01-01T00:00:00.000000Z"});
        from_value(json!({"metadata": {"resourceVersion": version.to_string()}, "spec": spec})).unwrap()
    }

    #[test]
    fn a_lease_is_taken_only_if_free_ours_or_seen_unchanged_for_its_duration() {
        // Each reading is a second, the Lease's version and its holder, and whether "me" may take it.
        let other = Some("other");
        for (case, readings) in [
            ("released", vec![(0, 1, other, false), (1, 2, None, true)]),
            ("empty holder", vec![(0, 1, Some(""), true)]),
            ("ours", vec![(0, 1, Some("me"), true)]),
            ("expired", vec![(0, 1, other, false), (14, 1, other, false), (15, 1, other, true)]),
            ("renewed", vec![(0, 1, other, false), (14, 2, other, false), (28, 2, other, false)]),
            ("first read late", vec![(100, 1, other, false), (115, 1, other, true)]),
            ("taken from us", vec![(0, 1, Some("me"), true), (20, 2, other, false)]),
        ] {
            let start = Instant::now();
            let mut observer = LeaseObserver::new(start);
            for (second, version, holder, expected) in readings {
                let now = start + Duration::from_secs(second);
                assert_eq!(
                    observer.may_acquire(&lease(version, holder), "me", now),
                    expected,
                    "{case} {second}"
                );
            }
        }
    }

    #[test]
    fn only_a_successful_attempt_extends_leadership() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let leader = |until| Role::Leader { until: at(until) };
        for (role, acquired, started, ended, expected, next_attempt) in [
            (Role::Standby, false, 0, 100, Role::Standby, 600),
            (Role::Standby, true, 0, 100, leader(10_000), 3100),
            (Role::Standby, true, 0, 9000, leader(10_000), 10_000),
            (leader(10_000), true, 3000, 3100, leader(13_000), 6100),
            (leader(10_000), false, 3000, 3100, leader(10_000), 3600),
            (leader(10_000), false, 9000, 9900, leader(10_000), 10_000),
        ] {
            let after = role.after_attempt(acquired, at(started), at(ended));
            assert_eq!(after, (expected, at(next_attempt)), "{acquired} {started} {ended}");
        }
    }

    #[test]
    fn a_leader_that_cannot_renew_stops_before_another_may_start() {
        let start = Instant::now();
        let (role, _) = Role::Standby.after_attempt(true, start, start);
        assert_eq!(role.attempt_deadline(start + RENEW_INTERVAL), start + RENEW_DEADLINE);
        let mut standby = LeaseObserver::new(start);
        for (second, expected) in
            [(0, [true, false]), (9, [true, false]), (10, [false, false]), (15, [false, true])]
        {
            let now = start + Duration::from_secs(second);
            let leaders = [role.at(now).is_leader(), standby.may_acquire(&lease(1, Some("a")), "b", now)];
            assert_eq!(leaders, expected, "{second}");
        }
    }
}
