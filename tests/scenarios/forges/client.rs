//! The forge client, against each forge.

use reconvene::forge::{Author, Comment, CommentKind, Forge, ForgeError, Project, Request, RequestState};
use reqwest::Method;

use super::*;

const BRANCH: &str = "work/a+b#1";

/// A forge with the branch `BRANCH`, which adds five lines in `a.txt`, and a client for it.
pub struct Scene<F> {
    pub forge: F,
    pub client: Forge,
    pub world: World,
}

impl<F: TestForge> Scene<F> {
    pub fn new() -> Self {
        let world = World::without_worker();
        let forge = F::new(&world);
        let scene = Self { client: Forge::new(forge.flag().parse().unwrap(), &forge.token()).unwrap(), forge, world };
        scene.push("a.txt", "one\ntwo\nthree\nfour\nfive\n");
        scene
    }

    /// With `BRANCH` as request 1.
    pub fn opened() -> Self {
        let scene = Self::new();
        scene.open(BRANCH).unwrap();
        scene
    }

    pub fn project(&self) -> Project<'_> {
        self.client.project(&self.forge.repo_url().parse().unwrap()).unwrap()
    }

    pub fn comments(&self) -> Vec<Comment> {
        block_on(self.project().comments(1)).unwrap()
    }

    fn open(&self, branch: &str) -> Result<Request, ForgeError> {
        block_on(self.project().open(branch, "main", "A title", "A body"))
    }

    fn push(&self, path: &str, contents: &str) -> String {
        let commit = self.world.repo.commit(&[(path, contents)]);
        self.world.repo.git(&["push", &self.forge.repo_url(), &format!("main:refs/heads/{BRANCH}")]);
        commit
    }

    fn comment(&self, body: &str) -> Comment {
        self.comments().into_iter().find(|comment| &*comment.body == body).unwrap()
    }

    fn may_write(&self, login: &str) -> Result<bool, ForgeError> {
        block_on(self.project().may_write(&Author { login: login.into(), is_bot: false }))
    }

    /// Each as its name and its output.
    fn failures(&self, commit: &str) -> Vec<String> {
        let failed = block_on(self.project().failed_checks(commit.parse().unwrap())).unwrap();
        failed.iter().map(|check| format!("{}: {}", check.name, check.output)).collect()
    }
}

on_both_forges!(
    a_request_is_opened_once_and_followed_until_it_is_merged,
    requests_are_found_on_any_page_and_in_any_state,
    a_line_comment_keeps_its_place_and_is_answered_in_its_thread,
    a_request_for_changes_stands_until_it_is_withdrawn,
    a_draft_is_neither_read_nor_published,
    only_people_with_write_access_may_write,
    only_the_newest_status_of_each_name_counts,
    an_unknown_token_is_waited_out_and_never_shown,
);

fn a_request_is_opened_once_and_followed_until_it_is_merged<F: TestForge>() {
    let scene = Scene::<F>::new();
    let (forge, project) = (&scene.forge, scene.project());
    assert_eq!(block_on(project.find(BRANCH)), Ok(None));
    let opened = scene.open(BRANCH).unwrap();
    assert_eq!((opened.number, opened.state, opened.head.to_string()), (1, RequestState::Open, scene.world.repo.tip()));
    assert!(opened.url.starts_with("http://127.0.0.1:") && opened.url.ends_with("/1"), "{opened:?}");
    let Err(ForgeError::Refused { reason }) = scene.open(BRANCH) else { panic!("it was not refused") };
    assert_contains(reason, "already exists");
    assert!(matches!(block_on(project.request(9)), Err(ForgeError::Refused { .. })));

    block_on(project.describe(1, "Another body")).unwrap();
    let head = scene.push("b.txt", "more\n");
    until("the push shows", || block_on(project.open_requests()).unwrap()[0].head.to_string() == head);
    forge.merge(1);
    let (title, body) = ("A title".into(), "Another body".into());
    assert_eq!(forge.requests(), [SeenRequest { number: 1, title, body, head, state: "merged" }]);

    let commit = scene.world.repo.git(&["ls-remote", &forge.repo_url(), "refs/heads/main"])[..40].parse().unwrap();
    scene.world.repo.git(&["push", &forge.repo_url(), "--delete", BRANCH]);
    assert_eq!(block_on(project.request(1)).unwrap().state, RequestState::Merged { commit });
    assert_eq!(block_on(project.find(BRANCH)).unwrap().unwrap().state, RequestState::Merged { commit });
    assert_eq!(block_on(project.open_requests()), Ok(vec![]));
}

