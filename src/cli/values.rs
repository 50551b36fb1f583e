//! Sizes, counts, times and addresses as people type them.

use fundu::{CustomDurationParser, CustomTimeUnit, TimeUnit};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

/// A limit in bytes, which is more than 0.
pub fn size(text: &str) -> Result<u64, String> {
    match leakline_gate::parse_size(text) {
        Ok(0) => Err("it must be more than 0; for no limit, leave the flag out".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// A whole number from 1 up.
pub fn count(text: &str) -> Result<u32, String> {
    let count = text.trim().replace('_', "").parse().ok().filter(|&count| count > 0);
    count.ok_or(format!("write a whole number from 1 to {}", u32::MAX))
}

/// `90`, `90s`, `10 min`, `1.5h` or `1h30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const ADVICE: &str = "write a time of more than 0, as in 90s, 10m or 1h30m";
    const UNITS: [CustomTimeUnit; 5] = [
        CustomTimeUnit::with_default(TimeUnit::MilliSecond, &["ms"]),
        CustomTimeUnit::with_default(TimeUnit::Second, &["s", "sec", "secs", "second", "seconds"]),
        CustomTimeUnit::with_default(TimeUnit::Minute, &["m", "min", "mins", "minute", "minutes"]),
        CustomTimeUnit::with_default(TimeUnit::Hour, &["h", "hr", "hrs", "hour", "hours"]),
        CustomTimeUnit::with_default(TimeUnit::Day, &["d", "day", "days"]),
    ];
    let parser = CustomDurationParser::builder().time_units(&UNITS).disable_exponent().disable_infinity().build();
    let plain = text.to_ascii_lowercase().replace(' ', "");
    // A part ends with its unit. The parser's own way to split them would read `1.2.3s` as 1.2 and 0.3 seconds.
    let parts = plain.as_bytes().chunk_by(|byte, next| !byte.is_ascii_alphabetic() || next.is_ascii_alphabetic());
    let mut total = Duration::ZERO;
    for part in parts.map(String::from_utf8_lossy) {
        // The 30 of `1h30` may be minutes or seconds.
        let lacks_unit = part != plain && !part.ends_with(char::is_alphabetic);
        let time = parser.parse(&part).ok().filter(|_| !lacks_unit).ok_or(ADVICE)?;
        total = total.saturating_add(time.try_into().map_err(|_| ADVICE)?);
    }
    // A time that is too long to count comes back as the longest that there is.
    if total.is_zero() || total == Duration::MAX { Err(ADVICE.into()) } else { Ok(total) }
}

/// `9464` or `:9464`, which are on loopback, or `HOST:9464`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    const ADVICE: &str = "write a port up to 65535, or an address with one, as in 9464, 0.0.0.0:9464 or [::1]:9464";
    let text = text.trim();
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: u16 = port.parse().map_err(|_| ADVICE)?;
    match host {
        "" | "localhost" => Ok((Ipv4Addr::LOCALHOST, port).into()),
        _ if host.contains([':', '/']) => text.parse().map_err(|_| ADVICE.into()),
        _ => (host, port).to_socket_addrs().ok().and_then(|mut all| all.next()).ok_or(format!("{host} has no address")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_on_loopback_unless_it_says_otherwise() {
        let read =
            ["9464", ":9464", "localhost:1", "0.0.0.0:2", "[::1]:3"].map(|text| address(text).unwrap().to_string());
        assert_eq!(read, ["127.0.0.1:9464", "127.0.0.1:9464", "127.0.0.1:1", "0.0.0.0:2", "[::1]:3"]);
        for text in ["", ":", "65536", "-1", "127.0.0.1", "::1", "http://localhost:9464"] {
            assert!(address(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        for (millis, spellings) in [
            (500, &["500ms", "500 MS", "0.5", ".5", ".5s"][..]),
            (90_000, &["90", "90.", " 90 ", "90s", "90 sec", "90secs", "90 second", "90 Seconds", "1m30s", "30s 1m"]),
            (600_000, &["10m", "10M", "10 Min", "10mins", "10 minute", "10 minutes", "5m5m", "10.m"]),
            (5_400_000, &["1.5h", "1h30m", "1h 30m", "1h.5h", "1.5hr", "1.5 hrs", "1 hour 30 minutes", "1.5 hours"]),
            (1_198_800, &["0.333h", ".333h"]),
            (129_600_000, &["1.5d", "1 day 12h", "1.5 days"]),
        ] {
            for text in spellings {
                assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
            }
        }
    }

    #[test]
    fn an_unclear_time_is_refused() {
        let not_positive = ["", "0", "0s", "0h0m", "-1", "1h-5m"];
        let malformed =
            ["m", "1h30", "1,5h", "1:30", "1.2.3s", "1_000", "10 parsecs", "1w", "5us", "1e3", "inf", "nan"];
        for text in not_positive.into_iter().chain(malformed).chain(["1e400", "99999999999999999999d"]) {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
