#include "engine/controller/topic_store.h"

#include "core/base/assert.h"
#include "core/io/small_files.h"

namespace millrace {
namespace {

std::string parent_key(TopicState state) {
  MR_ASSERT(state != TopicState::kAbsent);
  return state == TopicState::kLive ? "/topics" : "/doomed_topics";
}

// While a directory is away, many doomed topics can have the same name.
std::string key_of(const TopicRecord& topic, TopicState state) {
  return join_path(parent_key(state), state == TopicState::kLive ? topic.name : topic.id.text());
}

Result<TopicRecord> record_in(const MetadataEntry& entry) {
  auto record = TopicRecord::decode(entry.value);
  if (!record) {
    return make_error(record.error().code, "cannot use the metadata at {}: {}", entry.key,
                      record.error().message);
  }
  return record;
}

}  // namespace

MetadataChange TopicStore::addition(const TopicRecord& topic, TopicState state) {
  return {.key = key_of(topic, state), .value = topic.encode()};
}

Task<Result<std::vector<TopicRecord>>> TopicStore::list(TopicState state) {
  const std::string parent = parent_key(state);
  const auto entries = co_await store_.list(parent);
  MR_CO_TRY(entries);
  std::vector<TopicRecord> topics;
  for (const MetadataEntry& entry : *entries) {
    auto record = record_in(entry);
    MR_CO_TRY(record);
    topics.push_back(std::move(*record));
  }
  co_return topics;
}

Task<Result<TopicRecord>> TopicStore::get_live(std::string name) {
  const std::string key = join_path(parent_key(TopicState::kLive), name);
  const auto entry = co_await store_.get(key);
  MR_CO_TRY(entry);
  co_return record_in(*entry);
}

Task<Result<void>> TopicStore::save(std::span<const TopicRecord> topics, TopicState from,
                                    TopicState to) {
  std::vector<MetadataChange> changes;
  for (const TopicRecord& topic : topics) {
    if (from != TopicState::kAbsent) {
      const std::string key = key_of(topic, from);
      const auto entry = co_await store_.get(key);
      MR_CO_TRY(entry);
      changes.push_back({.key = key, .expected_version = entry->version});
    }
    if (to == from) {
      changes.back().value = topic.encode();
    } else if (to != TopicState::kAbsent) {
      changes.push_back(addition(topic, to));
    }
  }
  if (changes.empty()) {
    co_return Result<void>{};
  }
  co_return co_await store_.commit(std::move(changes));
}

}  // namespace millrace