fn requests_are_found_on_any_page_and_in_any_state<F: TestForge>() {
    let scene = Scene::<F>::opened();
    let project = scene.project();
    scene.forge.close(1);
    assert_eq!(block_on(project.find(BRANCH)).unwrap().unwrap().state, RequestState::Closed);
    scene.open(BRANCH).unwrap();
    scene.world.repo.git(&[
        "push",
        &scene.forge.repo_url(),
        "main:refs/heads/a",
        "main:refs/heads/b",
        "main:refs/heads/c",
    ]);
    for branch in ["a", "b", "c"] {
        scene.open(branch).unwrap();
    }
    let open = block_on(project.open_requests()).unwrap();
    assert_eq!(open.iter().map(|request| request.number).collect::<Vec<_>>(), [2, 3, 4, 5]);
    assert_eq!(block_on(project.find(BRANCH)).unwrap().unwrap().number, 2);
    assert_eq!(block_on(project.find("work")), Ok(None));
}

fn a_line_comment_keeps_its_place_and_is_answered_in_its_thread<F: TestForge>() {
    let scene = Scene::<F>::new();
    let forge = &scene.forge;
    let commit = scene.push("b.txt", "So that the head is not the commit that wrote the lines\n").parse().ok();
    scene.open(BRANCH).unwrap();
    for line in 1..=4 {
        forge.line_comment(Who::Reviewer, 1, "a.txt", line, &format!("On {line}"));
    }
    forge.line_comment(Who::Owner, 1, "a.txt", 2, "Agreed");
    forge.resolve(1, "a.txt", 4);
    scene.push("a.txt", "zero\none\n2\nthree\nfour\nfive\n");
    forge.line_comment(Who::Reviewer, 1, "a.txt", 4, "On the new 4");

    let reply = block_on(scene.project().reply(1, &scene.comment("Agreed"), "Done")).unwrap();
    assert_eq!(scene.comment("Done").id, reply);
    let on = |line, quoted: &str, is_resolved| CommentKind::Line {
        thread: scene.comment(&format!("On {line}")).id,
        path: "a.txt".into(),
        line: Some(line),
        commit,
        quoted: quoted.into(),
        is_resolved,
    };
    let comments = scene.comments();
    let bodies: Vec<_> = comments.iter().map(|comment| &*comment.body).collect();
    assert_eq!(bodies, ["On 1", "On 2", "On 3", "On 4", "Agreed", "On the new 4", "Done"]);
    let second = on(2, "two", false);
    assert_eq!([&comments[1].kind, &comments[4].kind, &comments[3].kind], [&second, &second, &on(4, "four", true)]);
    assert!(matches!(&comments[5].kind, CommentKind::Line { is_resolved: false, quoted, .. } if &**quoted == "three"));
    assert!(matches!(&comments[6].kind, CommentKind::Line { thread, .. } if *thread == comments[1].id));
    assert_eq!(forge.comment_bodies(1)[6], SeenComment { body: "Done".into(), place: Some(("a.txt".into(), 2)) });
}

fn a_request_for_changes_stands_until_it_is_withdrawn<F: TestForge>() {
    let scene = Scene::<F>::opened();
    let forge = &scene.forge;
    let standing = || -> Vec<_> {
        let reviews = scene.comments().into_iter().filter(|comment| comment.kind == CommentKind::ChangesRequested);
        reviews.map(|comment| comment.body.to_string()).collect()
    };
    forge.request_changes(Who::Reviewer, 1, "First");
    forge.approve(Who::Stranger, 1);
    assert_eq!(standing(), ["First"]);
    let reply = block_on(scene.project().reply(1, &scene.comment("First"), "Done")).unwrap();
    assert_eq!((scene.comment("Done").id, scene.comment("Done").kind), (reply, CommentKind::Note));
    forge.approve(Who::Reviewer, 1);
    forge.request_changes(Who::Reviewer, 1, "Second");
    assert_eq!(standing(), ["Second"]);
    forge.dismiss_reviews(1);
    assert!(standing().is_empty());
}

fn a_draft_is_neither_read_nor_published<F: TestForge>() {
    let scene = Scene::<F>::opened();
    scene.forge.draft_comment(Who::Stranger, 1, "a.txt", 1, "Not yet");
    scene.forge.draft_comment(Who::Owner, 1, "a.txt", 2, "Nor this");
    scene.forge.line_comment(Who::Reviewer, 1, "a.txt", 3, "Why?");
    block_on(scene.project().reply(1, &scene.comment("Why?"), "Because")).unwrap();
    assert_eq!(scene.comments().len(), 2);
    assert_eq!(scene.forge.comment_bodies(1)[1..], [SeenComment { body: "Because".into(), place: None }]);
}

fn only_people_with_write_access_may_write<F: TestForge>() {
    let scene = Scene::<F>::opened();
    for who in Who::ALL {
        scene.forge.note(who, 1, "A note");
    }
    let may_write = |comment: &Comment| block_on(scene.project().may_write(&comment.author)).unwrap();
    assert_eq!(scene.comments().iter().map(may_write).collect::<Vec<_>>(), [true, true, false, false]);
    for login in ["unknown", "", "..", "reviewer/permission?", "reviewer?"] {
        assert_eq!(scene.may_write(login), Ok(false), "{login}");
    }
}

