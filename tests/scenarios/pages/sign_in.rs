//! Who gets to see the pages, and to decide on them.

use reqwest::Method;

use super::*;

fn post(world: &World, path: &str, secret: &str) -> (u16, String) {
    let (status, made) = world.send(world.request(Method::POST, path).bearer_auth(secret));
    (status, text(&made["secret"]))
}

#[test]
fn a_link_signs_in_once_and_a_session_lasts_until_it_expires_or_its_token_is_revoked() {
    let world = World::new();
    let link = || world.cli(&["open", "--print"]).ok().trim().split_once("/#sign-in=").unwrap().1.to_owned();
    let look = |secret: &str| world.send(world.request(Method::GET, "/").bearer_auth(secret)).0;
    let code = link();
    assert_eq!(look(&code), 401, "a link is not a token");
    let (_, session) = post(&world, "/api/sign-in", &code);
    assert_eq!((look(&session), post(&world, "/api/sign-in", &code).0), (200, 401));
    assert_eq!(["/api/sign-in", "/api/sign-in/link"].map(|path| post(&world, path, &session).0), [401; 2]);
    assert!(!world.sql("SELECT sign_ins::text FROM sign_ins").concat().contains(&session), "only the hash is stored");

    let code = link();
    world.sql("UPDATE sign_ins SET expires_at = now() - interval '1 second'");
    assert_eq!((look(&session), post(&world, "/api/sign-in", &code).0), (401, 401));
    let (_, session) = post(&world, "/api/sign-in", &world.token);
    assert_eq!(look(&session), 200);
    world.cli(&["token", "revoke", "tester"]).ok();
    assert_eq!(look(&session), 401);
}

#[test]
fn a_page_tells_nothing_without_a_token_and_comes_with_a_strict_policy() {
    let world = World::new();
    let run = at_a_card(&world);
    let path = format!("/runs/{}", run.id);
    assert_eq!(run.status()["url"], format!("{}{path}", world.url()));
    for rest in ["", "/lines?file=0&from=0", "/timeline?last=5"] {
        let (status, page) = world.send(world.request(Method::GET, &format!("{path}{rest}")));
        assert_eq!(status, 401);
        assert!(text(&page).contains("Sign in") && !text(&page).contains("A goal"), "{page}");
    }
    let response =
        block_on(async { world.request(Method::GET, &path).bearer_auth(&world.token).send().await }).unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
    assert!(!policy.contains("unsafe"), "{policy}");
}

#[test]
fn open_hands_the_browser_a_link_and_never_the_token() {
    let world = World::new();
    let run = at_a_card(&world);
    let program = world.shared("browser");
    std::fs::write(&program, "#!/bin/sh\necho \"$1 $RECONVENE_TOKEN.\" > \"$0.opened\"").unwrap();
    std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let link = world.cli(&["open", &run.id[..8], "--browser", program.to_str().unwrap()]).ok();
    assert!(link.starts_with(&format!("{}/runs/{}#sign-in=", world.url(), run.id)), "{link}");
    assert_eq!(world.told("browser.opened"), format!("{} .\n", link.trim()));
    assert!(!link.contains(&world.token));
    assert_contains(run.cli("open", &["--browser", "no-such-browser"]).stderr, "Open the address yourself");
}

#[test]
fn a_token_that_can_only_read_signs_in_by_the_form_sees_no_buttons_and_signs_out() {
    let world = World::new();
    let (run, browser) = (at_a_card(&world), Browser::start());
    let token = text(&world.cli(&["token", "create", "visitor", "--scope", "read", "--json"]).json()["token"]);
    browser.visit(&text(&run.status()["url"]));
    browser.type_into("#sign-in input", "wrong\u{e007}");
    browser.wait_for("#sign-in .error", "is unknown");
    browser.script("document.querySelector('#sign-in form').reset()");
    browser.type_into("#sign-in input", &format!("{token}\u{e007}"));
    browser.wait_for("#decision", "can only look");
    assert_eq!(every(&browser, "main button", "textContent"), json!([]));
    assert!(!text(&browser.script("return JSON.stringify(localStorage)")).contains(&token), "the token is not kept");

    browser.click(r#"[data-do="sign-out"]"#);
    browser.wait_for("#sign-in", "Sign in");
    assert_eq!(world.sql("SELECT count(*) FROM sign_ins"), ["0"]);
}
