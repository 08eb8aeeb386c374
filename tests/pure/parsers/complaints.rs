//! Providers' refusals, and the times in them.

use jiff::ZonedDateTime;
use proptest::prelude::*;
use reconvene::agent::{Complaint, stated_wait};
use reconvene::plan::Agent;

use super::{jumble, seeded};

fn agent() -> Agent {
    toml::from_str("name = 'one'\ncommand = 'true'").unwrap()
}

fn now() -> ZonedDateTime {
    "2026-12-31T18:30:00+00:00[UTC]".parse().unwrap()
}

#[test]
fn an_error_is_told_by_whether_waiting_cures_it() {
    let check_billing = "You exceeded your current quota, please check your plan and billing details.";
    let cases = [
        ("Quota exceeded. Check your plan and billing details.", Some(Complaint::NoCredit)),
        (check_billing, Some(Complaint::NoCredit)),
        (&format!("{check_billing} See https://ai.google.dev/gemini-api/docs/rate-limits"), Some(Complaint::Limit)),
        ("You've hit your monthly spend limit", Some(Complaint::NoCredit)),
        ("Internal error: 402 Insufficient Balance", Some(Complaint::NoCredit)),
        ("You’ve hit your usage limit. Visit the site to purchase more credits.", Some(Complaint::Limit)),
        ("Rate limit reached. Add a payment method at /account/billing.", Some(Complaint::Limit)),
        ("Internal error: internalServerError", Some(Complaint::Outage)),
        ("Last error: 503 Something broke", Some(Complaint::Outage)),
        ("Qwen OAuth free tier has been discontinued. No quota is left.", Some(Complaint::SignedOut)),
        ("Internal error: cannot read billing.js:402:7, 500 bytes", None),
    ];
    cases.iter().for_each(|(said, complaint)| assert_eq!(Complaint::in_error(&agent(), said), *complaint, "{said}"));
}

#[test]
fn in_ordinary_output_only_a_providers_whole_sentence_means_no_credit() {
    let refusals = [
        "Working...\r\nCredit balance is too low\r\n",
        "ERROR: You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "You’re out of usage credits · ask your admin",
        r#"API Error: 429 {"error":{"type":"insufficient_quota"}}"#,
    ];
    for said in refusals {
        assert_eq!(Complaint::in_output(&agent(), said).map(|it| it.0), Some(Complaint::NoCredit), "{said}");
    }
    let talk = [
        "Added the out of credits banner.",
        "Out of credits is now handled.",
        "BillingError: out of credits",
        "error: no variant billing_error in enum Kind",
        "The spend cap is checked before the queue is at capacity.",
    ];
    talk.iter().for_each(|said| assert_eq!(Complaint::in_output(&agent(), said), None, "{said}"));
}

#[test]
fn a_stated_time_is_read_as_agents_write_it() {
    let cases = [
        ("Please try again in 2h30m0s.", Some(9_000)),
        ("It will reset in 1 day, 2 hours and 1 minute.", Some(93_660)),
        ("Retry-After: 30", Some(30)),
        ("resets at 2026-12-31T20:00:00+01:00", Some(1_800)),
        ("try again at 8:34 PM.", Some(7_500)),
        ("resets 12am", Some(19_860)),
        ("resets 2am (Asia/Tokyo)", Some(81_060)),
        ("resets 4am (Asia/Tokyo)", Some(1_860)),
        ("resets Jan 1, 12pm (UTC)", Some(63_060)),
        ("try again at Jan 2nd, 2027 6:29 PM.", Some(172_800)),
        ("try again at 6:30 PM.", Some(60)),
        ("try again at 6:25 PM.", None),
        ("resets 3am (Nowhere/Land)", None),
    ];
    for (said, seconds) in cases {
        assert_eq!(stated_wait(said, &now()).map(|wait| wait.as_secs()), seconds, "{said}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_gives_the_same_wait_whatever_comes_before_it(said in jumble(&[
        "resets ", "try again ", "in ", "at ", "999999", "0", "31", ":", "Feb ", ", ", "pm", "d", "mo", " (UTC)", "9999 ",
    ])) {
        let said = String::from_utf8_lossy(&said);
        prop_assert_eq!(stated_wait(&format!("Limit.\n{said}"), &now()), stated_wait(&said, &now()));
    }
}
