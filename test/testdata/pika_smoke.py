"""Drives the broker at $BROKER_URL with pika, through the queue $QUEUE."""

import datetime
import decimal
import os
import unittest

import pika
import pika.exceptions

QUEUE = os.environ["QUEUE"]


class PikaTest(unittest.TestCase):
    def setUp(self):
        self.connection = pika.BlockingConnection(pika.URLParameters(os.environ["BROKER_URL"]))
        self.addCleanup(self.connection.close)
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self.channel.queue_declare(QUEUE, durable=True)

    def receive(self, queue, **options):
        method, properties, body = next(self.channel.consume(queue, inactivity_timeout=20, **options))
        self.assertIsNotNone(method, "no message came")
        return method, properties, body

    def test_python_values_and_a_long_body_arrive(self):
        headers = {"text": "żółw", "big": 2**40, "price": decimal.Decimal("3.14"), "none": None, "list": [1, {"a": True}]}
        body = os.urandom(300_000)
        sent = pika.BasicProperties(headers=headers, delivery_mode=2, timestamp=int(datetime.datetime(2020, 1, 1).timestamp()))
        self.channel.basic_publish("", QUEUE, body, sent)
        method, properties, received = self.receive(QUEUE)
        self.channel.basic_ack(method.delivery_tag)
        self.assertEqual((properties.headers, properties.timestamp, received), (headers, sent.timestamp, body))

    def test_unroutable_message_raises(self):
        with self.assertRaises(pika.exceptions.UnroutableError):
            self.channel.basic_publish("amq.direct", QUEUE, b"lost", mandatory=True)

    def test_missing_queue_closes_only_the_channel(self):
        with self.assertRaises(pika.exceptions.ChannelClosedByBroker) as caught:
            self.connection.channel().queue_declare(QUEUE + ".missing", passive=True)
        self.assertEqual(caught.exception.reply_code, 404)
        self.channel.queue_declare(QUEUE, passive=True)

    def test_request_is_answered_on_an_exclusive_queue(self):
        replies = self.channel.queue_declare("", exclusive=True).method.queue
        self.channel.basic_publish("", QUEUE, b"ping", pika.BasicProperties(reply_to=replies))
        _, request, _ = self.channel.basic_get(QUEUE, auto_ack=True)
        self.channel.basic_publish("", request.reply_to, b"pong")
        self.assertEqual(self.receive(replies, auto_ack=True)[2], b"pong")


if __name__ == "__main__":
    unittest.main()
