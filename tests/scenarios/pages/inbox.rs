//! The list of runs.

use super::*;

#[test]
fn the_inbox_lists_open_cards_by_how_long_they_have_waited_then_the_rest_and_filters_them() {
    let world = World::new();
    assert_contains(html(&world, "/"), "No runs yet");
    let submit = |goal: &str, team: &str, script: &str| {
        world.submit(&[&format!("goal = '{goal}'\nlabels = {{ team = '{team}' }}"), &agent("one", script, "")])
    };
    let cards =
        [("Ended", "red"), ("Sent back", "red"), ("Older", "red"), ("Newer 100%", "deep blue")].map(|(goal, team)| {
            let run = submit(goal, team, WRITES_ITS_FILE);
            run.card("gates_passed");
            run
        });
    cards[0].cli("decline", &[]).ok();
    cards[1].request_changes("more", &[]);
    cards[1].card("gates_passed");
    submit("Running", "red", &held_until("never"));

    let goals = |query: &str| {
        let page = html(&world, &format!("/?{query}"));
        page.split("data-stop>").skip(1).map(|rest| rest.split('<').next().unwrap()).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(goals(""), "Older, Newer 100%, Sent back, Running, Ended");
    assert_eq!(goals("show=waiting&skip=1"), "Newer 100%, Sent back");
    assert_eq!(goals("show=ended"), "Ended");
    assert_eq!(goals("q=team=red"), "Older, Sent back, Running, Ended");
    assert_eq!(goals("q=BACK+sent+team=red"), "Sent back");
    assert_eq!(goals("q='team=deep+blue'"), "Newer 100%");
    assert_eq!(goals("q=%25"), "Newer 100%");
    assert_eq!(goals(&format!("q={}", &cards[2].id[..8])), "Older");
    assert_eq!(world.get("/?show=everything").0, 400);
}

#[test]
fn a_passed_card_stops_looking_clean_when_it_gains_a_risk() {
    let world = World::new();
    let [risky, _clean] = [(); 2].map(|()| at_a_card(&world));
    let marks = || ["ready for your review", "has a risk"].map(|words| html(&world, "/").matches(words).count());
    assert_eq!(marks(), [2, 0]);
    world.post(&risky.path("/signals"), json!({ "source": "step", "severity": "blocking", "feedback": "It leaks" }));
    assert_eq!(marks(), [1, 1]);
    assert_contains(html(&world, &format!("/?q={}", risky.id)), "has a risk");
}
