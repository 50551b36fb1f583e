//! Sizes, counts, times and addresses as people type them.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

pub fn size(text: &str) -> Result<u64, String> {
    match leakline_gate::parse_size(text) {
        Ok(0) => Err("it must be more than 0; for no limit, leave the flag out".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub fn count(text: &str) -> Result<u32, String> {
    let count = text.trim().replace('_', "").parse().ok().filter(|&count| count > 0);
    count.ok_or(format!("write a whole number from 1 to {}", u32::MAX))
}

/// `90`, `90s`, `10 min`, `1.5h` or `1h30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const ADVICE: &str = "write a time of more than 0, as in 90s, 10m or 1h30m";
    let plain = text.to_ascii_lowercase().replace(' ', "");
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut seconds) = (&plain[..], 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let factor = match unit {
            "" if rest.len() == plain.len() => 1.0,
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return Err(ADVICE.into()),
        };
        (seconds, rest) = (seconds + factor * number.parse::<f64>().map_err(|_| ADVICE)?, after);
    }
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()).ok_or(ADVICE.into())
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
        let times =
            ["90", "90s", "10 Min", "1.5h", "1h 30m", "500ms"].map(|text| duration(text).unwrap().as_secs_f64());
        assert_eq!(times, [90.0, 90.0, 600.0, 5400.0, 5400.0, 0.5]);
        for text in ["", "0", "-1", "m", "1h30", "1,5h", "10 parsecs", "1e400"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
