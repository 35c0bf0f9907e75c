import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Given an address and topics, prints partition 0 of each, a record to a line. */
class ReadAll {
  public static void main(String[] arguments) {
    var partitions = Arrays.stream(arguments).skip(1).map(t -> new TopicPartition(t, 0)).toList();
    Map<String, Object> settings =
        Map.of("bootstrap.servers", arguments[0], "fetch.max.wait.ms", 10);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        consumer.poll(Duration.ofMillis(100)).forEach(ReadAll::print);
      }
    }
  }

  static void print(ConsumerRecord<byte[], byte[]> record) {
    var row = new StringBuilder(record.topic());
    row.append('\t').append(record.offset());
    row.append('\t').append(record.timestampType()).append('\t').append(record.timestamp());
    row.append('\t').append(hex(record.key())).append('\t').append(hex(record.value()));
    for (var header : record.headers()) {
      row.append('\t').append(header.key()).append('\t').append(hex(header.value()));
    }
    System.out.println(row);
  }

  static String hex(byte[] bytes) {
    return bytes == null ? "null" : HexFormat.of().formatHex(bytes);
  }
}
