"""Drives the broker at HOST:PORT with python3-stomp, in each version of STOMP."""
import queue
import sys

import stomp

PATIENCE_SECONDS = 20
host, port = sys.argv[1].split(":")


class Inbox(stomp.ConnectionListener):
    def __init__(self):
        self.frames = queue.Queue()

    def on_message(self, frame):
        self.frames.put(frame)

    on_error = on_message

    def expect(self, body):
        frame = self.frames.get(timeout=PATIENCE_SECONDS)
        assert (frame.cmd, frame.body) == ("MESSAGE", body), (body, frame.cmd, frame.headers, frame.body)
        return frame.headers


def subscribe(kind, destination, **headers):
    conn, inbox = kind([(host, int(port))], auto_decode=False), Inbox()
    conn.set_listener("inbox", inbox)
    conn.connect(wait=True)
    conn.subscribe(destination, id="1", ack="client", headers=headers)
    return conn, inbox


# What ACK and NACK take in each version.
VERSIONS = {
    stomp.Connection10: lambda headers: [headers["message-id"]],
    stomp.Connection11: lambda headers: [headers["message-id"], headers["subscription"]],
    stomp.Connection12: lambda headers: [headers["ack"]],
}

for number, (kind, delivery) in enumerate(VERSIONS.items()):
    destination = f"/queue/python.{number}"
    conn, inbox = subscribe(kind, destination, selector="colour = 'red'")
    red = {"colour": "red", "persistent": "true"}
    conn.send(destination, b"passed over", colour="blue")
    conn.send(destination, b"\x00binary\xff", headers=red)
    headers = inbox.expect(b"\x00binary\xff")
    if kind is not stomp.Connection10:
        conn.nack(*delivery(headers))
        headers = inbox.expect(b"\x00binary\xff")
        assert headers["redelivered"] == "true", headers
    conn.ack(*delivery(headers))

    for body, finish in (b"aborted", conn.abort), (b"committed", conn.commit):
        transaction = conn.begin()
        conn.send(destination, body, headers=red, transaction=transaction)
        finish(transaction)
    inbox.expect(b"committed")
    conn.disconnect()

    conn, inbox = subscribe(kind, destination)
    inbox.expect(b"passed over")
    inbox.expect(b"committed")
    conn.disconnect()
