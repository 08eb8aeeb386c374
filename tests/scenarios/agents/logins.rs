//! Logins that agents refresh, in the formats and with the refusals of the real programs.

use std::fs;

use super::*;

struct Saved {
    preset: &'static str,
    program: &'static str,
    file: &'static str,
    /// Given the access token, the refresh token and the day of the refresh.
    contents: fn(&str, &str, u64) -> Value,
    refusal: &'static str,
}

const CLAUDE: Saved = Saved {
    preset: "claude",
    program: "claude-agent-acp",
    file: ".claude/.credentials.json",
    contents: |access, refresh, day| json!({ "claudeAiOauth": { "accessToken": access, "refreshToken": refresh, "expiresAt": day } }),
    refusal: "Failed to authenticate: OAuth session expired and could not be refreshed",
};
const CODEX: Saved = Saved {
    preset: "codex",
    program: "codex-acp",
    file: ".codex/auth.json",
    contents: |access, refresh, day| {
        let tokens = json!({ "id_token": access, "access_token": access, "refresh_token": refresh });
        json!({ "OPENAI_API_KEY": null, "tokens": tokens, "last_refresh": format!("2026-01-0{day}T00:00:00.5Z") })
    },
    refusal: "Your access token could not be refreshed because your refresh token was already used.",
};
const GEMINI: Saved = Saved {
    preset: "gemini",
    program: "gemini",
    file: ".gemini/oauth_creds.json",
    contents: |access, refresh, day| json!({ "access_token": access, "refresh_token": refresh, "expiry_date": day }),
    refusal: "invalid_grant",
};
const OPENCODE: Saved = Saved {
    preset: "opencode",
    program: "opencode",
    file: ".local/share/opencode/auth.json",
    contents: |access, refresh, day| json!({ "openai": { "type": "oauth", "access": access, "refresh": refresh, "expires": day } }),
    refusal: "Token refresh failed",
};
const QWEN: Saved = Saved {
    preset: "qwen",
    program: "qwen",
    file: ".qwen/subscription_credentials.json",
    contents: |access, refresh, day| json!({ "tokens": { "access_token": access, "refresh_token": refresh, "expiresAt": day } }),
    refusal: "Refresh token expired or invalid.",
};
const ALL: [Saved; 5] = [CLAUDE, CODEX, GEMINI, OPENCODE, QWEN];

impl Saved {
    fn old(&self) -> Value {
        (self.contents)("old-access", "old-refresh", 2)
    }

    fn fresh(&self) -> Value {
        (self.contents)("fresh-access", "fresh-refresh", 3)
    }

    fn sign_in(&self, world: &World, login: &Value) {
        install(world, self.program);
        in_home(world, self.file, &login.to_string());
    }

    fn users(&self, world: &World) -> Value {
        serde_json::from_slice(&fs::read(world.folder().join("user").join(self.file)).unwrap()).unwrap()
    }

    /// An `[[agents]]` table whose `hook` can use `login`, its copy's path, and `lose()`, which fails a refresh.
    fn agent(&self, hook: &str, script: &str) -> String {
        let Self { preset, file, refusal, contents, .. } = self;
        let start = format!(
            "login = Path.home() / {file:?}
def lose():
    login.write_text('{}'); tell('lost-' + name); refuse(-32603, {refusal:?})",
            contents("", "", 1)
        );
        let hooks = hooks(&[("ON_START", &start), (hook, script)]);
        format!("\n[[agents]]\nname = '{preset}'\npreset = '{preset}'\nmodel = 'openai/gpt'\n{hooks}")
    }
}

#[test]
fn only_a_complete_and_newer_login_replaces_the_users() {
    let world = World::new();
    ALL.iter().for_each(|saved| saved.sign_in(&world, &saved.old()));
    let leave = |left: &dyn Fn(&Saved) -> Value| {
        let roster =
            ALL.map(|saved| saved.agent("ON_PROMPT", &format!("login.write_text('{}'); write(1)", left(&saved))));
        world.submit(&[&subtasks("a b c d e"), &roster.concat()]).card("gates_passed");
        ALL.map(|saved| saved.users(&world))
    };
    for (access, refresh, day) in [("", "", 3), ("other", "", 3), ("", "other", 3), ("other", "other", 1)] {
        assert_eq!(leave(&|saved| (saved.contents)(access, refresh, day)), ALL.map(|saved| saved.old()));
    }
    assert_eq!(leave(&|_| json!({ "OPENAI_API_KEY": "a key in its place" })), ALL.map(|saved| saved.old()));
    assert_eq!(leave(&Saved::fresh), ALL.map(|saved| saved.fresh()));
}

