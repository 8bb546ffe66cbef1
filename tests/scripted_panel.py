"""Helpers for scripting a discussion whose panelists have plain, numbered personas."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import mootlab


def seat(call):
    found = re.search(r"Speak as: Participant (\d+)", call.prompt)
    return int(found[1]) - 1 if found else None


def says(call, answer, agree=False, **more):
    return call.invent(reasoning=f"note of {seat(call)}", agree=agree, answer=str(answer), **more)


def own_answer(call, **more):
    """Seat i insists on 10 + i."""
    return says(call, 10 + (seat(call) or 0), **more)


class Played:
    """The one episode of a discussion of "What is 0 + 7?"."""

    def __init__(self, study, model=None, rows=None, **options):
        condition = {"method": "discussion", "personas": "nopersona", **options}
        self.result = mootlab.run(study({"it": condition}, n=1, model=model, rows=rows))
        self.episode = self.result.episodes.iloc[0]
        self.notes = json.loads(self.episode.notes)
        self.turns = self.result.turns.set_index("turn")
        self.messages = self.turns[self.turns.step.isin(["draft", "improve"])]
        assert self.episode.status != "crashed", self.episode.error

    def heard(self, turn):
        return list(self.turns.sees[turn])

    def prompt(self, turn):
        return "\n".join(message["content"] for message in json.loads(self.turns.messages[turn]))


@contextmanager
def stand_in(reply=None):
    """A service on loopback that answers with its `reply`, and keeps each query or posted body in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(parse_qs(urlsplit(self.path).query))

        def do_POST(self):
            self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def answer(self, asked):
            server.asked.append(asked)
            server.arrivals.append((time.monotonic(), self.headers["User-Agent"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(server.reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.arrivals = []
        server.asked, server.reply, server.url = [], reply, f"http://127.0.0.1:{server.server_port}/api"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
