"""A ticket, taken to delivery with nothing but the requests that the RabbitMQ console's forms make."""

import base64
import json
import shlex
import subprocess
import urllib.parse
import urllib.request
import uuid
from typing import Any

from checks import Cells, Trial, remembers, roster
from product import Reconvene, Run, eventually, expect
from script import Json, Reply, Request, Say, Shell

DRAFT: str = 'goal = "Write work.txt"\n[[subtasks]]\nid = "work"\nprompt = "Write both lines."\n'
QUESTION: str = "What should the second line be?"
ANSWER: str = "Make it the word second."


class Console:
    """With a queue of its own for one run's events."""

    def __init__(self, reconvene: Reconvene) -> None:
        stack = json.loads(reconvene.call("up", "--json"))
        login = urllib.parse.urlsplit(stack["amqp_url"])
        self.login: str = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
        self.url: str = stack["console_url"]
        self.run_id: str = str(uuid.uuid4())
        self.request("PUT", f"queues/%2f/{self.run_id}", {"durable": True})
        self.request("POST", f"bindings/%2f/e/reconvene.events/q/{self.run_id}", {"routing_key": "#"})

    def request(self, method: str, path: str, body: Json) -> list[Json]:
        headers = {"Authorization": f"Basic {self.login}", "Content-Type": "application/json"}
        sent = urllib.request.Request(f"{self.url}/api/{path}", json.dumps(body).encode(), headers, method=method)
        with urllib.request.urlopen(sent) as response:
            answer: Any = json.loads(response.read() or "[]")
        return answer if isinstance(answer, list) else [answer]

    def publish(self, key: str, **body: object) -> None:
        payload = json.dumps({"run_id": self.run_id, **body})
        message = {"routing_key": key, "payload": payload, "payload_encoding": "string", "properties": {}}
        expect(self.request("POST", "exchanges/%2f/reconvene/publish", message)[0]["routed"], f"{key} is not routed")

    def event(self, kind: str) -> Json:
        """The payload of the run's next event of this type."""

        def look() -> Json | None:
            options = {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}
            while messages := self.request("POST", f"queues/%2f/{self.run_id}/get", options):
                event: Json = json.loads(messages[0]["payload"])
                if (event["runId"], event["type"]) == (self.run_id, kind):
                    return dict(event["payload"])
            return None

        return eventually(f"there is the event {kind}", look)

    def card(self, reason: str) -> Json:
        card = self.event("coordinator.assembly_review_requested")
        expect(card["reason"] == reason, f"the card is {card['reason']}, and not {reason}")
        return card


def plans_and_asks(request: Request) -> Reply:
    if not request.is_main:
        return Say("A title")
    if "reconvene-draft.toml" in request.newest_user_text:
        return (
            Say("It is drafted.")
            if request.is_tool_result
            else Shell(f"echo {shlex.quote(DRAFT)} > reconvene-draft.toml")
        )
    if ANSWER in request.newest_user_text:
        return Say("It is done.") if request.is_tool_result else Shell("echo second >> work.txt")
    return (
        Say(f"I wrote one line.\n\nQUESTION: {QUESTION}") if request.is_tool_result else Shell("echo first > work.txt")
    )


def ticket(trial: Trial) -> Cells:
    trial.server.requests.clear()
    trial.server.script = plans_and_asks
    console, repo = Console(trial.reconvene), trial.reconvene.repository()
    trial.reconvene.runs.append(Run(trial.reconvene, console.run_id))
    console.publish("run", repo=str(repo), goal="Write work.txt", draft="review", agents=roster(trial.preset))
    expect("`work`" in console.card("plan_review")["detail"], "the card lacks the plan")
    console.publish("steer", kind="start")
    expect(console.event("subtask.question")["question"] == QUESTION, "the question is another")
    console.card("question")
    console.publish("steer", kind="answer", subtask_id="work", instruction=ANSWER)
    console.publish("review", approved=True, tree_hash=console.card("gates_passed")["treeHash"])
    commit = console.event("coordinator.assembly_completed")["commitHash"]
    trial.reconvene.runs.pop()
    delivered = subprocess.check_output(["git", "show", f"{commit}:work.txt"], cwd=repo, text=True)
    expect(delivered == "first\nsecond\n", f"the delivered file holds {delivered!r}")
    answered = next(it for it in trial.server.requests if it.is_main and ANSWER in it.newest_user_text)
    expect(remembers(answered, QUESTION), "the answer came in a new conversation")
    return {"Ticket, plan and question": "yes"}
