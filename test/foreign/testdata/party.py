"""STOMP clients. foreign.go is the other end."""
import base64
import collections
import contextlib
import json
import logging
import queue
import sys
import threading
import time

import stomp

FIELDS = {"content-type": "ContentType", "correlation-id": "CorrelationID", "reply-to": "ReplyTo"}
STEERING = {"subscription", "message-id", "amqp-message-id", "destination", "content-length", "persistent", "priority",
            "timestamp", "expires", "expiration", "ack", "redelivered"}
WRITING = threading.Lock()


class Party(stomp.ConnectionListener):
    def __init__(self, name):
        self.name, self.outcomes = name, queue.Queue()

    def write(self, **line):
        with WRITING:
            print(json.dumps({"Client": self.name, **line}), flush=True)

    def serve(self, call):
        try:
            self.write(Address=getattr(self, call["Call"])(call["Address"], call["Note"]))
        except Exception as e:
            self.write(Error=repr(e))

    def wait(self):
        if failure := self.outcomes.get():
            raise RuntimeError(failure)

    def dial(self, address, _):
        host, port = address.split(":")
        self.conn = stomp.Connection12([(host, int(port))], auto_decode=False, auto_content_length=False, reconnect_attempts_max=1,
                                       reconnect_sleep_initial=0)
        self.conn.set_listener("", self)
        self.conn.connect()
        self.wait()

    def subscribe(self, topic, _):
        self.conn.subscribe("/topic/" + topic, "1", receipt="r")
        self.wait()

    def take(self, name, _):
        self.conn.subscribe("/queue/" + name, "1", ack="client-individual", receipt="r")
        self.wait()

    def listen(self, *_):
        return "/temp-queue/answers"  # Naming it in reply-to subscribes to it.

    def publish(self, topic, note):
        self.reply("/topic/" + topic, note)

    def put(self, name, note):
        self.reply("/queue/" + name, note)

    def reply(self, to, note):
        note = collections.defaultdict(lambda: None, note)
        body = base64.b64decode(note["Body"] or "")
        headers = {**(note["Headers"] or {}), **(note["Numbers"] or {}), "persistent": "true", "receipt": "r"}
        headers.update({name: note[field] for name, field in FIELDS.items() if note[field]})
        if not note["Text"]:
            headers["content-length"] = len(body)
        if note["TTL"]:
            headers["expiration"] = note["TTL"]
        self.conn.send(to, body, headers=headers)
        self.wait()

    def close(self, *_):
        del parties[self.name]
        self.conn.transport.disconnect_socket()

    def on_connected(self, _):
        self.outcomes.put(None)

    def on_receipt(self, _):
        self.outcomes.put(None)

    def on_error(self, frame):
        self.outcomes.put(frame.headers["message"])

    def on_disconnected(self):
        self.outcomes.put("disconnected")
        self.write(Lost=True)

    def on_message(self, frame):
        headers = frame.headers
        note = {field: headers.get(name) for name, field in FIELDS.items()}
        note["Text"] = "content-length" not in headers or (note["ContentType"] or "").startswith(("text/", "application/json"))
        note["Headers"] = {name: value for name, value in headers.items() if name not in STEERING and name not in FIELDS}
        if expires := int(headers["expires"]):
            note["TTL"] = max(1, expires - int(time.time() * 1000))
        note["Redelivered"] = headers.get("redelivered") == "true"
        self.write(Note={**note, "Numbers": {}, "Body": base64.b64encode(frame.body).decode()})
        if "ack" in headers:
            with contextlib.suppress(OSError, stomp.exception.NotConnectedException):
                self.conn.ack(headers["ack"])


logging.disable(logging.CRITICAL)
parties = {}
for text in sys.stdin:
    call = json.loads(text)
    party = parties.setdefault(call["Client"], Party(call["Client"]))
    threading.Thread(target=party.serve, args=(call,), daemon=True).start()
