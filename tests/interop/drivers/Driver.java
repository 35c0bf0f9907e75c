import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The driver of Apache Kafka's own client, which ../matrix.py describes. */
class Driver {
  static final String TOPIC = "orders";
  static final String GROUP = "readers";
  static final int INTERVAL_MS = 100;

  static final Map<String, Object> settings = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    settings.put("bootstrap.servers", arguments[1]);
    switch (arguments[0]) {
      case "produce" -> produce();
      case "consume" -> consume(Map.of("heartbeat.interval.ms", INTERVAL_MS));
      case "consume-kip-848" -> consume(Map.of("group.protocol", "consumer"));
      case "log-in" -> logIn();
      case "transact" -> transact();
      case "acls" -> acls();
      default -> throw new IllegalArgumentException(arguments[0]);
    }
  }

  static KafkaProducer<byte[], byte[]> producer() {
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  static void produce() throws Exception {
    try (var producer = producer()) {
      for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
        var records = Arrays.stream(lines.nextLine().split(" ")).map(Driver::parseRecord);
        for (var answer : records.map(producer::send).toList()) {
          answer.get();
        }
        System.out.println("sent");
      }
    }
  }

  static void consume(Map<String, Object> protocolSettings) {
    settings.putAll(protocolSettings);
    settings.put("group.id", GROUP);
    settings.put("auto.offset.reset", "earliest");
    settings.put("auto.commit.interval.ms", INTERVAL_MS);
    var input = new Thread(() -> new Scanner(System.in).hasNext());
    input.setDaemon(true);
    input.start();
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.subscribe(List.of(TOPIC));
      while (input.isAlive()) {
        consumer.poll(Duration.ofMillis(INTERVAL_MS)).forEach(Driver::print);
      }
    }
  }

  static void logIn() throws Exception {
    settings.put("security.protocol", "SASL_SSL");
    settings.put("ssl.truststore.type", "PEM");
    settings.put("auto.offset.reset", "earliest");
    settings.put("fetch.max.wait.ms", 10); // Closing waits for the last fetch.
    for (var words = new Scanner(System.in); words.hasNext(); ) {
      settings.put("ssl.truststore.location", words.next());
      String mechanism = words.next(), user = words.next(), password = words.next();
      var module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
      var entry = "org.apache.kafka.common.security.%s required username=\"%s\" password=\"%s\";";
      settings.put("sasl.mechanism", mechanism);
      settings.put("sasl.jaas.config", entry.formatted(module, user, password));
      System.out.println(echo(words.next(), user));
    }
  }

  static String echo(String topic, String value) throws Exception {
    try (var producer = producer()) {
      producer.send(new ProducerRecord<>(topic, parseField(value))).get();
    }
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.assign(List.of(new TopicPartition(topic, 0)));
      return formatField(consumer.poll(Duration.ofMinutes(1)).iterator().next().value());
    }
  }

  static void transact() {
    settings.put("transactional.id", "transfers");
    try (var producer = producer()) {
      producer.initTransactions();
    }
  }

  static void acls() throws Exception {
    try (var admin = Admin.create(settings)) {
      admin.describeAcls(AclBindingFilter.ANY).values().get();
    }
  }

  static ProducerRecord<byte[], byte[]> parseRecord(String text) {
    var fields = text.split(",", -1);
    var record = new ProducerRecord<>(TOPIC, parseField(fields[0]), parseField(fields[1]));
    for (var field : Arrays.asList(fields).subList(2, fields.length)) {
      var header = field.split("=", 2);
      record.headers().add(header[0], parseField(header[1]));
    }
    return record;
  }

  static void print(ConsumerRecord<byte[], byte[]> record) {
    var fields = new ArrayList<>(List.of(formatField(record.key()), formatField(record.value())));
    record.headers().forEach(h -> fields.add(h.key() + "=" + formatField(h.value())));
    System.out.println(String.join(",", fields));
  }

  static byte[] parseField(String text) {
    return text.equals("null") ? null : text.getBytes(UTF_8);
  }

  static String formatField(byte[] bytes) {
    return bytes == null ? "null" : new String(bytes, UTF_8);
  }
}