fn only_the_newest_status_of_each_name_counts<F: TestForge>() {
    let scene = Scene::<F>::new();
    let commit = scene.world.repo.tip();
    assert!(scene.failures(&commit).is_empty());
    for (name, ok) in [("a", false), ("b", true), ("c", false), ("d", true), ("e", false), ("b", false), ("c", true)] {
        scene.forge.set_status(&commit, name, ok, &format!("Words of {name}"));
    }
    assert_eq!(scene.failures(&commit), ["a: Words of a", "b: Words of b", "e: Words of e"]);
}

fn an_unknown_token_is_waited_out_and_never_shown<F: TestForge>() {
    let mut scene = Scene::<F>::new();
    let token = "0123456789".repeat(4);
    scene.client = Forge::new(scene.forge.flag().parse().unwrap(), &token).unwrap();
    let Err(ForgeError::Unavailable { reason, until: None }) = scene.open(BRANCH) else { panic!("it is no outage") };
    assert!(reason.contains("RECONVENE_FORGE_TOKEN") && !reason.contains(&token), "{reason}");
}

#[test]
fn on_gitea_a_team_that_writes_counts_and_one_that_reads_does_not() {
    let mut scene = Scene::<Gitea>::new();
    scene.forge.add_team("write", &[Who::Owner, Who::Bot]);
    scene.forge.add_team("read", &[Who::Stranger]);
    assert_eq!(scene.may_write("bot"), Ok(true));
    assert_contains(scene.may_write("stranger").unwrap_err(), "an administrator of the repository");

    scene.forge.as_admin(Method::PUT, "/collaborators/owner", json!({ "permission": "admin" }));
    scene.client = Forge::new(scene.forge.flag().parse().unwrap(), &scene.forge.token()).unwrap();
    assert_eq!(["bot", "reviewer", "stranger"].map(|login| scene.may_write(login).unwrap()), [true, true, false]);
}

#[test]
fn on_gitea_a_branch_of_the_same_name_in_a_fork_is_not_ours() {
    let scene = Scene::<Gitea>::new();
    scene.forge.post(Who::Stranger, "/forks", json!({}));
    let request = json!({ "head": format!("stranger:{BRANCH}"), "base": "main", "title": "From a fork" });
    scene.forge.post(Who::Stranger, "/pulls", request);
    assert_eq!(block_on(scene.project().find(BRANCH)), Ok(None));
}

#[test]
fn on_github_a_comment_may_be_on_several_lines_a_removed_one_or_a_file() {
    let scene = Scene::<GitHub>::opened();
    let forge = &scene.forge;
    forge.line_comment(Who::Reviewer, 1, "a.txt", 3, "Several");
    forge.amend_comment(1, "original_start_line", json!(2));
    forge.line_comment(Who::Reviewer, 1, "a.txt", 2, "Removed");
    forge.amend_comment(1, "side", json!("LEFT"));
    forge.amend_comment(1, "diff_hunk", json!("@@ -1,2 +1,1 @@\n kept\n-gone"));
    forge.line_comment(Who::Reviewer, 1, "a.txt", 1, "File");
    forge.amend_comment(1, "subject_type", json!("file"));
    forge.amend_comment(1, "user", Value::Null);
    let place = |comment: &Comment| match &comment.kind {
        CommentKind::Line { line, quoted, .. } => json!([line, quoted]),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        scene.comments().iter().map(place).collect::<Value>(),
        json!([[3, "two\nthree"], [null, "gone"], [null, ""]])
    );
}

#[test]
fn on_github_a_failed_check_run_comes_with_its_annotations() {
    let scene = Scene::<GitHub>::new();
    let (forge, commit) = (&scene.forge, scene.world.repo.tip());
    for name in ["success", "cancelled", "skipped", "neutral"] {
        forge.add_check_run(&commit, name, Some("failure"), "", &[]);
        forge.add_check_run(&commit, name, Some(name), "", &[]);
    }
    forge.add_check_run(&commit, "running", None, "", &[]);
    forge.add_check_run(&commit, "slow", Some("timed_out"), &"word ".repeat(10_000), &[]);
    let annotations = [(".github", 9, "Exit code 1"), ("a.txt", 1, "x"), ("a.txt", 2, "y"), ("b.txt", 3, "z")];
    forge.add_check_run(&commit, "tests", Some("failure"), "Two failed", &annotations);

    let [slow, tests] = &block_on(scene.project().failed_checks(commit.parse().unwrap())).unwrap()[..] else {
        panic!("{:?}", scene.failures(&commit))
    };
    assert!(slow.output.len() <= 16_000 && slow.output.ends_with("/runs/10"));
    assert_contains(&tests.output, "Two failed\n\n.github:9: Exit code 1\na.txt:1: x\na.txt:2: y\nb.txt:3: z\n\nhttp");
    assert_eq!(json!(tests.files), json!(["a.txt", "b.txt"]));
}
