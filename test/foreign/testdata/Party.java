import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/** One JMS client. foreign.go is the other end. */
public final class Party {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Party> PARTIES = new ConcurrentHashMap<>();

    private final String name;
    private final Map<String, Destination> replyAddresses = new ConcurrentHashMap<>();
    private Connection connection;
    private Session session;
    private MessageProducer producer;

    private Party(String name) {
        this.name = name;
    }

    public static void main(String[] args) throws Exception {
        var threads = Executors.newCachedThreadPool();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            JsonNode call = JSON.readTree(line);
            Party party = PARTIES.computeIfAbsent(call.get("Client").asText(), Party::new);
            threads.execute(() -> {
                ObjectNode answer = JSON.createObjectNode();
                try {
                    answer.put("Address", party.serve(call.get("Call").asText(), call.get("Address").asText(), call.get("Note")));
                } catch (Exception thrown) {
                    answer.put("Error", thrown.toString());
                }
                party.write(answer);
            });
        }
        Runtime.getRuntime().halt(0);
    }

    private void write(ObjectNode line) {
        byte[] text = (line.put("Client", name) + "\n").getBytes(StandardCharsets.UTF_8);
        System.out.write(text, 0, text.length);
        System.out.flush();
    }

    private String serve(String call, String address, JsonNode note) throws Exception {
        switch (call) {
            case "dial" -> {
                connection = new ActiveMQConnectionFactory("tcp://" + address).createConnection();
                connection.setExceptionListener(thrown -> write(JSON.createObjectNode().put("Lost", true)));
                session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
                producer = session.createProducer(null);
                connection.start();
            }
            case "subscribe" -> consume(session.createTopic(address));
            case "take" -> consume(session.createQueue(address));
            case "listen" -> {
                Destination queue = session.createTemporaryQueue();
                consume(queue);
                return remember(queue);
            }
            case "publish" -> send(session.createTopic(address), note);
            case "put" -> send(session.createQueue(address), note);
            case "reply" -> send(replyAddresses.get(address), note);
            default -> {
                PARTIES.remove(name);
                connection.close();
            }
        }
        return "";
    }

    private String remember(Destination destination) {
        replyAddresses.put(destination.toString(), destination);
        return destination.toString();
    }

    private void send(Destination to, JsonNode note) throws Exception {
        byte[] body = note.get("Body").isNull() ? new byte[0] : note.get("Body").binaryValue();
        Message message;
        if (note.path("Text").asBoolean()) {
            message = session.createTextMessage(new String(body, StandardCharsets.UTF_8));
        } else {
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(body);
            message = bytes;
        }
        for (var headers = note.path("Headers").fields(); headers.hasNext(); ) {
            var header = headers.next();
            message.setStringProperty(header.getKey(), header.getValue().asText());
        }
        for (var numbers = note.path("Numbers").fields(); numbers.hasNext(); ) {
            var number = numbers.next();
            message.setIntProperty(number.getKey(), number.getValue().asInt());
        }
        if (!note.path("ContentType").asText().isEmpty()) {
            message.setStringProperty("content-type", note.path("ContentType").asText());
        }
        if (!note.path("CorrelationID").asText().isEmpty()) {
            message.setJMSCorrelationID(note.path("CorrelationID").asText());
        }
        message.setJMSReplyTo(replyAddresses.get(note.path("ReplyTo").asText()));
        producer.send(to, message, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, note.path("TTL").asLong());
    }

    private void consume(Destination from) throws JMSException {
        connection.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(from).setMessageListener(message -> {
            ObjectNode line = JSON.createObjectNode();
            try {
                read(message, line.putObject("Note"));
            } catch (JMSException thrown) {
                thrown.printStackTrace(); // The test then finds the note incomplete.
            }
            write(line);
        });
    }

    private void read(Message message, ObjectNode note) throws JMSException {
        ObjectNode headers = note.putObject("Headers");
        ObjectNode numbers = note.putObject("Numbers");
        if (message instanceof TextMessage text) {
            note.put("Text", true).put("Body", text.getText().getBytes(StandardCharsets.UTF_8));
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            note.put("Body", body);
        }
        Enumeration<?> names = message.getPropertyNames();
        for (Object key : Collections.list(names)) {
            String property = (String) key;
            Object value = message.getObjectProperty(property);
            if (value instanceof Integer number) {
                numbers.put(property, number);
            } else if (property.equals("content-type")) {
                note.put("ContentType", value.toString());
            } else if (value instanceof byte[] bytes) {
                headers.put(property, bytes);
            } else {
                headers.put(property, value.toString());
            }
        }
        note.put("CorrelationID", message.getJMSCorrelationID()).put("Redelivered", message.getJMSRedelivered());
        if (message.getJMSReplyTo() != null) {
            note.put("ReplyTo", remember(message.getJMSReplyTo()));
        }
        if (message.getJMSExpiration() != 0) {
            note.put("TTL", Math.max(1, message.getJMSExpiration() - System.currentTimeMillis()));
        }
    }
}
