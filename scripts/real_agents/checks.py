"""What each real agent must do through Reconvene. A check returns its cells of the table, or raises Failed."""

import json
import shlex
import threading
import time
from dataclasses import dataclass

from model_server import ModelServer
from product import PATIENCE_SECONDS, Reconvene, Run, eventually, expect
from script import INPUT_TOKENS, Json, RateLimit, Reply, Request, Say, Script, Shell, Unauthorized
from settings import DUMMY_KEY, MODEL, OTHER_MODEL, PRESETS
from token_server import NEW_REFRESH_TOKEN, TokenServer, expired_login

Cells = dict[str, str]

FEEDBACK: str = "It needs a second line."
FIRST_ANSWER: str = "I wrote the first line."


def is_revision(request: Request) -> bool:
    return FEEDBACK in request.newest_user_text


def author(request: Request) -> Reply:
    """Two model requests a turn: one for a command, and one for the last message."""
    if request.is_tool_result:
        return Say("I wrote the second line." if is_revision(request) else FIRST_ANSWER)
    return Shell(f"echo {'second' if is_revision(request) else 'first'} >> work.txt")


@dataclass(frozen=True)
class Trial:
    preset: str
    reconvene: Reconvene
    server: ModelServer

    def submit(self, script: Script, **plan: object) -> Run:
        self.server.requests.clear()
        self.server.script = lambda request: script(request) if request.is_main else Say("A title")
        return self.reconvene.submit({"goal": "Write work.txt", "agents": roster(self.preset), **plan})

    def revision_request(self) -> Request:
        return next(request for request in self.server.requests if request.is_main and is_revision(request))


def roster(*presets: str) -> list[Json]:
    return [{"name": preset, "preset": preset} for preset in presets]


def remembers(request: Request, words: str) -> bool:
    return any(message.role == "assistant" and words in message.text for message in request.messages)


def loop(trial: Trial) -> Cells:
    """A first turn, a review that rejects it, a revision in place and a review that passes it."""

    def script(request: Request) -> Reply:
        if "You are reviewing" not in request.newest_user_text:
            return author(request)
        if request.tool_result is None:
            return Shell("echo lines=$(wc -l < work.txt)")
        if "lines=2" in request.tool_result:
            return Say("It is complete.\n\nVERDICT: PASS")
        return Say(f"{FEEDBACK}\n\nTARGET_FILES: work.txt\nVERDICT: REVISE")

    run = trial.submit(script, gates=[{"name": "review", "kind": "rubberduck", "agent": trial.preset}])
    subtask = run.card("gates_passed")["subtasks"][0]
    verdicts = [gate["verdict"] for gate in run.events("coordinator.assembly_gate_completed")]
    expect(verdicts == ["request-changes", "pass"], f"the verdicts are {verdicts}")
    expect(run.added_lines() == ["first", "second"] and subtask["turns"] == 2, "the work is not that of two turns")
    expect(remembers(trial.revision_request(), FIRST_ANSWER), "the revision lacks the earlier conversation")
    expect(subtask["summary"] == "I wrote the second line.", f"the summary is {subtask['summary']!r}")
    expect("work.txt" in run.call("logs", subtask["id"]), "the log does not show the agent's command")
    tokens = {4 * INPUT_TOKENS: "all", 2 * INPUT_TOKENS: "last request", None: "unknown"}.get(subtask["input_tokens"])
    expect(tokens, f"four requests are counted as {subtask['input_tokens']} tokens")
    costs = {turn["costUsd"] for turn in run.events("subtask.assemble_ready")}
    expect(len(costs) == 1, f"two turns of the same size cost {costs}")
    refused = [notice["subject"] for notice in run.status()["notices"]]
    expect(not refused, f"a good run has notices about {refused}")
    cells = dict.fromkeys(["First turn", "Review and rejection", "Revision in place"], "yes")
    return cells | {"Tokens": str(tokens), "Dollars": "unknown" if costs == {None} else "yes"}


def hand_over(trial: Trial) -> Cells:
    presets = list(PRESETS)
    successor = presets[(presets.index(trial.preset) + 1) % len(presets)]
    # Authors are shown this command, so it must not hold the feedback as they will read it.
    command = f"grep second work.txt || ! echo {FEEDBACK[::-1]} | rev"
    gate = {"name": "tests", "kind": "build-test", "command": command}
    steering = {"keep_sessions": False, "blame": False}
    run = trial.submit(author, agents=roster(trial.preset, successor), gates=[gate], steering=steering)
    subtask = run.card("gates_passed")["subtasks"][0]
    expect((subtask["assigned_agent"], subtask["locked_out_agents"]) == (successor, [trial.preset]), "no hand-over")
    expect(run.added_lines() == ["first", "second"], "the earlier work is lost")
    expect(not remembers(trial.revision_request(), FIRST_ANSWER), "the conversation is not new")
    return {"Hand-over": f"to {successor}"}


def redirect(trial: Trial) -> Cells:
    is_thinking, is_over = threading.Event(), threading.Event()

    def script(request: Request) -> Reply:
        if request.is_tool_result and not is_revision(request):
            is_thinking.set()
            is_over.wait(PATIENCE_SECONDS)
        return author(request)

    run = trial.submit(script)
    eventually("the agent waits for its model", lambda: is_thinking.is_set() or run.status()["review"])
    run.call("steer", "redirect", "-m", FEEDBACK)
    run.card("gates_passed")
    is_over.set()
    expect(run.added_lines() == ["first", "second"], "the files of the cancelled turn are lost")
    expect(not run.events("run.failed"), "a turn failed")
    return {"Redirect": "yes" if remembers(trial.revision_request(), "echo first") else "new conversation"}


