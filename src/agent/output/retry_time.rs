//! The time that a provider's message names for another try.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

const AMOUNT: &str = r"([0-9]{1,6}(?:\.[0-9]+)?) ?(ms|milli[a-z]*|[smhd][a-z]*)";
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

static AMOUNTS: LazyLock<Regex> = LazyLock::new(|| pattern(AMOUNT));
static STATED: LazyLock<Regex> = LazyLock::new(|| {
    let period = format!("[ -](?:in|after):? (?:(?<period>(?:{AMOUNT}(?:,? (?:and )?)?)+)|(?<seconds>[0-9]{{1,6}}))");
    let moment = r"(?<moment>[0-9]{4}-[0-9-]{5}T[0-9:.]+(?:Z|[+-][0-9:]{5}))";
    let day = "(?<month>[a-z]{3})[a-z]* (?<day>[0-9]{1,2})(?:st|nd|rd|th)?,? (?:(?<year>[0-9]{4}),? )?(?:at )?";
    let clock = r"(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2}))? ?(?<half>[ap])m\b(?: \((?<zone>[a-z0-9_/+-]+)\))?";
    let at = format!(" (?:at |on )?(?:{moment}|(?:{day})?{clock})");
    pattern(&format!(r"(?:retry|try again|resets?)(?:{period}|{at})|limit reached\|(?<unix>[0-9]{{10}})"))
});

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("a valid pattern")
}

/// How long from `now`, by the last time in `said`. A time of day with no zone is in that of `now`.
pub fn stated_wait(said: &str, now: &ZonedDateTime) -> Option<Duration> {
    let found = STATED.captures_iter(said).last()?;
    let field = |name| found.name(name).map(|field| field.as_str());
    if let Some(period) = field("period") {
        return AMOUNTS.captures_iter(period).map(|amount| length(&amount)).sum();
    }
    let moment = match (field("seconds"), field("unix"), field("moment")) {
        (Some(seconds), ..) => return seconds.parse().ok().map(Duration::from_secs),
        (_, Some(unix), _) => Timestamp::from_second(unix.parse().ok()?).ok()?,
        (.., Some(moment)) => moment.parse().ok()?,
        _ => by_the_clock(&found, now)?,
    };
    // With a time that has passed it would be asked again at once, over and over.
    now.timestamp().duration_until(moment).try_into().ok()
}

fn length(amount: &Captures) -> Option<Duration> {
    let unit = match amount[2].to_ascii_lowercase().as_bytes() {
        b"ms" | [b'm', b'i', b'l', ..] => 0.001,
        [b'm', b'o', ..] => 30.0 * 86_400.0,
        [b'm', ..] => 60.0,
        [b'h', ..] => 3_600.0,
        [b'd', ..] => 86_400.0,
        _ => 1.0,
    };
    Some(Duration::from_secs_f64(amount[1].parse::<f64>().ok()? * unit))
}

/// The end of the named minute, since agents cut the seconds off.
fn by_the_clock(found: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    let number = |name| found.name(name).and_then(|field| field.as_str().parse::<i8>().ok());
    let zone = found.name("zone").map_or(Ok(now.time_zone().clone()), |name| TimeZone::get(name.as_str())).ok()?;
    let hour = number("hour")? % 12 + if found["half"].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time = Time::new(hour, number("minute").unwrap_or(0), 0, 0).ok()?;
    let today = now.with_time_zone(zone.clone()).date();
    let days = match found.name("month") {
        Some(month) => {
            let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(month.as_str()))? as i8 + 1;
            let year = found.name("year").and_then(|year| year.as_str().parse().ok());
            let years = year.map_or([today.year(), today.year() + 1], |year| [year; 2]);
            years.map(|year| Date::new(year, month, number("day")?).ok()).to_vec()
        }
        None => vec![today.yesterday().ok(), Some(today), today.tomorrow().ok()],
    };
    let moments = days.into_iter().flatten().filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
    // A limit that is a little overdue does not last until that time tomorrow.
    let lately = now.timestamp() - SignedDuration::from_mins(30);
    moments.filter(|moment| *moment > lately).min()?.checked_add(SignedDuration::from_mins(1)).ok()
}
