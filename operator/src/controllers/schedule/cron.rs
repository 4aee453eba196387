//! A cron expression in a time zone. Kubernetes' types and the cron library use different versions of jiff.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use k8s_openapi::jiff::Timestamp;
use querycluster_config::Problem;

const EXPECTED: &str = "expected five fields (minute, hour, day of month, month, day of week) such as \
                        \"30 2 * * *\", or @hourly, @daily, @weekly, @monthly or @yearly";

pub struct Cron {
    expression: croner::Cron,
    zone: TimeZone,
}

impl Cron {
    pub fn parse(expression: &str, zone: Option<&str>) -> Result<Self, Problem> {
        let name = zone.unwrap_or("UTC");
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            Problem::new(
                "timeZone",
                format!("{name:?} is not a time zone; expected a name such as Europe/Paris"),
            )
        })?;
        let invalid = |why: String| Problem::new("schedule", format!("{expression:?} {why}"));
        if expression.contains("TZ=") {
            return Err(invalid("names a time zone; put that in timeZone".to_owned()));
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            // A CronJob takes `5/15` for `5-59/15`.
            .sloppy_ranges(true)
            // `30 2,14 * * *` runs twice on the day of a clock change too.
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let parsed = parser.parse(&as_a_cron_job_reads_it(expression)).map_err(|error| {
            match expression.split_whitespace().count() {
                5 => invalid(format!("is not a cron expression: {error}")),
                _ => invalid(format!("is not a cron expression: {EXPECTED}")),
            }
        })?;
        let cron = Self { expression: parsed, zone };
        match cron.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(cron),
            None => Err(invalid("is never due: no date matches it".to_owned())),
        }
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        to_timestamp(&self.expression.find_next_occurrence(&self.in_zone(time)?, false).ok()?)
    }

    /// The last due time up to and including `time`.
    pub fn latest_at(&self, time: Timestamp) -> Option<Timestamp> {
        to_timestamp(&self.expression.find_previous_occurrence(&self.in_zone(time)?, true).ok()?)
    }

    /// RFC 3339, as the clock in the schedule's zone shows it.
    pub fn format(&self, time: Timestamp) -> String {
        let local = self.in_zone(time).map(|time| time.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string());
        local.unwrap_or_else(|| time.to_string())
    }

    fn in_zone(&self, time: Timestamp) -> Option<ZonedDateTime> {
        Some(jiff::Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone()))
    }
}

/// The library takes `*/1` for a choice of days, and ends an open range of weekdays on Sunday.
fn as_a_cron_job_reads_it(expression: &str) -> String {
    const WEEKDAYS: usize = 4;
    let item = |at: usize, item: &str| match item.split_once('/') {
        Some(("*" | "?", "1")) => "*".to_owned(),
        Some((first, step)) if at == WEEKDAYS && !first.contains(['*', '?', '-']) => {
            format!("{first}-6/{step}")
        }
        _ => item.to_owned(),
    };
    let field =
        |(at, field): (usize, &str)| Vec::from_iter(field.split(',').map(|text| item(at, text))).join(",");
    Vec::from_iter(expression.split_whitespace().enumerate().map(field)).join(" ")
}

fn to_timestamp(time: &ZonedDateTime) -> Option<Timestamp> {
    Timestamp::from_second(time.timestamp().as_second()).ok()
}

#[cfg(test)]
mod tests {
    use std::iter::successors;
    use std::time::Duration;

    use super::*;

    fn due_times(cron: &Cron, after: &str) -> impl Iterator<Item = Timestamp> {
        successors(after.parse().ok(), |time| cron.next_after(*time)).skip(1)
    }

