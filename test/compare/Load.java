import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQQueue;

/**
 * Drives one queue with the real ActiveMQ client, once for each line of standard input. It prints
 * the count of deliveries when the measurement begins and when it ends, and then the total, once
 * every message has arrived exactly once. Any failure ends the program.
 */
public final class Load {
    private static final int ACK_EVERY = 100;
    private static final int PATIENCE_SECONDS = 60;

    private final String[] producerAddresses, consumerAddresses;
    private final ActiveMQQueue queue;
    private final boolean persistent, stock;
    private final int bodyBytes, inFlight;
    private final long warmupMillis, durationMillis;

    private final List<Connection> connections = new ArrayList<>();
    private final BitSet[] arrived; // For each producer, by sequence number.
    private final Semaphore undelivered, unconfirmed;
    private final AtomicLong sent = new AtomicLong(), delivered = new AtomicLong();
    private volatile boolean stopping;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> fail(e));
        var in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            new Load(line.split(" ")).run();
        }
    }

    private static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private Load(String[] fields) {
        producerAddresses = fields[0].split(",");
        consumerAddresses = fields[1].split(",");
        queue = new ActiveMQQueue(fields[2]);
        arrived = new BitSet[Integer.parseInt(fields[3])];
        persistent = Boolean.parseBoolean(fields[4]);
        stock = Boolean.parseBoolean(fields[5]);
        bodyBytes = Integer.parseInt(fields[6]);
        inFlight = Integer.parseInt(fields[7]);
        warmupMillis = Long.parseLong(fields[8]);
        durationMillis = Long.parseLong(fields[9]);
        undelivered = new Semaphore(inFlight);
        unconfirmed = new Semaphore(inFlight);
    }

    private void run() throws Exception {
        for (int i = 0; i < arrived.length; i++) {
            arrived[i] = new BitSet();
        }
        for (String address : consumerAddresses) {
            consume(open(address, stock ? Session.AUTO_ACKNOWLEDGE : Session.CLIENT_ACKNOWLEDGE));
        }
        var producers = new ArrayList<Thread>();
        for (int i = 0; i < arrived.length; i++) {
            int number = i;
            Session session = open(producerAddresses[i % producerAddresses.length], Session.AUTO_ACKNOWLEDGE);
            producers.add(new Thread(() -> produce(session, number)));
        }
        producers.forEach(Thread::start);
        Thread.sleep(warmupMillis);
        System.out.println(delivered);
        Thread.sleep(durationMillis);
        System.out.println(delivered);
        stopping = true;
        for (Thread producer : producers) {
            producer.join(TimeUnit.SECONDS.toMillis(2 * PATIENCE_SECONDS));
            if (producer.isAlive()) {
                throw new IllegalStateException("a send was never answered");
            }
        }
        take(undelivered, inFlight);
        take(unconfirmed, inFlight);
        for (Connection connection : connections) {
            connection.setExceptionListener(null);
            connection.close();
        }
        System.out.println(delivered);
    }

    private Session open(String address, int acknowledgement) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + address + "?jms.checkForDuplicates=false").createConnection();
        connections.add(connection);
        connection.setExceptionListener(Load::fail);
        connection.start();
        return connection.createSession(false, acknowledgement);
    }

    private void take(Semaphore window, int places) throws InterruptedException {
        if (!window.tryAcquire(places, PATIENCE_SECONDS, TimeUnit.SECONDS)) {
            throw new IllegalStateException("messages are lost or unconfirmed: " + sent + " were sent and " + delivered + " delivered");
        }
    }

    private void consume(Session session) throws JMSException {
        var taken = new AtomicLong();
        session.createConsumer(queue).setMessageListener(message -> {
            try {
                var body = (BytesMessage) message;
                BitSet seen = arrived[body.readInt()];
                int sequence = body.readInt();
                synchronized (seen) {
                    if (seen.get(sequence) || body.getBodyLength() != bodyBytes) {
                        throw new IllegalStateException(message.getJMSMessageID() + " was repeated or cut");
                    }
                    seen.set(sequence);
                }
                if (!stock && (taken.incrementAndGet() % ACK_EVERY == 0 || stopping)) {
                    message.acknowledge();
                }
                delivered.incrementAndGet();
                undelivered.release();
            } catch (Exception e) {
                fail(e);
            }
        });
    }

    private void produce(Session session, int number) {
        var confirm = new AsyncCallback() {
            @Override
            public void onSuccess() {
                unconfirmed.release();
            }

            @Override
            public void onException(JMSException e) {
                fail(e);
            }
        };
        byte[] filling = new byte[bodyBytes - 2 * Integer.BYTES];
        try {
            var producer = (ActiveMQMessageProducer) session.createProducer(queue);
            producer.setDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            for (int sequence = 0; !stopping; sequence++) {
                take(undelivered, 1);
                BytesMessage message = session.createBytesMessage();
                message.writeInt(number);
                message.writeInt(sequence);
                message.writeBytes(filling);
                sent.incrementAndGet();
                if (persistent && !stock) {
                    take(unconfirmed, 1);
                    producer.send(message, confirm);
                } else {
                    producer.send(message);
                }
            }
        } catch (Exception e) {
            fail(e);
        }
    }
}
