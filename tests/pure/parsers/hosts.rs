//! Patterns for hosts, and the hosts that jobs ask for.

use std::net::{IpAddr, Ipv4Addr};

use proptest::prelude::*;
use reconvene::plan::HostPattern;
use reconvene::sandbox::network::{Destination, is_public};

use super::{jumble, seeded};

const PIECES: &[&str] =
    &["a", "B", "test", ".", "*", ":", "80", "0x7f", "1", "[", "]", "::", "-", "/", "@", "$(", " ", "%2e"];

fn short_jumble() -> impl Strategy<Value = String> {
    (jumble(PIECES), 1..14_usize)
        .prop_map(|(bytes, length)| String::from_utf8_lossy(&bytes).chars().take(length).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4_000, ..seeded() })]

    #[test]
    fn a_pattern_reads_back_as_it_is_written(text in short_jumble()) {
        if let Ok(pattern) = text.parse::<HostPattern>() {
            prop_assert_eq!(pattern.to_string().parse::<HostPattern>().unwrap(), pattern);
        }
    }

    #[test]
    fn a_host_that_a_job_asks_for_is_safe_to_paste_and_allows_itself(text in short_jumble(), port in 1..=u16::MAX) {
        if let Some(host) = Destination::new(&text, port) {
            prop_assert!(host.to_string().chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c)));
            prop_assert!(host.is_in(&[host.pattern().unwrap()]));
        }
    }

    #[test]
    fn an_address_is_as_public_in_every_spelling(number: u32) {
        let address = Ipv4Addr::from(number);
        let is_local = address.is_private() || address.is_loopback() || address.is_link_local() || address.is_multicast();
        prop_assert!(!(is_local && is_public(address.into())));
        for spelling in [number.to_string(), format!("{number:#x}"), format!("[::ffff:{address}]"), format!("[64:ff9b::{address}]")] {
            let read: IpAddr = Destination::new(&spelling, 80).unwrap().host.parse().unwrap();
            prop_assert_eq!(is_public(read), is_public(address.into()));
        }
    }
}

#[test]
fn a_pattern_matches_whole_names_and_one_of_numbers_matches_only_addresses() {
    let cases = [
        ("*.a.test", "x.y.a.test", true),
        ("*.a.test", "a.test", false),
        ("*.a.test", "xa.test", false),
        ("a.test", "a.test.b.test", false),
        (" A.Test.:443", "a.TEST", true),
        ("a.test:8443", "a.test", false),
        ("10.*", "10.0.0.1", true),
        ("10.*", "10.a.test", false),
        ("[2001:DB8:0::1]", "[2001:db8::1]", true),
    ];
    for (pattern, host, matches) in cases {
        assert_eq!(
            Destination::new(host, 443).unwrap().is_in(&[pattern.parse().unwrap()]),
            matches,
            "{pattern} {host}"
        );
    }
}
