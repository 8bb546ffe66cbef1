"""Teams in the scenario benchmark's format, and scripted replies for them."""

import json
import re
from collections import defaultdict
from pathlib import Path

from simulator import Raw


def tool(group, action, argument="name"):
    def form(required, **fields):
        properties = {name: {"data_type": kind, "required": []} for name, kind in fields.items()}
        return {"data_type": "object", "properties": properties, "required": required}

    schemas = {
        "input_schema": form([argument], **{argument: "string"}, depth="integer"),
        "output_schema": form([], place="string"),
    }
    return {"tool_name": group, "actions": [{"name": action, "description": "Looks.", **schemas}]}


def agent(name, leads=(), tools=()):
    links = [{"agent_id": other, "scenario": "helps"} for other in leads]
    return {"agent_id": name, "agent_instruction": f"I am {name}.", "tools": list(tools), "reachable_agents": links}


def team_folder(agents, assertions):
    """One scenario for each list of assertions."""
    folder = Path("office")
    folder.mkdir(exist_ok=True)
    team = {"agents": agents, "primary_agent_id": agents[0]["agent_id"], "human_id": "User"}
    scenarios = [
        {"scenario": "Secret goal", "input_problem": f"Request {i}", "assertions": own, "route": agents[0]["agent_id"]}
        for i, own in enumerate(assertions)
    ]
    (folder / "agents.json").write_text(json.dumps(team))
    (folder / "scenarios_30.json").write_text(json.dumps({"scenarios": scenarios}))
    return folder


def send(recipient, content):
    return "send_message", {"recipient": recipient, "content": content}


def calls(*made):
    """A step that makes these (name, arguments) calls, in whichever protocol is asked for."""

    def reply(call):
        if call.schema:
            return {"calls": [{"name": name, "arguments": arguments} for name, arguments in made], "reply": ""}
        functions = [{"name": name, "arguments": it if isinstance(it, str) else json.dumps(it)} for name, it in made]
        sent = [{"id": f"c{i}", "type": "function", "function": function} for i, function in enumerate(functions)]
        return Raw({"content": None, "tool_calls": sent}, "tool_calls")

    return reply


def verdicts(answer):
    return lambda call: {name: {"evidence": "Seen.", "verdict": answer} for name in call.fields}


class Script:
    """Each party's replies: a list, in the order of its own dialogue, or a function of the call.

    An agent is known by its instruction. The judge's prompts are kept under "judge" and the first letter of its claims.
    """

    def __init__(self, **parts):
        self.parts = {"judge": verdicts("TRUE"), "tool": lambda call: {"result": {"place": "top"}}, "user": []} | parts
        self.prompts = defaultdict(list)

    def __call__(self, call):
        if "Say OK." in call.prompt:  # the client's control call
            return None
        roles = {"a1": "judge", "result": "tool", "done": "user", "route": "router"}
        party = roles.get((call.fields or [""])[0]) or re.match(r"I am (\w+)", call.prompt)[1]
        claim = re.search(r"^a1: (.)", call.prompt, re.M)
        self.prompts[f"judge {claim[1]}" if party == "judge" else party].append(call.prompt)
        reply = self.parts[party]
        if isinstance(reply, list):
            said = sum(message["role"] == "assistant" for message in call.body["messages"])
            index = len(self.prompts[party]) - 1 if party == "user" else said
            reply = reply[index] if index < len(reply) else {"done": True}
        reply = reply(call) if callable(reply) else reply
        return {"reply": reply} if isinstance(reply, str) and "reply" in call.fields else reply
