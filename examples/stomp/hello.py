#!/usr/bin/python3
"""Sends a persistent message through a queue, with stomp.py."""

import queue
import sys

import stomp

host, port = (sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:61613").rsplit(":", 1)
received = queue.Queue()


class Listener(stomp.ConnectionListener):
    def on_message(self, frame):
        received.put(frame)


connection = stomp.Connection12([(host, int(port))], vhost="/")
connection.set_listener("hello", Listener())
connection.connect("guest", "guest", wait=True)

connection.send("/queue/hello.stomp", "hello over STOMP", headers={"persistent": "true"})

connection.subscribe("/queue/hello.stomp", id="1", ack="client-individual")
frame = received.get(timeout=20)
print(frame.body)
connection.ack(frame.headers["ack"])
connection.disconnect()
