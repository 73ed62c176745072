import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.transaction.xa.XAException;
import org.springframework.jms.core.MessageCreator;
import org.springframework.jms.listener.SessionAwareMessageListener;

/**
 * Lets the Go tests call Java. Each line of standard input is a call in JSON, which runs on a thread
 * of its own and is answered by a line with the same id. java_test.go is the other end.
 */
public final class Agent {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Object> OBJECTS = new ConcurrentHashMap<>();
    private static final AtomicLong LAST_OBJECT = new AtomicLong();

    public static void main(String[] args) throws Exception {
        var threads = Executors.newCachedThreadPool();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            JsonNode call = JSON.readTree(line);
            threads.submit(() -> {
                byte[] answer = JSON.writeValueAsBytes(answer(call));
                synchronized (System.out) {
                    System.out.write(answer);
                    System.out.println();
                }
                return null;
            });
        }
        Runtime.getRuntime().halt(0);
    }

    private static Map<String, Object> answer(JsonNode call) {
        try {
            return Map.of("ID", call.get("ID"), "Result", encode(invoke(call)));
        } catch (Throwable thrown) {
            var text = new StringBuilder();
            for (Throwable e = thrown; e != null; e = e.getCause()) {
                if (!(e instanceof InvocationTargetException)) {
                    text.append(e).append(e instanceof XAException xa ? " (XA code " + xa.errorCode + "); " : "; ");
                }
            }
            return Map.of("ID", call.get("ID"), "Error", text.toString());
        }
    }

    /** Calls the first public method, or for "new" the first constructor, that takes the arguments. */
    private static Object invoke(JsonNode call) throws Exception {
        Object target = decode(call.get("Target"));
        Class<?> type = target instanceof Class<?> c ? c : target.getClass();
        String name = call.get("Method").asText();
        Object[] args = new Object[call.get("Args").size()];
        for (int i = 0; i < args.length; i++) {
            args[i] = decode(call.get("Args").get(i));
        }
        for (Constructor<?> constructor : type.getConstructors()) {
            if (name.equals("new") && takes(constructor, args)) {
                return constructor.newInstance(args);
            }
        }
        for (Method method : type.getMethods()) {
            if (method.getName().equals(name) && takes(method, args) && Modifier.isPublic(method.getDeclaringClass().getModifiers())) {
                return method.invoke(target, args);
            }
        }
        throw new NoSuchMethodException(type.getName() + "." + name + Arrays.toString(args));
    }

    private static boolean takes(Executable callee, Object[] args) {
        Class<?>[] types = callee.getParameterTypes();
        boolean fits = types.length == args.length;
        for (int i = 0; fits && i < args.length; i++) {
            fits = args[i] == null ? !types[i].isPrimitive() : MethodType.methodType(types[i]).wrap().returnType().isInstance(args[i]);
        }
        return fits;
    }

    private static Object decode(JsonNode value) throws ClassNotFoundException {
        String text = value.get("Text").asText();
        return switch (value.get("Type").asText()) {
            case "Class" -> Class.forName(text);
            case "Object" -> OBJECTS.get(text);
            case "Bytes" -> Base64.getDecoder().decode(text);
            case "String" -> text;
            case "Boolean" -> Boolean.valueOf(text);
            case "Byte" -> Byte.valueOf(text);
            case "Short" -> Short.valueOf(text);
            case "Integer" -> Integer.valueOf(text);
            case "Long" -> Long.valueOf(text);
            case "Float" -> Float.valueOf(text);
            case "Double" -> Double.valueOf(text);
            default -> null;
        };
    }

    private static Map<String, Object> encode(Object value) {
        if (value == null) {
            return Map.of();
        } else if (value instanceof String || value instanceof Number || value instanceof Boolean) {
            return Map.of("Type", value.getClass().getSimpleName(), "Text", value.toString());
        } else if (value instanceof byte[] bytes) {
            return Map.of("Type", "Bytes", "Text", Base64.getEncoder().encodeToString(bytes));
        } else if (value instanceof Object[] items) {
            return Map.of("Type", "List", "Items", Arrays.stream(items).map(Agent::encode).toList());
        }
        String handle = Long.toString(LAST_OBJECT.incrementAndGet());
        OBJECTS.put(handle, value);
        return Map.of("Type", "Object", "Text", handle);
    }

    // What follows is for the tests to call, where Java needs a callback, a buffer or a tight loop.

    public static Object[] list(Enumeration<?> items) {
        return Collections.list(items).toArray();
    }

    /** Returns a TextMessage's String or a BytesMessage's bytes. */
    public static Object body(Message message) throws JMSException {
        if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            return body;
        }
        return ((TextMessage) message).getText();
    }

    public static MessageCreator creator(String text) {
        return session -> session.createTextMessage(text);
    }

    /** Returns a listener that sends each text back, or to the queue if it names no reply address. It throws on "poison". */
    public static SessionAwareMessageListener<TextMessage> echo(String queue) {
        return (request, session) -> {
            if (request.getText().equals("poison")) {
                throw new JMSException("the listener cannot digest this");
            }
            var producer = session.createProducer(request.getJMSReplyTo() != null ? request.getJMSReplyTo() : session.createQueue(queue));
            producer.send(session.createTextMessage(request.getText()));
            producer.close();
        };
    }

    /** Opens and closes consumers and temporary queues. */
    public static void churn(Session session, String queue, int times) throws JMSException {
        for (int i = 0; i < times; i++) {
            var temporary = session.createTemporaryQueue();
            for (var destination : List.of(temporary, session.createQueue(queue))) {
                session.createConsumer(destination).close();
            }
            temporary.delete();
        }
    }
}
