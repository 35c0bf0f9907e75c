#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

#include "cli/client/client.h"
#include "cli/client/commands.h"
#include "cli/client/position.h"
#include "cli/exit_status.h"
#include "cli/output.h"

namespace millrace::client {
namespace {

struct GroupView {
  rd_kafka_consumer_group_state_t state = RD_KAFKA_CONSUMER_GROUP_STATE_DEAD;
  std::string assignor;
  Table members{"members", {"member", "client", "host", "partitions"}};
  std::map<TopicPartition, std::string> owners;
  Offsets committed;

  [[nodiscard]] bool exists() const {
    return state != RD_KAFKA_CONSUMER_GROUP_STATE_DEAD || !committed.empty();
  }
};

Error no_such_group(std::string_view group) {
  return make_error(ErrorCode::kNotFound, "there is no group \"{}\"; see `millrace group list`",
                    group);
}

/// Another connection to the cluster, through any of its brokers. It is a consumer's, with a group
/// that it never joins, or librdkafka would crash when a coordinator refuses to list offsets.
Result<Client> connect_again(const Client& client, ClientOptions options) {
  for (const rd_kafka_metadata_broker_t& broker : client.brokers()) {
    const bool is_ipv6 = std::string_view(broker.host).find(':') != std::string_view::npos;
    options.brokers += is_ipv6 ? fmt::format(",[{}]:{}", broker.host, broker.port)
                               : fmt::format(",{}:{}", broker.host, broker.port);
  }
  return Client::connect(options, RD_KAFKA_CONSUMER,
                         {{"group.id", "millrace", "name the group as an argument"}});
}

/// Like Client::persist(), with a new connection for each attempt. librdkafka sticks to a former
/// coordinator while that is up, soon stops looking for one that is missing, and asks even brokers
/// that have left the cluster for their groups.
auto persist_afresh(Client& client, const ClientOptions& options, auto attempt) {
  return client.persist([&](int patience_ms) -> decltype(attempt(client)) {
    Result<Client> fresh = connect_again(client, options);
    if (!fresh) {
      Error error = fresh.error();
      error.code = error.code == ErrorCode::kClosed ? ErrorCode::kUnavailable : error.code;
      return error;
    }
    fresh->abandon_calls_after(patience_ms);
    return attempt(*fresh);
  });
}

/// Makes an admin call about one group, and yields the offsets in its answer.
Result<Offsets> ask_about_group(Client& client, std::string_view action, auto call, auto* request,
                                auto verdicts) {
  const Result<Event> answer = client.ask(action, call, &request, size_t{1});
  MR_TRY(answer);
  Offsets offsets;
  for (const rd_kafka_group_result_t* verdict : items(verdicts, answer->get())) {
    MR_TRY(client.check(action, rd_kafka_group_result_error(verdict)));
    for (const auto& partition : items(rd_kafka_group_result_partitions(verdict))) {
      MR_TRY(client.check(action, partition.err));
      if (partition.offset >= 0) {
        offsets[{partition.topic, partition.partition}] = partition.offset;
      }
    }
  }
  return offsets;
}

void add_member(GroupView& view, const rd_kafka_MemberDescription_t* member) {
  const std::string id = rd_kafka_MemberDescription_consumer_id(member);
  const auto assigned =
      items(rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(member)));
  for (const rd_kafka_topic_partition_t& partition : assigned) {
    view.owners[{partition.topic, partition.partition}] = id;
  }
  view.members.rows.push_back({id, rd_kafka_MemberDescription_client_id(member),
                               rd_kafka_MemberDescription_host(member), std::ssize(assigned)});
}

Result<GroupView> try_to_view_group(Client& client, const std::string& group) {
  const std::string action = fmt::format("describe group \"{}\"", group);
  std::array names{group.c_str()};
  const auto answer = client.ask(action, rd_kafka_DescribeConsumerGroups, names.data(), size_t{1});
  MR_TRY(answer);
  GroupView view;
  for (const auto* found : items(rd_kafka_DescribeConsumerGroups_result_groups, answer->get())) {
    MR_TRY(client.check(action, rd_kafka_ConsumerGroupDescription_error(found)));
    view.state = rd_kafka_ConsumerGroupDescription_state(found);
    const char* const assignor = rd_kafka_ConsumerGroupDescription_partition_assignor(found);
    view.assignor = assignor != nullptr ? assignor : "";
    for (size_t index = 0; index < rd_kafka_ConsumerGroupDescription_member_count(found); ++index) {
      add_member(view, rd_kafka_ConsumerGroupDescription_member(found, index));
    }
  }
  std::ranges::sort(view.members.rows);

  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
      request(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
  Result<Offsets> committed =
      ask_about_group(client, action, rd_kafka_ListConsumerGroupOffsets, request.get(),
                      rd_kafka_ListConsumerGroupOffsets_result_groups);
  MR_TRY(committed);
  view.committed = std::move(*committed);
  return view;
}

Result<GroupView> view_group(Client& client, const GroupOptions& options) {
  return persist_afresh(client, options,
                        [&](Client& asker) { return try_to_view_group(asker, options.group); });
}

Result<std::vector<TopicPartition>> partitions_to_reset(const Client& client, const GroupView& view,
                                                        const GroupOptions& options) {
  std::vector<TopicPartition> chosen;
  for (const std::string& topic : options.topics) {
    const auto partitions = client.partitions(topic, options.partition);
    MR_TRY(partitions);
    chosen.insert(chosen.end(), partitions->begin(), partitions->end());
  }
  if (!chosen.empty()) {
    return chosen;
  }
  if (!view.exists()) {
    return no_such_group(options.group);
  }
  for (const auto& [partition, offset] : view.committed) {
    if (client.describe(partition.topic)) {
      chosen.push_back(partition);
    }
  }
  if (chosen.empty()) {
    return make_error(ErrorCode::kNotFound, "group \"{}\" has no offsets; name a --topic",
                      options.group);
  }
  return chosen;
}

Result<Report> try_to_list_groups(Client& client) {
  constexpr std::string_view kAction = "list the groups";
  const Result<Event> answer = client.ask(kAction, rd_kafka_ListConsumerGroups);
  MR_TRY(answer);
  for (const auto* error : items(rd_kafka_ListConsumerGroups_result_errors, answer->get())) {
    MR_TRY(client.check(kAction, error));
  }
  Table table{"groups", {"group", "state"}};
  for (const auto* group : items(rd_kafka_ListConsumerGroups_result_valid, answer->get())) {
    table.rows.push_back(
        {rd_kafka_ConsumerGroupListing_group_id(group),
         rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupListing_state(group))});
  }
  std::ranges::sort(table.rows);
  return Report{.tables = {std::move(table)}};
}

}  // namespace

