#include "library/topic_admin.h"

#include "core/settings/table.h"

namespace millrace::library {
namespace {

Result<void> edit_overrides(const TopicRequest& request, TopicOverrides& overrides) {
  for (const auto& [name, value] : request.settings) {
    if (value) {
      overrides[name] = *value;
    } else if (overrides.erase(name) == 0 && find_topic_setting(name) == nullptr) {
      return make_error(ErrorCode::kInvalidSetting, "{:.249} is not a setting of a topic", name);
    }
  }
  return {};
}

}  // namespace

Result<const Topic*> topic_named(const Catalog& catalog, std::string_view name) {
  MR_TRY(check_topic_name(name));
  const Topic* const topic = catalog.find(name);
  if (topic == nullptr) {
    return make_error(ErrorCode::kNotFound, "there is no topic {}", name);
  }
  return topic;
}

Result<void> check_writable(std::string_view topic) {
  if (topic == kOffsetsTopic) {
    return make_error(ErrorCode::kPolicyViolation,
                      "{} holds the readers' positions, and only the engine changes it", topic);
  }
  return {};
}

Task<Outcome> TopicAdmin::create(TopicRequest request) {
  const auto or_default = [this](int32_t count, Setting fallback) {
    return count != 0 ? count : static_cast<int32_t>(settings_.number(fallback));
  };
  TopicSpec spec{.name = request.name,
                 .partition_count = or_default(request.partitions, Setting::kNumPartitions),
                 .replica_count = or_default(request.replicas, Setting::kDefaultReplicationFactor)};
  MR_CO_TRY(edit_overrides(request, spec.overrides));
  const auto created = co_await home_.port.create_topic(spec, false);
  co_await bulletin_.publish();  // Also if it exists, since the caller will then want to open it.
  co_return outcome_of_change(created);
}

Task<Outcome> TopicAdmin::alter(TopicRequest request) {
  const Result<const Topic*> topic = topic_named(home_.port.catalog(), request.name);
  MR_CO_TRY(topic);
  if (request.replicas != 0) {
    co_return Error{ErrorCode::kUnsupported, "only a new topic takes a number of replicas"};
  }
  if (request.partitions == std::ssize((*topic)->partitions)) {
    request.partitions = 0;
  }
  const Uuid id = (*topic)->id;
  MR_CO_TRY(co_await apply(id, request, true));
  const Result<void> applied = co_await apply(id, request, false);
  co_await bulletin_.publish();
  Outcome outcome = outcome_of_change(applied);
  if (!outcome && request.partitions != 0 && !request.settings.empty()) {
    outcome.effect = MILLRACE_MAYBE_WRITTEN;
  }
  co_return outcome;
}

Task<Result<void>> TopicAdmin::apply(Uuid id, const TopicRequest& request, bool dry_run) {
  if (!request.settings.empty()) {
    OverridesChange change;
    for (const auto& [name, value] : request.settings) {
      change.names.insert(name);
    }
    change.apply = std::bind_front(edit_overrides, std::cref(request));
    MR_CO_TRY(co_await home_.port.alter_topic(id, change, dry_run));
  }
  if (request.partitions != 0) {
    const Growth growth{.total = request.partitions};
    MR_CO_TRY(co_await home_.port.add_partitions(id, growth, dry_run));
  }
  co_return Result<void>{};
}

Task<Outcome> TopicAdmin::remove(TopicRequest request) {
  if (!settings_.flag(Setting::kDeleteTopicEnable)) {
    co_return Error{ErrorCode::kPolicyViolation, "the engine runs with delete.topic.enable=false"};
  }
  const Result<const Topic*> topic = topic_named(home_.port.catalog(), request.name);
  MR_CO_TRY(topic);
  const Uuid id = (*topic)->id;
  const Result<void> removed = co_await home_.port.delete_topic(id);
  if (removed) {
    co_await coordinators_.forget_topic(home_.shard.id, request.name);
  }
  co_await bulletin_.publish();
  co_return outcome_of_change(removed);
}

}  // namespace millrace::library
