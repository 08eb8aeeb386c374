"""What must come of a provider's refusals that last longer than an agent's own retries."""

import time
from datetime import datetime

from checks import Cells, Trial, roster
from product import Run, eventually, expect
from script import Json, Refuse, Say

RESET_SECONDS: int = 8 * 3600


def refused(trial: Trial, refusal: Refuse) -> Run:
    """A pause goes by the agent's name, so this one has a name of its own."""
    agent = roster(trial.preset)[0] | {"name": f"{trial.preset}-{time.monotonic_ns()}"}
    trial.server.script = lambda request: refusal if request.is_main else Say("A title")
    return trial.reconvene.submit({"goal": "Write work.txt", "agents": [agent]})


def first_pause(run: Run) -> Json:
    eventually("the run pauses", lambda: run.events("subtask.paused") or run.status()["review"])
    pauses = run.events("subtask.paused")
    expect(pauses and not run.events("run.failed"), "the run did not pause")
    return pauses[0]


def no_credit(trial: Trial) -> Cells:
    openai = "You exceeded your current quota, please check your plan and billing details."
    refusal = {
        "claude": Refuse(400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        "gemini": Refuse(429, {"code": 429, "message": "Your prepayment credits are depleted."}),
    }.get(trial.preset, Refuse(429, {"type": "insufficient_quota", "code": "insufficient_quota", "message": openai}))
    run = refused(trial, refusal)
    eventually("a card opens", lambda: run.events("subtask.paused") or run.status()["review"])
    expect(not run.events("subtask.paused"), "the run waits for credit")
    card = run.card("setup_failed")
    expect("out of credit" in card["review"]["detail"], f"the card says: {card['review']['detail']}")
    return {"No credit": "card"}


def overloaded(trial: Trial) -> Cells:
    """Only for the two that have errors of their own for it. The others pass on the provider's words."""
    refusals = {
        "claude": Refuse(500, {"type": "api_error", "message": "Something broke."}),
        "codex": Refuse(503, {"code": "server_is_overloaded", "message": "Something broke."}),
    }
    if trial.preset not in refusals:
        return {"Provider fails": "not tried"}
    first_pause(refused(trial, refusals[trial.preset]))
    return {"Provider fails": "paused"}


def stated_reset(trial: Trial) -> Cells:
    """The time is where that agent's provider puts it. Where that is a header, the message does not have it."""
    reset, headers = int(time.time()) + RESET_SECONDS, {"Retry-After": str(RESET_SECONDS)}
    error: Json = {"type": "rate_limit_error", "message": "Rate limit reached."}
    if trial.preset == "claude":
        plan = {"status": "rejected", "reset": str(reset), "representative-claim": "seven_day"}
        headers |= {f"anthropic-ratelimit-unified-{name}": value for name, value in plan.items()}
    elif trial.preset == "codex":
        error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}
    elif trial.preset == "gemini":
        delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{RESET_SECONDS}s"}
        error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Rate limit reached.", "details": [delay]}
    elif trial.preset == "copilot":
        error["message"] = "Rate limit reached. Please try again in 7h59m59s."
    pause = first_pause(refused(trial, Refuse(429, error, headers)))
    late = datetime.fromisoformat(pause["until"]).timestamp() - reset
    expect(-5 < late < 180, f"the pause ends {late:.0f} s after the reset: {pause['reason']}")
    return {"Stated reset": "kept"}
