#include "cli/client/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <type_traits>

#include "broker/auth/scram.h"
#include "cli/client/commands.h"
#include "cli/exit_status.h"
#include "cli/output.h"
#include "core/settings/units.h"

namespace millrace::client {
namespace {

constexpr const char* kPositions = "beginning|end|OFFSET|TIME";
constexpr const char* kTimeHelp = "A TIME is like 2026-01-31T09:30:00Z, or how long ago, like 15m.";

/// Declares one command's flags.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  CLI::Option* flag(const char* name, bool& target, const char* help) {
    return command_.add_flag(name, target, help);
  }

  template <class Target>
  CLI::Option* text(const char* name, const char* form, Target& target, const std::string& help) {
    return add(name, form, help, [name, &target](const std::string& value) {
      require(!value.empty(), name, "it is empty; give it a value");
      require(value.size() <= INT16_MAX, name, "it is too long; give at most 32767 bytes");
      target = value;
    });
  }

  CLI::Option* list(const char* name, const char* form, std::vector<std::string>& target,
                    const std::string& help) {
    return command_.add_option(name, target, help + " Repeatable.")
        ->type_name(form)
        ->allow_extra_args(false);
  }

  /// `form` lists the choices, as a|b.
  template <class Target>
  CLI::Option* choice(const char* name, const char* form, Target& target, const char* help) {
    return add(name, form, help, [name, form, &target](const std::string& value) {
      const std::vector<std::string> choices = CLI::detail::split(form, '|');
      require(std::ranges::count(choices, value) > 0, name,
              fmt::format("\"{}\" is not one of {}", value, form));
      target = value;
    });
  }

  /// In decimal: CLI11 would take 010 for 8.
  template <class Integer>
  CLI::Option* number(const char* name, std::optional<Integer>& target, int64_t min, int64_t max,
                      const char* help) {
    return add(name, "N", help, [=, &target](const std::string& value) {
      const int64_t parsed = parse_integer(value).value_or(-1);
      require(parsed >= min && parsed <= max, name,
              fmt::format("\"{}\" is not a whole number from {} to {}", value, min, max));
      target = static_cast<Integer>(parsed);
    });
  }

  CLI::Option* partition(std::optional<int32_t>& target, const char* help) {
    return number("--partition", target, 0, INT32_MAX, help);
  }

  CLI::Option* key_separator(std::optional<std::string>& target, const char* help) {
    constexpr const char* kName = "--key-separator";
    return add(kName, "S", fmt::format("{} \\t is a tab.", help),
               [&target](const std::string& value) {
                 require(!value.empty(), kName, "it is empty; give it a value");
                 target = value == "\\t" ? "\t" : value;
               });
  }

 private:
  static void require(bool condition, const char* name, const std::string& otherwise) {
    if (!condition) {
      throw CLI::ValidationError(name, otherwise);
    }
  }

  CLI::Option* add(const char* name, const char* form, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
    return command_.add_option_function<std::string>(name, take, help)->type_name(form);
  }

  CLI::App& command_;
};

int exit_code_of(const Result<void>& outcome, const ClientOptions& /*options*/) {
  if (outcome) {
    return kExitSuccess;
  }
  const Error& error = outcome.error();
  return fail(error.code == ErrorCode::kInvalidArgument ? kExitUsage : kExitFailure, error.message);
}

int exit_code_of(const Result<Report>& report, const ClientOptions& options) {
  if (!report) {
    return exit_code_of(Result<void>(report.error()), options);
  }
  write_result(options.json ? report_json(*report) : report_text(*report));
  return kExitSuccess;
}

/// Adds commands to the program, or to a command that has others under it.
class Menu {
 public:
  Menu(CLI::App& parent, int& exit_code) : parent_(parent), exit_code_(exit_code) {}

  Menu submenu(const char* name, const char* summary, const char* example) {
    CLI::App& command = *describe(name, summary, example).require_subcommand(0, 1);
    command.callback([&command, &exit_code = exit_code_] {
      if (command.get_subcommands().empty()) {
        std::fputs(command.help("millrace").c_str(), stderr);
        exit_code = kExitUsage;
      }
    });
    return {command, exit_code_};
  }

  /// `declare` adds the flags that are the command's own.
  template <class Outcome, class Options>
  void add(const char* name, const char* summary, const char* example,
           Outcome (*run)(const Options&),
           std::type_identity_t<void (*)(Flags&, Options&)> declare = nullptr) {
    const auto options = std::make_shared<Options>();
    CLI::App& command = describe(name, summary, example);
    Flags flags(command);
    if (declare != nullptr) {
      declare(flags, *options);
    }
    if (std::is_same_v<Outcome, Result<Report>>) {
      flags.flag("--json", options->json, "Print JSON.");
    }
    flags.text("--brokers", "HOST:PORT,...", options->brokers, "Default " + options->brokers + ".");
    flags.list("-X", "KEY=VALUE", options->properties, "A property of librdkafka.");
    flags.list("-F", "FILE", options->property_files, "A file of those, as for passwords.");
    command.callback([options, run, &exit_code = exit_code_] {
      exit_code = exit_code_of(run(*options), *options);
    });
  }

 private:
  CLI::App& describe(const char* name, const char* summary, const char* example) {
    return *parent_.add_subcommand(name, summary)->footer(fmt::format("Example:\n  {}", example));
  }

  CLI::App& parent_;
  int& exit_code_;
};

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
