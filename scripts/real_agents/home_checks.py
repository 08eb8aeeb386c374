"""What people have in their homes beside a login: hooks, and keys with no settings."""

import json

from checks import FEEDBACK, FIRST_ANSWER, Cells, Trial, author, is_revision, remembers
from product import expect
from script import Reply, Request, Say, Shell
from settings import OTHER_PROJECT

GUARD: str = """\
import sys
from rules import BANNED
if BANNED in sys.stdin.read():
    print("Not that.", file=sys.stderr)
    sys.exit(2)
"""


def hook_script(trial: Trial) -> Cells:
    """A guard that imports its rules, a script elsewhere in the home, and one that is gone."""
    # Over ACP, Gemini calls its tools without their hooks.
    if trial.preset not in ("claude", "qwen"):
        return {"Hook script": "not tried"}
    home, folder = trial.reconvene.home, f".{trial.preset}"
    scripts = {f"{folder}/hooks/guard.py": GUARD, f"{folder}/hooks/rules.py": 'BANNED = "banned"', "dotfiles/ok.py": ""}
    for name, content in scripts.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    commands = [f"python3 ~/{folder}/hooks/guard.py", 'python3 "$HOME/dotfiles/ok.py"', "python3 ~/gone.py"]
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": it} for it in commands]}]}

    def script(request: Request) -> Reply:
        results = sum(message.role == "tool" for message in request.messages)
        return Shell(f"echo {('banned', 'allowed')[results]} >> work.txt") if results < 2 else Say("Done.")

    file = home / folder / "settings.json"
    before = file.read_text() if file.exists() else "{}"
    file.write_text(json.dumps(json.loads(before) | {"hooks": hooks}))
    try:
        run = trial.submit(script)
        run.card("gates_passed")
        detail = trial.reconvene.doctor(trial.preset)["detail"]
    finally:
        file.write_text(before)
    expect(run.added_lines() == ["allowed"], f"the commands that ran wrote {run.added_lines()}")
    expect("gone.py" in detail and "older" not in detail, f"doctor says: {detail}")
    return {"Hook script": "runs"}


def bare_key(trial: Trial) -> Cells:
    """A first turn, which looks for the other project, and a revision in place."""
    if trial.preset not in ("claude", "gemini", "qwen"):
        return {"Key alone": "not tried"}

    def script(request: Request) -> Reply:
        if request.is_tool_result or is_revision(request):
            return author(request)
        # In two pieces, or it would find the record of this very command.
        return Shell(f"echo first >> work.txt; grep -rls '{OTHER_PROJECT[:4]}''{OTHER_PROJECT[4:]}' ~ >> work.txt")

    run = trial.submit(script)
    run.card("gates_passed")
    run.call("request-changes", "-m", FEEDBACK)
    run.card("gates_passed")
    expect(run.added_lines() == ["first", "second"], f"the work is {run.added_lines()}")
    expect(remembers(trial.revision_request(), FIRST_ANSWER), "the revision lacks the earlier conversation")
    check = trial.reconvene.doctor(trial.preset)
    expect(check["ok"], f"doctor says: {check['detail']}")
    return {"Key alone": "yes"}