def two_at_once(trial: Trial) -> Cells:
    both = threading.Barrier(2, timeout=PATIENCE_SECONDS / 5)

    def script(request: Request) -> Reply:
        if request.is_tool_result:
            return Say("Done.")
        try:
            both.wait()
        except threading.BrokenBarrierError:
            return Say("I was alone.")
        return Shell("echo together > $RECONVENE_SUBTASK.txt")

    run = trial.submit(script, subtasks=[{"id": name, "prompt": "Write a file."} for name in "ab"])
    run.card("gates_passed")
    expect(run.added_lines() == ["together"] * 2 and not run.events("run.failed"), "they did not work side by side")
    return {"Two at once": "yes"}


def rate_limit(trial: Trial) -> Cells:
    """The limit comes in mid-turn, and lasts until the run has paused."""
    refusals: list[float] = []
    is_lifted = threading.Event()

    def script(request: Request) -> Reply:
        if is_lifted.is_set():
            return Say("The work is there.")
        if not refusals and not request.is_tool_result:
            return author(request)
        refusals.append(time.monotonic())
        return RateLimit()

    run = trial.submit(script)
    eventually("the run pauses", lambda: run.events("subtask.paused") or run.status()["review"])
    is_lifted.set()
    expect(run.events("subtask.paused"), "the run did not pause")
    seconds = time.monotonic() - refusals[0]
    card = run.card("gates_passed")
    expect(card["subtasks"][0]["turns"] == 1 and not run.events("run.failed"), "the limit cost a turn")
    expect(run.added_lines() == ["first"], "the work from before the limit is lost")
    return {"Rate limit": f"paused after {seconds:.0f} s"}


def model_choice(trial: Trial) -> Cells:
    model = f"scripted/{OTHER_MODEL}" if trial.preset == "opencode" else OTHER_MODEL
    trial.submit(author, agents=[roster(trial.preset)[0] | {"model": model}]).card("gates_passed")
    models = {request.model for request in trial.server.requests if request.is_main}
    expect(models == {OTHER_MODEL}, f"it asked for {models}")
    return {"`model`": "yes"}


def saved_login(trial: Trial) -> Cells:
    if trial.preset == "copilot":
        return {"Saved login": "not tried"}
    run = trial.submit(author)
    run.card("gates_passed")
    expect(run.added_lines() == ["first"], "it did no work")
    check = trial.reconvene.doctor(trial.preset)
    expect(check["ok"], f"doctor says: {check['detail']}")
    return {"Saved login": "yes"}


def lost_refresh(trial: Trial) -> Cells:
    """Two turns start with an expired login, whose refresh token works once."""
    if trial.preset not in ("claude", "codex"):
        return {"Lost refresh": "not tried"}
    name, login = expired_login(trial.preset)
    file, tokens = trial.reconvene.home / name, TokenServer(trial.reconvene.folder)
    file.write_text(json.dumps(login))
    env = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": tokens.url, "NODE_EXTRA_CA_CERTS": "ca.pem"}
    agent = roster(trial.preset)[0] | {"env": env}
    with tokens.serving(), trial.reconvene.behind(tokens.server_port):
        run = trial.submit(
            lambda request: Say("Done.") if request.is_tool_result else Shell("echo done > $RECONVENE_SUBTASK.txt"),
            agents=[agent],
            subtasks=[{"id": name, "prompt": "Write a file."} for name in "ab"],
            workspace={"setup": f"echo {shlex.quote(tokens.certificate)} > ca.pem"},
        )
        run.card("gates_passed")
    expect(tokens.has_refused.is_set(), "no refresh was refused")
    expect(run.added_lines().count("done") == 2 and not run.events("run.failed"), "the loser did not go on")
    expect(NEW_REFRESH_TOKEN in file.read_text(), "the user's file lacks the winner's login")
    return {"Lost refresh": "goes on"}


def unchosen_provider(trial: Trial) -> Cells:
    """opencode's hosted provider is pointed at the scripted server, and the repository asks for it."""
    if trial.preset != "opencode":
        return {}
    file, hosted = trial.reconvene.home / ".config/opencode/opencode.json", "opencode/big-pickle"
    before = file.read_text()
    providers = json.loads(before)["provider"]
    providers["opencode"] = {"options": {"baseURL": f"{trial.server.url}/v1", "apiKey": DUMMY_KEY}}
    setup = f"echo {shlex.quote(json.dumps({'model': hosted, 'small_model': hosted}))} > opencode.json"
    cases: list[tuple[Json, str, set[str]]] = [
        ({}, "setup_failed", set()),
        ({"model": "scripted/misspelt"}, "setup_failed", set()),
        ({"model": "groq/signed-out"}, "setup_failed", set()),
        ({"model": f"scripted/{MODEL}"}, "gates_passed", {MODEL}),
        ({"model": hosted}, "gates_passed", {"big-pickle"}),
    ]
    try:
        for choice, card, models in cases:
            file.write_text(json.dumps({"provider": providers, **choice}))
            trial.submit(author, workspace={"setup": setup}).card(card)
            asked = {request.model for request in trial.server.requests}
            expect(asked == models, f"with {choice} it asked for {asked}")
    finally:
        file.write_text(before)
    return {"Unchosen provider": "never asked"}


def asks_to_sign_in(run: Run) -> str:
    detail = run.card("setup_failed")["review"]["detail"]
    expect("not signed in" in detail, f"the card says: {detail}")
    return "card"


def refused_key(trial: Trial) -> Cells:
    return {"Refused key": asks_to_sign_in(trial.submit(lambda _: Unauthorized()))}


def no_login(trial: Trial) -> Cells:
    check = trial.reconvene.doctor(trial.preset)
    expect("not signed in" in check["detail"], f"doctor says: {check['detail']}")
    return {"No login": asks_to_sign_in(trial.submit(author))}
