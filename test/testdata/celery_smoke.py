"""Runs a Celery worker and its client against the broker at $BROKER_URL, on the queue $QUEUE."""

import os
import subprocess
import sys
import unittest

from celery import Celery

TIMEOUT = 60

app = Celery("celery_smoke", broker=os.environ["BROKER_URL"], backend="rpc://")
app.conf.update(
    task_default_queue=os.environ["QUEUE"],
    task_acks_late=True,
    broker_transport_options={"confirm_publish": True},
)


@app.task(name="square")
def square(n):
    return n * n


@app.task(name="second_try", bind=True)
def second_try(task):
    if task.request.retries == 0:
        raise task.retry(countdown=0.1)
    return task.request.retries


class CeleryTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        worker = subprocess.Popen([sys.executable, "-B", "-m", "celery", "-A", "celery_smoke", "worker", "--pool=solo"])
        cls.addClassCleanup(worker.wait)
        cls.addClassCleanup(worker.kill)
        square.delay(0).get(TIMEOUT)

    def test_tasks_return_their_results(self):
        pending = [square.delay(n) for n in range(50)]
        self.assertEqual([result.get(TIMEOUT) for result in pending], [n * n for n in range(50)])

    def test_task_is_retried(self):
        self.assertEqual(second_try.delay().get(TIMEOUT), 1)

    def test_worker_answers_a_broadcast(self):
        self.assertEqual(len(app.control.ping(timeout=TIMEOUT, limit=1)), 1)


if __name__ == "__main__":
    unittest.main()
