#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/report.h"
#include "core/base/result.h"

// The commands that are a Kafka client. Wrong usage fails with kInvalidArgument.

namespace millrace::client {

struct ClientOptions {
  std::string brokers = "127.0.0.1:9092";
  std::vector<std::string> properties;  ///< librdkafka's, as KEY=VALUE.
  std::vector<std::string> property_files;
  bool json = false;
};

struct TopicOptions : ClientOptions {
  std::string topic;
  std::optional<int32_t> partitions;
  std::optional<int32_t> replicas;
  std::vector<std::string> set;  ///< KEY=VALUE.
  std::vector<std::string> unset;
  bool all_settings = false;
};

struct ProduceOptions : ClientOptions {
  std::string topic;
  std::optional<int32_t> partition;
  std::optional<std::string> key_separator;
  std::string partitioner = "murmur2";
  std::string acks = "all";
  std::string compression = "none";
  std::vector<std::string> headers;  ///< KEY=VALUE.
  bool raw = false;
};

struct ConsumeOptions : ClientOptions {
  std::string topic;
  std::optional<int32_t> partition;
  std::optional<std::string> key_separator;
  std::optional<std::string> group;
  std::optional<std::string> assignor;
  std::string from = "beginning";
  std::optional<int64_t> count;
  bool to_end = false;
};

struct GroupOptions : ClientOptions {
  std::string group;
  std::string to;
  std::vector<std::string> topics;
  std::optional<int32_t> partition;
  bool dry_run = false;
};

struct UserOptions : ClientOptions {
  std::string name;
  std::optional<std::string> mechanism;
  std::optional<int32_t> iterations;
  // With any of these, the users are those of a node with such settings, and no broker is asked.
  std::optional<std::string> config;
  std::vector<std::string> data_directories;
  std::vector<std::string> set;
};

Result<void> create_topic(const TopicOptions& options);
Result<Report> list_topics(const TopicOptions& options);
Result<Report> describe_topic(const TopicOptions& options);
Result<void> alter_topic(const TopicOptions& options);
Result<void> delete_topic(const TopicOptions& options);

Result<void> produce(const ProduceOptions& options);
Result<void> consume(const ConsumeOptions& options);

Result<Report> list_groups(const GroupOptions& options);
Result<Report> describe_group(const GroupOptions& options);
Result<Report> reset_offsets(const GroupOptions& options);
Result<void> delete_group(const GroupOptions& options);

Result<void> set_user(const UserOptions& options);
Result<Report> list_users(const UserOptions& options);
Result<void> delete_user(const UserOptions& options);

Result<Report> describe_cluster(const ClientOptions& options);

}  // namespace millrace::client
