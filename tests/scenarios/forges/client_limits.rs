//! How the forge client spends a rate limit, and what it makes of outages and redirects.

use chrono::{SubsecRound, TimeDelta, Utc};
use reconvene::forge::{Forge, ForgeError};
use reconvene::run::Time;

use super::client::Scene;
use super::*;

#[track_caller]
fn outage<T: std::fmt::Debug>(call: impl Future<Output = Result<T, ForgeError>> + Send) -> (String, Option<Time>) {
    match block_on(call) {
        Err(ForgeError::Unavailable { reason, until }) => (reason.to_string(), until),
        other => panic!("{other:?}"),
    }
}

#[test]
fn what_has_not_changed_costs_nothing() {
    let scene = Scene::<GitHub>::opened();
    (0..4).for_each(|_| scene.forge.note(Who::Reviewer, 1, "A note"));
    let look = || {
        let (project, comments) = (scene.project(), scene.comments());
        (block_on(project.open_requests()), block_on(project.may_write(&comments[0].author)), comments)
    };
    let first = look();
    scene.forge.take_calls();
    assert_eq!(look(), first);
    assert_eq!(scene.forge.take_calls().iter().map(|(_, status)| *status).collect::<Vec<_>>(), [304; 5]);
}

#[test]
fn a_page_that_is_added_after_a_full_one_is_read() {
    let scene = Scene::<GitHub>::opened();
    scene.forge.set_page_size(100);
    (0..100).for_each(|_| scene.forge.note(Who::Reviewer, 1, "A note"));
    assert_eq!(scene.comments().len(), 100);
    scene.forge.note(Who::Reviewer, 1, "One more");
    assert_eq!(scene.comments().len(), 101);
}

#[test]
fn nothing_is_sent_until_a_rate_limit_ends() {
    let scene = Scene::<GitHub>::opened();
    let project = scene.project();
    scene.forge.take_calls();
    scene.forge.set(Condition::SecondaryLimit { retry_after: Some(1) });
    let end = outage(project.request(1)).1.unwrap();
    scene.forge.set(Condition::Up);
    until("the limit ends", || block_on(project.request(1)).is_ok());
    assert!(Utc::now() >= end);
    assert_eq!(scene.forge.take_calls().len(), 2);
}

#[test]
fn each_kind_of_rate_limit_gives_its_end() {
    let mut scene = Scene::<GitHub>::opened();
    scene.forge.line_comment(Who::Reviewer, 1, "a.txt", 1, "Why?");
    let now = Utc::now().trunc_subsecs(0);
    let until = now + TimeDelta::minutes(30);
    for (condition, range) in [
        (Condition::RateLimited { until }, until..=until),
        (Condition::QueriesLimited { until }, until..=until),
        (Condition::SecondaryLimit { retry_after: None }, now + TimeDelta::minutes(1)..=now + TimeDelta::minutes(5)),
    ] {
        scene.client = Forge::new(scene.forge.flag().parse().unwrap(), &scene.forge.token()).unwrap();
        scene.forge.set(condition);
        let (reason, end) = outage(scene.project().comments(1));
        assert!(reason.contains("rate limit") && range.contains(&end.unwrap()), "{reason}");
        scene.forge.take_calls();
        assert_eq!(outage(scene.project().describe(1, "A body")).1, end);
        assert_eq!(scene.forge.take_calls(), []);
    }
}

#[test]
fn an_outage_and_a_revoked_token_pass() {
    let scene = Scene::<GitHub>::opened();
    for (condition, words) in [(Condition::Down, "502"), (Condition::TokenRevoked, "Bad credentials")] {
        scene.forge.set(condition);
        assert_contains(outage(scene.project().open_requests()).0, words);
        scene.forge.set(Condition::Up);
        assert_eq!(block_on(scene.project().open_requests()).unwrap().len(), 1);
    }
}

#[test]
fn a_forge_that_takes_no_connection_is_unavailable() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let client = Forge::new(format!("gitea={url}").parse().unwrap(), "a-token").unwrap();
    let project = client.project(&format!("{url}/team/project").parse().unwrap()).unwrap();
    assert_contains(outage(project.find("a")).0, "cannot be reached");
}

#[test]
fn a_write_follows_a_renamed_repository() {
    let scene = Scene::<GitHub>::opened();
    scene.forge.note(Who::Reviewer, 1, "Why?");
    let project = scene.client.project(&scene.forge.repo_url().replace("project", "former-name").parse().unwrap());
    block_on(project.unwrap().reply(1, &scene.comments()[0], "Because")).unwrap();
    assert_eq!(scene.forge.comment_bodies(1).len(), 2);
}

#[test]
fn the_token_follows_no_redirect_or_link_to_another_site() {
    let scene = Scene::<GitHub>::opened();
    let other = GitHub::new(&scene.world);
    (0..4).for_each(|_| scene.forge.note(Who::Reviewer, 1, "A note"));
    for condition in [Condition::MovedTo(other.url()), Condition::LinksTo(other.url())] {
        scene.forge.set(condition);
        assert_contains(block_on(scene.project().comments(1)).unwrap_err(), "gets no token");
    }
    assert_eq!(other.take_calls(), []);
}