Result<Report> list_groups(const GroupOptions& options) {
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  return persist_afresh(*client, options, try_to_list_groups);
}

Result<Report> describe_group(const GroupOptions& options) {
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  Result<GroupView> view = view_group(*client, options);
  MR_TRY(view);
  if (!view->exists()) {
    return no_such_group(options.group);
  }
  std::set<TopicPartition> partitions;
  for (const auto& [partition, offset] : view->committed) {
    partitions.insert(partition);
  }
  for (const auto& [partition, member] : view->owners) {
    partitions.insert(partition);
  }
  std::vector<TopicPartition> existing;
  std::ranges::copy_if(partitions, std::back_inserter(existing), [&](const auto& partition) {
    const auto known = client->describe(partition.topic);
    return known && partition.index < std::ssize(*known);
  });
  const auto ends = client->offsets_at(existing, RD_KAFKA_OFFSET_END, Leaderless::kSkip);
  MR_TRY(ends);

  Table offsets{"offsets", {"topic", "partition", "committed", "end", "lag", "member"}};
  std::optional<int64_t> total_lag;
  for (const TopicPartition& partition : partitions) {
    const std::optional<int64_t> committed = offset_in(view->committed, partition);
    const std::optional<int64_t> end = offset_in(*ends, partition);
    std::optional<int64_t> lag;
    if (committed && end && *committed <= *end) {
      lag = *end - *committed;
      total_lag = total_lag.value_or(0) + *lag;
    }
    const auto owner = view->owners.find(partition);
    offsets.rows.push_back({partition.topic, partition.index, cell_of(committed), cell_of(end),
                            cell_of(lag),
                            owner != view->owners.end() ? Cell(owner->second) : Cell()});
  }
  return Report{{{"group", options.group},
                 {"state", rd_kafka_consumer_group_state_name(view->state)},
                 {"assignor", view->assignor.empty() ? Cell() : Cell(view->assignor)},
                 {"lag", cell_of(total_lag)}},
                {std::move(view->members), std::move(offsets)}};
}

Result<Report> reset_offsets(const GroupOptions& options) {
  const Result<Position> position = parse_position("--to", options.to);
  MR_TRY(position);
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  const Result<GroupView> view = view_group(*client, options);
  MR_TRY(view);
  if (!view->members.rows.empty()) {
    return make_error(ErrorCode::kBusy,
                      "group \"{}\" has members, which would overwrite the new offsets; stop them "
                      "first (`millrace group describe` lists them)",
                      options.group);
  }
  const auto partitions = partitions_to_reset(*client, *view, options);
  MR_TRY(partitions);
  const Result<Offsets> offsets = locate(*client, *partitions, *position);
  MR_TRY(offsets);
  if (options.dry_run) {
    warn("this is a dry run, so nothing is changed");
  } else {
    const Owned<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>
        request(
            rd_kafka_AlterConsumerGroupOffsets_new(options.group.c_str(), list_of(*offsets).get()));
    const auto attempt = [&](Client& asker) {
      return ask_about_group(asker, fmt::format("reset group \"{}\"", options.group),
                             rd_kafka_AlterConsumerGroupOffsets, request.get(),
                             rd_kafka_AlterConsumerGroupOffsets_result_groups);
    };
    MR_TRY(persist_afresh(*client, options, attempt));
  }
  Table table{"offsets", {"topic", "partition", "old", "new"}};
  for (const auto& [partition, offset] : *offsets) {
    table.rows.push_back(
        {partition.topic, partition.index, cell_of(offset_in(view->committed, partition)), offset});
  }
  return Report{{{"group", options.group}}, {std::move(table)}};
}

Result<void> delete_group(const GroupOptions& options) {
  Result<Client> client = Client::connect(options);
  MR_TRY(client);
  const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> request(
      rd_kafka_DeleteGroup_new(options.group.c_str()));
  bool was_sent = false;
  const auto attempt = [&](Client& asker) -> Result<void> {
    const Result<GroupView> view = try_to_view_group(asker, options.group);
    if (view && !view->exists()) {  // A request that failed may have taken effect all the same.
      return was_sent ? Result<void>() : no_such_group(options.group);
    }
    if (view.failed_with(ErrorCode::kUnavailable)) {
      return view.error();  // Other errors may only mean that its members are not consumers.
    }
    was_sent = true;
    MR_TRY(ask_about_group(asker, fmt::format("delete group \"{}\"", options.group),
                           rd_kafka_DeleteGroups, request.get(),
                           rd_kafka_DeleteGroups_result_groups));
    return {};
  };
  MR_TRY(persist_afresh(*client, options, attempt));
  write_result(fmt::format("Deleted group {}.\n", escaped(options.group)));
  return {};
}

}  // namespace millrace::client
