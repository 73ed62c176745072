"""Qpid Proton against a broker at the address in the first argument. The second names a check."""
import sys
import uuid

from proton import Delivery, Described, Message, Terminus, symbol
from proton.handlers import MessagingHandler
from proton.reactor import Container, Copy, DurableSubscription, LinkOption, Selector
from proton.utils import BlockingConnection, LinkDetached

TRANSACTIONAL_STATE = 0x34


def name():
    return uuid.uuid4().hex


def connect(container_id=None):
    container = Container()
    container.container_id = container_id or name()
    return BlockingConnection(sys.argv[1], timeout=20, container=container, user="guest", password="guest",
                              allowed_mechs="PLAIN", allow_insecure_mechs=True)


def same(got, want):
    assert got == want, "got %r, want %r" % (got, want)


def send(c, address, *bodies):
    sender = c.create_sender(address, name=name())
    for body in bodies:
        sender.send(Message(body, durable=True, properties={"body": body}))
    sender.close()


class Inbox(MessagingHandler):
    """Takes what there is by draining, and settles nothing."""

    def __init__(self, c, address, **options):
        super().__init__(prefetch=0, auto_accept=False)
        options.setdefault("name", name())
        self.c, self.events = c, []
        self.receiver = c.create_receiver(address, credit=0, handler=self, **options)

    def on_message(self, event):
        self.events.append((event.message, event.delivery))

    def on_link_error(self, event):
        pass

    def drain(self):
        link, self.events = self.receiver.link, []
        link.drain(100)
        self.c.wait(lambda: link.state & link.REMOTE_CLOSED or not link.draining() and link.queued == 0)
        if link.state & link.REMOTE_CLOSED:  # A refusal that comes in a later read than its attach reaches only this handler.
            raise LinkDetached(link)
        return self.events

    def expect(self, *bodies):
        same([m.body for m, _ in self.drain()], list(bodies))
        return self.events


class Coordinator(LinkOption):
    def apply(self, link):
        link.target.type = Terminus.COORDINATOR


class Transaction:
    def __init__(self, c):
        self.c, self.control = c, c.create_sender(None, name=name(), options=Coordinator())
        self.id = self.control.send(Message(Described(symbol("amqp:declare:list"), [None]))).remote.data[0]

    def send(self, sender, body):
        delivery = sender.link.send(Message(body, durable=True))
        delivery.local.data = [self.id]
        delivery.update(TRANSACTIONAL_STATE)
        self.c.wait(lambda: delivery.remote_state == TRANSACTIONAL_STATE)

    def accept(self, delivery, settle):
        delivery.local.data = [self.id, Described(symbol("amqp:accepted:list"), [])]
        delivery.update(TRANSACTIONAL_STATE)
        if settle:
            delivery.settle()
        # A round trip, because Proton may write the discharge ahead of this disposition.
        self.c.create_sender(None, name=name()).close()

    def discharge(self, fail):
        self.control.send(Message(Described(symbol("amqp:discharge:list"), [self.id, fail])))


def transaction_moves_a_message():
    c, source, target = connect(), name(), name()
    send(c, source, "m")
    inbox, outbox, sender = Inbox(c, source), Inbox(c, target), c.create_sender(target)
    for count, fail in enumerate([True, False]):
        (message, delivery), = inbox.expect("m")
        same(message.delivery_count, count)
        t = Transaction(c)
        t.send(sender, "moved")
        t.accept(delivery, settle=True)
        outbox.expect()
        t.discharge(fail)
    outbox.expect("moved")
    c.close()
    Inbox(connect(), source).expect()


def rollback_leaves_an_unsettled_delivery_with_its_receiver():
    c, queue = connect(), name()
    send(c, queue, "m")
    inbox = Inbox(c, queue)
    (_, delivery), = inbox.expect("m")
    t = Transaction(c)
    t.accept(delivery, settle=False)
    same(delivery.remote_state, TRANSACTIONAL_STATE)
    t.discharge(True)
    inbox.expect()
    delivery.update(Delivery.RELEASED)
    delivery.settle()
    t = Transaction(c)
    (message, delivery), = inbox.expect("m")
    same(message.delivery_count, 0)
    t.accept(delivery, settle=False)
    t.discharge(False)
    c.wait(lambda: delivery.settled)
    c.close()
    Inbox(connect(), queue).expect()


def closing_the_coordinator_rolls_back():
    c, queue = connect(), name()
    send(c, queue, "old")
    inbox, t = Inbox(c, queue), Transaction(c)
    t.accept(inbox.expect("old")[0][1], settle=True)
    t.send(c.create_sender(queue), "new")
    t.control.close()
    inbox.expect("old")


def browser_with_a_selector_takes_nothing():
    c, queue = connect(), name()
    send(c, queue, *range(40))
    Inbox(c, queue, options=[Copy(), Selector("body >= 5")]).expect(*range(5, 40))
    Inbox(c, queue).expect(*range(40))


class NoSource(LinkOption):
    def apply(self, link):
        link.source.type = Terminus.UNSPECIFIED


def durable_subscription_is_found_by_name():
    client, topic = name(), "topic://" + name()
    c = connect(client)
    Inbox(c, topic, name="d", options=[DurableSubscription(), Selector("body > 1")])
    c.close()
    c = connect(client)
    send(c, topic, 1, 2)
    inbox = Inbox(c, None, name="d", options=NoSource())
    same(inbox.receiver.link.remote_source.address, topic)
    delivery = inbox.expect(2)[0][1]
    delivery.update(Delivery.ACCEPTED)
    delivery.settle()
    inbox.receiver.close()
    try:
        Inbox(connect(client), None, name="d", options=NoSource()).drain()
    except LinkDetached as refusal:
        same(refusal.condition, "amqp:not-found")
    else:
        raise AssertionError("the subscription outlived its closing")


globals()[sys.argv[2]]()
