//! The feedback that piles up for authors and for the card.

use super::*;

fn advise(run: &mut Scene, text: &str) {
    run.signal(signal(Source::Agent, Severity::Advisory, text)).unwrap();
}

#[test]
fn feedback_is_listed_by_round_and_source_the_same_way_for_prompts_and_the_card() {
    let mut run = plan("a").at_gates();
    run.revise(&[], 1);
    run.pass_all();
    run.request_changes(&[]);
    let for_prompts = run.world.run.feedback().entries;
    run.work_all();
    run.pass_all();
    let listed: Vec<_> = for_prompts.iter().map(|entry| (entry.round.0, entry.source, &*entry.feedback)).collect();
    assert_eq!(listed, [(1, Source::Rubberduck, "It is wrong."), (2, Source::HumanReview, "Name it better.")]);
    assert_eq!(run.card().feedback, for_prompts);
    assert_eq!(run.event("coordinator.assembly_review_requested")["accumulatedFeedback"], json!(for_prompts));
}

#[test]
fn past_32_entries_the_oldest_from_machines_are_dropped_first_and_counted() {
    let mut run = plan("a").at_card();
    run.request_changes(&[]);
    (1..=40).for_each(|number| advise(&mut run, &format!("note {number}")));
    let Feedback { entries, omitted } = run.world.run.feedback();
    assert_eq!((entries.len(), omitted), (32, 9));
    assert_eq!([0, 1, 31].map(|place| &*entries[place].feedback), ["Name it better.", "note 10", "note 40"]);
}

#[test]
fn a_text_past_2000_characters_loses_its_middle_and_says_so_while_the_directive_keeps_it_whole() {
    let mut run = plan("a").at_card();
    let long = format!("start {} end", "é".repeat(5_000));
    advise(&mut run, &long);
    let shown = run.card().feedback[0].feedback.clone();
    assert!(shown.chars().count() <= 2_000);
    assert!(shown.starts_with("start") && shown.contains("characters cut") && shown.ends_with("end"));
    assert_eq!(*run.world.run.directives[DirectiveId(1)].feedback, long);
}

#[test]
fn a_note_is_no_feedback_and_a_relayed_steer_is_listed_once() {
    let mut run = plan("a").at_card();
    run.steer(Verb::Send, None).unwrap();
    run.steer(Verb::Amend, None).unwrap();
    run.decide();
    assert_eq!(run.world.run.feedback().entries.len(), 1);
}

#[test]
fn the_newest_entry_stays_even_when_people_have_given_32() {
    let mut run = plan("a").start();
    for _ in 0..32 {
        run.steer(Verb::Amend, None).unwrap();
    }
    run.work_all();
    run.reject(&[]);
    let Feedback { entries, omitted } = run.world.run.feedback();
    assert_eq!((&*entries[31].feedback, omitted), ("It is wrong.", 1));
}