    #[test]
    fn due_times_follow_the_clock_of_the_zone() {
        let (spring, autumn) = ("2026-03-29T00:00:00Z", "2026-10-25T00:00:00Z");
        for (expression, after, expected) in [
            ("30 2 * * *", spring, ["03-29T03:00:00+02:00", "03-30T02:30:00+02:00"]),
            ("30 2 * * *", autumn, ["10-25T02:30:00+02:00", "10-26T02:30:00+01:00"]),
            ("30 2,14 * * *", autumn, ["10-25T02:30:00+02:00", "10-25T14:30:00+01:00"]),
            ("30 * * * *", spring, ["03-29T01:30:00+01:00", "03-29T03:30:00+02:00"]),
            ("30 * * * *", autumn, ["10-25T02:30:00+02:00", "10-25T02:30:00+01:00"]),
            ("5/40 9 * * mon-fri", spring, ["03-30T09:05:00+02:00", "03-30T09:45:00+02:00"]),
            // With both a day of the month and a day of the week, either will do.
            ("0 0 1 * 5", spring, ["04-01T00:00:00+02:00", "04-03T00:00:00+02:00"]),
            (" 0\t0 31 * ?\n", spring, ["03-31T00:00:00+02:00", "05-31T00:00:00+02:00"]),
            ("0 9 */1 * 1", spring, ["03-30T09:00:00+02:00", "04-06T09:00:00+02:00"]),
            ("0 9 * * 1/2", spring, ["03-30T09:00:00+02:00", "04-01T09:00:00+02:00"]),
            ("0,30 2 * * *", spring, ["03-29T03:00:00+02:00", "03-30T02:00:00+02:00"]),
            ("@weekly", spring, ["04-05T00:00:00+02:00", "04-12T00:00:00+02:00"]),
        ] {
            let cron = Cron::parse(expression, Some("Europe/Paris")).unwrap();
            let found: Vec<_> = due_times(&cron, after).take(2).map(|time| cron.format(time)).collect();
            assert_eq!(found, expected.map(|time| format!("2026-{time}")), "{expression}");
        }
    }

    /// The controller sleeps until the next due time, and then looks back for it.
    #[test]
    fn looking_back_finds_the_times_that_looking_ahead_does() {
        for zone in ["Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "America/Nuuk"] {
            for expression in ["30 2 * * *", "@daily", "30 23 * * *", "0,15 2,3 * * *", "15 */2 * * 0,6"] {
                let cron = Cron::parse(expression, Some(zone)).unwrap();
                let times = due_times(&cron, "2026-01-01T00:00:00Z");
                let year: Vec<_> = times.take_while(|time| time.to_string().starts_with("2026")).collect();
                assert!(year.len() >= 364);
                for pair in year.windows(2) {
                    let soon = pair[0] + Duration::from_secs(40 * 60);
                    let last = pair[1] - Duration::from_millis(1);
                    for now in [pair[0], soon.min(last), last] {
                        assert_eq!(cron.latest_at(now), Some(pair[0]), "{expression} in {zone} at {now}");
                        assert_eq!(cron.next_after(now), Some(pair[1]), "{expression} in {zone} at {now}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_field() {
        for (expression, zone, path, words) in [
            ("61 * * * *", "UTC", "schedule", "not a cron expression"),
            ("*/0 * * * *", "UTC", "schedule", "not a cron expression"),
            ("* * * *", "UTC", "schedule", "expected five fields"),
            ("0 30 2 * * *", "UTC", "schedule", "expected five fields"),
            ("@every 1h", "UTC", "schedule", "expected five fields"),
            ("CRON_TZ=UTC 0 0 * * *", "UTC", "schedule", "put that in timeZone"),
            ("0 0 30 2 *", "UTC", "schedule", "never due"),
            ("@daily", "Europe/Pariss", "timeZone", "not a time zone"),
            ("@daily", "Etc/Unknown", "timeZone", "not a time zone"),
            ("@daily", "", "timeZone", "not a time zone"),
        ] {
            let problem = Cron::parse(expression, Some(zone)).err().expect(expression);
            assert!(problem.path == path && problem.message.contains(words), "{problem}");
        }
    }
}