#[test]
fn of_two_turns_on_two_workers_the_one_that_loses_a_refresh_goes_on_with_the_winners_login() {
    let world = World::with_worker(&["--slots=1"]);
    let _second = world.start_worker("second", &["--slots=1"]);
    for saved in ALL {
        saved.sign_in(&world, &saved.old());
        let script = format!(
            "if subtask == 'a':
    hold('lost-' + name); login.write_text('{}'); write('won')
elif 'fresh-access' in login.read_text():
    write(f'went on after {{len(history)}} prompt')
else:
    write('began'); lose()",
            saved.fresh()
        );
        let run = world.submit(&[&subtasks("a b"), &saved.agent("ON_PROMPT", &script)]);
        let card = run.card("gates_passed");
        assert_eq!(saved.users(&world), saved.fresh());
        assert_eq!(each(&card["subtasks"], "turns"), json!([1, 1]));
        assert_eq!((run.events("run.failed"), run.decisions()), (json!([]), vec![]));
        assert_contains(run.cli("diff", &[]).ok(), "+began\n+went on after 1 prompt");
    }
}

#[test]
fn a_loser_that_cannot_reopen_its_conversation_starts_a_new_one_with_its_files() {
    let world = World::new();
    CLAUDE.sign_in(&world, &CLAUDE.old());
    let script = "write(len(history))
if 'fresh-access' not in login.read_text():
    (state / session).unlink(); login.unlink(); tell('lost'); sys.exit(1)";
    let run = world.submit(&[&subtasks("a"), &CLAUDE.agent("ON_PROMPT", script)]);
    world.told("lost");
    CLAUDE.sign_in(&world, &CLAUDE.fresh());
    assert_eq!(run.card("gates_passed")["subtasks"][0]["turns"], 1);
    assert_contains(run.cli("diff", &[]).ok(), "+0\n+0");
}

#[test]
fn a_reviewer_a_scribe_a_planner_and_the_doctor_go_on_with_a_login_that_the_user_has_refreshed() {
    let world = World::new();
    let unless_stale = |work: &str| format!("if 'fresh-access' not in login.read_text(): lose()\n{work}");
    let loses_once = |job: &(dyn Fn() + Sync)| {
        CLAUDE.sign_in(&world, &CLAUDE.old());
        std::thread::scope(|scope| {
            scope.spawn(job);
            world.told("lost-claude");
            CLAUDE.sign_in(&world, &CLAUDE.fresh());
        });
        fs::remove_file(world.shared("lost-claude")).unwrap();
        assert_eq!(CLAUDE.users(&world), CLAUDE.fresh());
    };
    let submit = |work: &str, uses: &str| {
        let claude = CLAUDE.agent("ON_PROMPT", &unless_stale(work)) + "roles = []\n";
        world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &claude, uses])
    };
    let locally = |config: String, arguments: &[&str]| {
        world.repo.write("reconvene.toml", config);
        let mut command = world.command(arguments);
        command.args(["--pass-env", "SHARED", "--writable"]).arg(world.shared("")).env("SHARED", world.shared(""));
        Finished::of(&mut command).ok()
    };
    loses_once(&|| {
        let gate = "[[gates]]\nname = 'review'\nkind = 'rubberduck'\nagent = 'claude'";
        submit("say('VERDICT: PASS')", gate).card("gates_passed");
    });
    loses_once(&|| {
        let run = submit("say('LESSON: Go on.')", &(tests(WANTS_A_REVISION) + "\n[scribe]\nagent = 'claude'"));
        run.card("gates_passed");
        run.deliver();
        assert_contains(world.cli(&["notes"]).ok(), "Go on.");
    });
    loses_once(&|| {
        let draft = r#"say('goal = "G"\n[[subtasks]]\nid = "drafted"\nprompt = "A"')"#;
        assert_contains(locally(CLAUDE.agent("ON_PROMPT", &unless_stale(draft)), &["plan", "A goal"]), "drafted");
    });
    loses_once(&|| {
        assert_contains(locally(CLAUDE.agent("ON_OPEN", &unless_stale("")), &["doctor"]), "opens a conversation");
    });
}

#[test]
fn a_login_that_nobody_can_refresh_is_left_as_it_was_and_the_card_says_to_sign_in() {
    let world = World::new();
    CODEX.sign_in(&world, &CODEX.old());
    let card = world.submit(&[&subtasks("a"), &CODEX.agent("ON_PROMPT", "lose()")]).card("setup_failed");
    assert_contains(&card["review"]["detail"], "codex login");
    assert_eq!(CODEX.users(&world), CODEX.old());
    assert_eq!(calls(&world, "codex"), "initialize new set_mode prompt");
}

#[test]
fn each_providers_login_in_one_file_is_judged_alone() {
    let world = World::new();
    let [old, fresh] = [OPENCODE.old(), OPENCODE.fresh()].map(|file| file["openai"].clone());
    let (emptied, key) = ((OPENCODE.contents)("", "", 3)["openai"].clone(), json!({ "type": "api", "key": "mine" }));
    OPENCODE.sign_in(&world, &json!({ "openai": old, "xai": old, "groq": key }));
    let left = json!({ "openai": fresh, "xai": emptied, "added": fresh });
    let script = format!("login.write_text('{left}'); write(1)");
    world.submit(&[&subtasks("a"), &OPENCODE.agent("ON_PROMPT", &script)]).card("gates_passed");
    assert_eq!(OPENCODE.users(&world), json!({ "openai": fresh, "xai": old, "groq": key }));
}
