//! A remote that demands a known author, a sign-off, a signature and a conventional subject.

use super::ssh_server::{SshServer, new_key};
use super::*;
use crate::scenarios::repositories::git_server::GitServer;

const DELIVERY: &str = "[delivery]\nmessage = 'feat: {title}'\nsign_off = true";

fn guard(world: &World, remote: &Repo) {
    let folder = world.folder().display();
    let hook = format!(
        r#"export GNUPGHOME={folder}/user/.gnupg; refuse() {{ echo "policy: $1"; exit 1; }}
        while read old new ref; do for commit in $(git rev-list $new --not --all); do
            show() {{ git show -s --format="$1" $commit; }}
            [ "$(show '%an <%ae>')" = '{AUTHOR}' ] || refuse 'unknown author'
            show %s | grep -Eq '^(feat|fix): ' || refuse 'not a conventional subject'
            show '%(trailers:key=Signed-off-by,valueonly)' | grep -Fqx '{AUTHOR}' || refuse 'no sign-off'
            git -c gpg.ssh.allowedSignersFile={folder}/signers verify-commit $commit || refuse 'no good signature'
        done; done"#
    );
    executable(&remote.path.join("hooks/pre-receive"), &hook);
    configure(world, &[("user.name", "Pool"), ("user.email", "pool@example.com")]);
}

fn sign_with_ssh(world: &World) {
    let key = new_key(world, "signing");
    let public = std::fs::read_to_string(format!("{key}.pub")).unwrap();
    std::fs::write(world.folder().join("signers"), format!("pool@example.com {public}")).unwrap();
    configure(world, &[("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", &key)]);
}

/// Each demand is first seen to refuse.
fn assert_accepted(world: &World, address: &str, remote: &Repo, sign: impl Fn(&World)) {
    let plan = subtasks("a b") + &strict("touch $RECONVENE_SUBTASK");
    let is_refused = |run: &Run, why| {
        run.card("gates_passed");
        run.cli("approve", &["--yes"]).ok();
        assert_contains(&run.card("merge_blocked")["review"]["detail"], why);
    };
    is_refused(&submit_to(world, address, &[&plan, DELIVERY]), "policy: unknown author");
    is_refused(&submit_as_author(world, address, &[&plan]), "policy: not a conventional subject");
    is_refused(&submit_as_author(world, address, &[&plan, &DELIVERY.replace("true", "false")]), "policy: no sign-off");
    let run = submit_as_author(world, address, &[&plan, DELIVERY]);
    is_refused(&run, "policy: no good signature");
    sign(world);
    run.steer(&["retry"]);
    let ended = run.wait();
    assert_eq!(ended["status"], "completed", "{}", ended["review"]["detail"]);
    assert_eq!(remote.history(), ["The user's commit", "feat: a", "feat: b"]);
}

#[test]
fn it_accepts_a_delivery_over_http_that_is_signed_with_gpg() {
    let world = World::new();
    let server = GitServer::start(&world, &[]);
    guard(&world, &server.repo);
    // The agent that this starts ends by itself when the test's folder goes.
    let sign = |world: &World| {
        let mut gpg = clean_command("gpg", world.folder());
        gpg.args(["--batch", "--passphrase", "", "--quick-generate-key", "Pool <pool@example.com>", "ed25519"]);
        Finished::of(&mut gpg).ok();
        configure(world, &[("commit.gpgSign", "true")]);
    };
    assert_accepted(&world, &server.address("writer"), &server.repo, sign);
}

#[test]
fn it_accepts_a_delivery_over_ssh_that_is_signed_with_ssh() {
    let world = World::new();
    let (server, remote) = (SshServer::start(&world), clone(&world, "remote.git", &["--bare"]));
    guard(&world, &remote);
    assert_accepted(&world, &server.address(&remote), &remote, sign_with_ssh);
}

#[test]
fn a_checkouts_own_settings_decide_and_a_key_that_cannot_sign_blocks_the_delivery() {
    let world = World::new();
    sign_with_ssh(&world);
    configure(&world, &[("commit.gpgSign", "false")]);
    world.repo.git(&["config", "commit.gpgSign", "yes"]);
    world.repo.git(&["config", "user.signingKey", "/no/such/key"]);
    let run = submit_as_author(&world, world.repo.address(), &[&one_turn("touch a")]);
    run.card("gates_passed");
    run.cli("approve", &["--yes"]).ok();
    assert_contains(&run.card("merge_blocked")["review"]["detail"], "is set to sign commits, and cannot");
    world.repo.git(&["config", "--unset", "user.signingKey"]);
    run.deliver();
    let signers = format!("gpg.ssh.allowedSignersFile={}/signers", world.folder().display());
    assert_eq!(world.repo.git(&["-c", &signers, "log", "-1", "--format=%G?"]), "G");
}
