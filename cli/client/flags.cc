#include "cli/client/flags.h"

#include <CLI/CLI.hpp>

#include "broker/auth/scram.h"
#include "cli/client/commands.h"
#include "cli/client/menu.h"

namespace millrace::client {
namespace {

constexpr const char* kPositions = "beginning|end|OFFSET|TIME";
constexpr const char* kTimeHelp = "A TIME is like 2026-01-31T09:30:00Z, or how long ago, like 15m.";

constexpr int64_t kPartitionsMax = 100'000;  // librdkafka's limit.

void topic_name(Flags& flags, TopicOptions& options) {
  flags.text("NAME", "", options.topic, "The topic.")->required();
}

void create_flags(Flags& flags, TopicOptions& options) {
  topic_name(flags, options);
  flags.number("--partitions", options.partitions, 1, kPartitionsMax, "Default: the broker's.");
  flags.number("--replicas", options.replicas, 1, INT16_MAX, "Default: the broker's.");
  flags.list("--set", "KEY=VALUE", options.set, "A setting of the topic's own.");
}

void describe_flags(Flags& flags, TopicOptions& options) {
  topic_name(flags, options);
  flags.flag("--all", options.all_settings, "Show every setting, not only the topic's own.");
}

void alter_flags(Flags& flags, TopicOptions& options) {
  topic_name(flags, options);
  flags.number("--partitions", options.partitions, 1, kPartitionsMax,
               "The new total. Keys then go to other partitions than before.");
  flags.list("--set", "KEY=VALUE", options.set, "Give the topic a setting of its own.");
  flags.list("--unset", "KEY", options.unset, "Go back to the broker's value.");
}

void produce_flags(Flags& flags, ProduceOptions& options) {
  flags.text("TOPIC", "", options.topic, "The topic.")->required();
  CLI::Option* const partition = flags.partition(options.partition, "Send everything there.");
  flags.key_separator(options.key_separator, "What precedes the first S of a line is its key.");
  flags
      .choice("--partitioner", "murmur2|round-robin|random", options.partitioner,
              "Default murmur2, which places keys as the Java client does.")
      ->excludes(partition);
  flags.choice("--acks", "0|1|all", options.acks,
               "Default all, with which a retry neither repeats nor reorders records.");
  flags.choice("--compression", "none|gzip|snappy|lz4|zstd", options.compression, "Default none.");
  flags.list("--header", "KEY=VALUE", options.headers, "A header for every record.");
  flags.flag("--raw", options.raw, "Keep blank lines, the CR of CRLF and a byte-order mark.");
}

void consume_flags(Flags& flags, ConsumeOptions& options) {
  flags.text("TOPIC", "", options.topic, "The topic.")->required();
  CLI::Option* const group = flags.text("--group", "G", options.group,
                                        "Share the topic in a group, and commit what is printed.");
  flags.text(
      "--from", kPositions, options.from,
      fmt::format("Default beginning; a group's committed offsets come first. {}", kTimeHelp));
  flags.number("--count", options.count, 0, INT64_MAX, "Stop after N records.");
  flags.flag("--to-end", options.to_end, "Stop at what was the end when it started.");
  flags.choice("--assignor", "range|round-robin", options.assignor, "Default: offer both.")
      ->needs(group);
  flags.partition(options.partition, "Read only this one.")->excludes(group);
  CLI::Option* const separator =
      flags.key_separator(options.key_separator, "Print the key and S before each value.");
  flags.flag("--json", options.json, "Print each record as an object on a line.")
      ->excludes(separator);
}

void group_name(Flags& flags, GroupOptions& options) {
  flags.text("GROUP", "", options.group, "The group.")->required();
}

void reset_flags(Flags& flags, GroupOptions& options) {
  group_name(flags, options);
  flags.text("--to", kPositions, options.to, kTimeHelp)->required();
  CLI::Option* const topic =
      flags.list("--topic", "NAME", options.topics, "Default: wherever the group has an offset.");
  flags.partition(options.partition, "Only this one of the --topic.")->needs(topic);
  flags.flag("--dry-run", options.dry_run, "Show the new offsets, and change nothing.");
}

void offline_flags(Flags& flags, UserOptions& options) {
  flags.text("--config", "FILE", options.config,
             "A node's settings. The users are then reached without a broker: in ZooKeeper, or in "
             "the stopped node's directories.");
  flags.list("--data-dir", "DIR", options.data_directories, "Likewise, as for serve.");
  flags.list("--set", "KEY=VALUE", options.set, "Likewise, as for serve.");
}

void user_flags(Flags& flags, UserOptions& options) {
  flags.text("NAME", "", options.name, "The user.")->required();
  flags.choice("--mechanism", "SCRAM-SHA-256|SCRAM-SHA-512", options.mechanism, "Default: both.");
  offline_flags(flags, options);
}

void set_user_flags(Flags& flags, UserOptions& options) {
  user_flags(flags, options);
  flags.number("--iterations", options.iterations, kIterationsMin, kIterationsMax, "Default 4096.");
}

void add_commands(Menu program) {
  Menu topic = program.submenu("topic", "Create, list, describe, alter or delete topics",
                               "millrace topic create orders --partitions 8");
  topic.add("create", "Create a topic",
            "millrace topic create orders --partitions 8 --set retention.ms=86400000", create_topic,
            create_flags);
  topic.add("list", "List the topics", "millrace topic list --json", list_topics);
  topic.add("describe", "Show a topic's partitions, offsets and settings",
            "millrace topic describe orders", describe_topic, describe_flags);
  topic.add("alter", "Change a topic's settings, or add partitions",
            "millrace topic alter orders --partitions 16 --unset retention.ms", alter_topic,
            alter_flags);
  topic.add("delete", "Delete a topic and its records", "millrace topic delete orders",
            delete_topic, topic_name);

  program.add("produce", "Send each line of stdin as a record",
              "echo 'alice:2 apples' | millrace produce orders --key-separator :", produce,
              produce_flags);
  program.add("consume", "Print each record of a topic on a line",
              "millrace consume orders --group billing --to-end", consume, consume_flags);

  Menu group = program.submenu("group", "List, describe, rewind or delete consumer groups",
                               "millrace group describe billing");
  group.add("list", "List the groups", "millrace group list", list_groups);
  group.add("describe", "Show a group's members, offsets and lag",
            "millrace group describe billing", describe_group, group_name);
  group.add("reset-offsets", "Move the offsets of a group that has no members",
            "millrace group reset-offsets billing --to 2h --topic orders --dry-run", reset_offsets,
            reset_flags);
  group.add("delete", "Delete a group that has no members, and its offsets",
            "millrace group delete billing", delete_group, group_name);

  Menu user = program.submenu("user", "Add, list or delete the users who may log in",
                              "millrace user set alice --data-dir /var/lib/millrace");
  user.add("set", "Add a user or change a password, which is asked for or read from stdin",
           "millrace user set alice --brokers broker1:9093 -F admin.properties <password.txt",
           set_user, set_user_flags);
  user.add("list", "List the stored users", "millrace user list --config server.properties",
           list_users, offline_flags);
  user.add("delete", "Delete a user. Connections that are open stay open",
           "millrace user delete alice", delete_user, user_flags);

  program.submenu("cluster", "Describe the cluster", "millrace cluster describe")
      .add("describe", "Show the brokers and what they hold",
           "millrace cluster describe --brokers 127.0.0.1:9092", describe_cluster);
}

}  // namespace
}  // namespace millrace::client

namespace millrace {

void add_client_commands(CLI::App& app, int& exit_code) {
  client::add_commands({app, exit_code});
}

}  // namespace millrace
