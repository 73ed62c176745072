import java.util.Scanner;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;

/**
 * Reads lines of "CALLER SERVER QUEUE", and prints "ok" or the failure for each.
 * Every request has a new temporary destination, which the server's client
 * refuses to send to unless its broker has announced it.
 */
public class Requests {
    static final int ROUNDS = 20, PATIENCE_MILLIS = 20_000;

    public static void main(String[] args) {
        for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
            try {
                call(connect(in.next()), connect(in.next()), in.next());
                System.out.println("ok");
            } catch (JMSException | RuntimeException e) {
                System.out.println(e);
            }
        }
    }

    static Connection connect(String address) throws JMSException {
        Connection c = new ActiveMQConnectionFactory("tcp://" + address).createConnection("guest", "guest");
        c.start();
        return c;
    }

    static void call(Connection from, Connection to, String name) throws JMSException {
        Session caller = from.createSession(false, Session.AUTO_ACKNOWLEDGE), server = to.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer asks = caller.createProducer(caller.createQueue(name)), answers = server.createProducer(null);
        MessageConsumer requests = server.createConsumer(server.createQueue(name));
        for (int n = 0; n < ROUNDS; n++) {
            Destination replyTo = n % 2 == 0 ? caller.createTemporaryQueue() : caller.createTemporaryTopic();
            MessageConsumer replies = caller.createConsumer(replyTo);
            MapMessage request = caller.createMapMessage();
            request.setInt("n", n);
            request.setJMSReplyTo(replyTo);
            asks.send(request);

            MapMessage got = (MapMessage) receive(requests, "request " + n);
            TextMessage reply = server.createTextMessage("reply " + got.getInt("n"));
            reply.setJMSCorrelationID(got.getJMSMessageID());
            if (name.endsWith(".out")) {
                awaitAnnouncement(to, got.getJMSReplyTo());
            }
            answers.send(got.getJMSReplyTo(), reply);

            TextMessage back = (TextMessage) receive(replies, "reply " + n);
            if (!back.getText().equals("reply " + n) || !back.getJMSCorrelationID().equals(request.getJMSMessageID())) {
                throw new JMSException("request " + n + " got " + back);
            }
        }
        from.close();
        to.close();
    }

    /**
     * ActiveMQ sends its own clients the advisory and the request independently, so
     * there the advisory can come second, even though the bridge has seen it first.
     */
    static void awaitAnnouncement(Connection server, Destination replyTo) {
        long deadline = System.currentTimeMillis() + PATIENCE_MILLIS;
        while (((ActiveMQConnection) server).isDeleted((ActiveMQDestination) replyTo) && System.currentTimeMillis() < deadline) {
            Thread.yield();
        }
    }

    static Message receive(MessageConsumer consumer, String what) throws JMSException {
        Message m = consumer.receive(PATIENCE_MILLIS);
        if (m == null) {
            throw new JMSException(what + " did not come");
        }
        return m;
    }
}
