import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends a persistent message through a queue in transactions, with ActiveMQ's JMS client. */
public class Hello {
    public static void main(String[] args) throws JMSException {
        String address = args.length > 0 ? args[0] : "127.0.0.1:61616";
        Connection connection = new ActiveMQConnectionFactory("tcp://" + address).createConnection("guest", "guest");
        try {
            connection.start();
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            Queue queue = session.createQueue("hello.jms");

            session.createProducer(queue).send(session.createTextMessage("hello over JMS"));
            session.commit(); // It returns once the message is on disk.

            TextMessage received = (TextMessage) session.createConsumer(queue).receive();
            System.out.println(received.getText());
            session.commit();
        } finally {
            connection.close();
        }
    }
}
