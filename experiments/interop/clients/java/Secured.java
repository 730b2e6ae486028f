import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Tries kafka-clients with many credentials. The interop package's documentation gives the arguments and the lines. */
public final class Secured {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 2) {
            var settings = new Properties();
            try (Reader file = Files.newBufferedReader(Path.of(args[i]))) {
                settings.load(file);
            }
            try {
                System.out.println(roundTrip(settings, args[i + 1]));
            } catch (Exception refused) {
                System.out.println(refused.toString().replace('\n', ' '));
            }
        }
    }

    private static String roundTrip(Properties settings, String topic) throws Exception {
        long offset;
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        try {
            offset = producer.send(new ProducerRecord<>(topic, "from java")).get().offset();
        } finally {
            producer.close(Duration.ZERO);
        }
        settings.putAll(Map.of("group.id", topic + "-java", "auto.offset.reset", "earliest", "fetch.max.wait.ms", "10"));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1)).records(new TopicPartition(topic, 0))) {
                    if (record.offset() == offset) {
                        consumer.commitSync();
                        return "read " + record.value();
                    }
                }
            }
        }
    }
}
