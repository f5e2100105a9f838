"""A loopback server between the client and a site. It can lose or replace single answers."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = f"{self.command} {self.path.removeprefix('/api/v1/')}"
        self.server.calls.append(call)
        fault = next((each for each in self.server.faults if call.startswith(each[0])), None)
        if fault:
            self.server.faults.remove(fault)
        (fault[1] if fault else pass_on)(self, lambda: self.forward(body))

    do_POST = do_GET

    def forward(self, body):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.site_port)) as site:
            site.request(self.command, self.path, body or None, dict(self.headers))
            answer = site.getresponse()
            return answer.status, answer.read()

    def answer(self, status, content, length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def pass_on(handler, forward):
    handler.answer(*forward())


def lose_answer(then=lambda: None):
    return lambda handler, forward: (forward(), then())


def lose_request(handler, forward):
    pass


def break_off(handler, forward):
    status, content = forward()
    handler.answer(status, content[: len(content) // 2], len(content))


def answer_with(status, content=b"", **headers):
    return lambda handler, forward: handler.answer(status, content, **headers)


class Proxy(ThreadingHTTPServer):
    def __init__(self, site_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site_port, self.calls, self.faults = site_port, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def once(self, call, fault):
        """For the next call that starts so, such as `POST tasks/`."""
        self.faults.append((call, fault))


@contextmanager
def proxy_to(site):
    with Proxy(site.port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
