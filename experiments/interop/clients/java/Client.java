import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives kafka-clients. The interop package's documentation gives the arguments and the lines. */
public final class Client {
    private static final String NULL = "NULL";

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "produce" -> produce(args[1], args[2], args[3]);
            case "consume" -> consume(args[1], args[2], args[3], args.length > 4 ? args[4] : null);
            case "copy" -> copy(args[1], args[2], args[3]);
            default -> throw new IllegalArgumentException("unknown action " + args[0]);
        }
    }

    private static void produce(String bootstrap, String topic, String codec) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "compression.type", codec);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            var answers = new ArrayList<Future<?>>();
            for (String line; (line = input.readLine()) != null; ) {
                String[] fields = line.split("\t");
                var record = new ProducerRecord<>(topic, nullable(fields[1]), nullable(fields[2]));
                for (String header : fields[0].split(",")) {
                    String[] pair = header.split(":");
                    record.headers().add(pair[0], pair[1].getBytes(UTF_8));
                }
                answers.add(producer.send(record));
            }
            for (var answer : answers) {
                answer.get();
            }
        }
    }

    private static void consume(String bootstrap, String topic, String group, String protocol) {
        var settings = consumerSettings(bootstrap, group, protocol);
        var output = new PrintStream(System.out, true, UTF_8);
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            wakeOnShutdown(consumer);
            consumer.subscribe(List.of(topic));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    var headers = new StringJoiner(",");
                    record.headers().forEach(h -> headers.add(h.key() + ":" + new String(h.value(), UTF_8)));
                    output.println(String.join("\t", "Partition:" + record.partition(), "Offset:" + record.offset(),
                            headers.toString(), printable(record.key()), printable(record.value())));
                }
            }
        } catch (WakeupException stopped) {
            // Closing the consumer has committed its offsets and left the group.
        }
    }

    private static void copy(String bootstrap, String topic, String name) {
        var reading = consumerSettings(bootstrap, name, "consumer");
        reading.putAll(Map.of("enable.auto.commit", false, "isolation.level", "read_committed"));
        Map<String, Object> writing = Map.of("bootstrap.servers", bootstrap, "transactional.id", name);
        try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
                var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            wakeOnShutdown(consumer);
            producer.initTransactions();
            consumer.subscribe(List.of(topic));
            while (true) {
                var records = consumer.poll(Duration.ofSeconds(1));
                if (records.isEmpty()) {
                    continue;
                }
                for (Runnable end : List.<Runnable>of(producer::abortTransaction, producer::commitTransaction)) {
                    producer.beginTransaction();
                    records.forEach(r -> producer.send(new ProducerRecord<>(name, r.partition(), r.key(), r.value(), r.headers())));
                    producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
                    producer.flush();
                    end.run();
                }
            }
        } catch (WakeupException stopped) {
            // Closing the consumer has left the group.
        }
    }

    /** A null protocol is the client's default. */
    private static Map<String, Object> consumerSettings(String bootstrap, String group, String protocol) {
        var settings = new HashMap<String, Object>(
                Map.of("bootstrap.servers", bootstrap, "group.id", group, "auto.offset.reset", "earliest"));
        if (protocol != null) {
            settings.put("group.protocol", protocol);
        }
        return settings;
    }

    /** Holds the JVM's exit until the calling thread has closed the consumer. */
    private static void wakeOnShutdown(KafkaConsumer<?, ?> consumer) {
        Thread polling = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            consumer.wakeup();
            try {
                polling.join();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));
    }

    private static String nullable(String field) {
        return field.equals(NULL) ? null : field;
    }

    private static String printable(String field) {
        return field == null ? NULL : field;
    }
}
