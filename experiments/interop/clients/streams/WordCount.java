import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Counts the words of the topic "lines" into the topic "counts", exactly once. Its arguments are the bootstrap
 * servers and a folder for its state. It prints "restored PARTITION RECORDS" for each store that it has restored,
 * and exits with 1 if Streams gives up.
 */
public final class WordCount {
    public static void main(String[] args) {
        var settings = new Properties();
        settings.putAll(Map.of(
                "application.id", "wordcount",
                "bootstrap.servers", args[0],
                "state.dir", args[1],
                "processing.guarantee", "exactly_once_v2",
                "replication.factor", "3",
                // Without a cache every count is written, so one that is lost or repeated shows.
                "statestore.cache.max.bytes", "0",
                // A successor need not wait for the session of the process that was killed.
                "main.consumer.group.instance.id", "counter"));

        // The changelog is to be compacted within seconds.
        var changelog = Map.of("segment.ms", "1000", "min.cleanable.dirty.ratio", "0.01");
        var builder = new StreamsBuilder();
        builder.stream("lines", Consumed.with(Serdes.String(), Serdes.String()))
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word, Grouped.with("words", Serdes.String(), Serdes.String()))
                .count(Materialized.<String, Long, KeyValueStore<Bytes, byte[]>>as("totals").withLoggingEnabled(changelog))
                .toStream()
                .to("counts", Produced.with(Serdes.String(), Serdes.Long()));

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new RestoreReport());
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static final class RestoreReport implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition partition, String store, long from, long to) {}

        @Override
        public void onBatchRestored(TopicPartition partition, String store, long upTo, long records) {}

        @Override
        public void onRestoreEnd(TopicPartition partition, String store, long records) {
            System.out.println("restored " + partition.partition() + " " + records);
        }
    }
}
