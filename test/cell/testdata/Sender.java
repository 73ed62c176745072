import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends a persistent message for each URL that it reads, on one connection for each, and prints the outcome. */
public class Sender {
    static volatile String heard;

    public static void main(String[] args) throws Exception {
        Map<String, Session> sessions = new HashMap<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String url; (url = in.readLine()) != null; ) {
            heard = "no exception";
            try {
                if (!sessions.containsKey(url)) {
                    Connection connection = new ActiveMQConnectionFactory(url).createConnection("guest", "guest");
                    if (url.startsWith("failover:")) {
                        connection.setExceptionListener(e -> heard = e.toString());
                    }
                    sessions.put(url, connection.createSession(false, Session.AUTO_ACKNOWLEDGE));
                }
                Session session = sessions.get(url);
                session.createProducer(session.createQueue("jms")).send(session.createTextMessage("hello"));
                System.out.println("sent, with " + heard);
            } catch (JMSException e) {
                System.out.println(e);
            }
        }
    }
}
