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
  return join_path(parent_key(state), state == TopicState::kLive ? topic.name : topic.doom.text());
}

Result<TopicRecord> record_in(const MetadataEntry& entry) {
  auto record = TopicRecord::decode(entry.value);
  if (!record) {
    return make_error(record.error().code, "cannot use the metadata at {}: {}", entry.key,
                      record.error().message);
  }
  if (const std::string doomed = parent_key(TopicState::kDoomed); entry.key.starts_with(doomed)) {
    record->doom = Uuid::parse(name_under(doomed, entry.key)).value_or(record->id);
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
                                    TopicState to, std::vector<MetadataChange> changes) {
  for (const TopicRecord& topic : topics) {
    if (from != TopicState::kAbsent) {
      const auto change = co_await change_of(topic, from);
      MR_CO_TRY(change);
      changes.push_back(*change);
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

Task<Result<void>> TopicStore::promote(const TopicRecord& doomed, const TopicRecord& live) {
  const auto removal = co_await change_of(doomed, TopicState::kDoomed);
  MR_CO_TRY(removal);
  const auto older = co_await change_of(live, TopicState::kLive);
  std::vector<MetadataChange> changes{*removal, addition(live, TopicState::kLive)};
  if (older) {
    changes.back().expected_version = older->expected_version;
  }
  co_return co_await store_.commit(std::move(changes));
}

Task<Result<void>> TopicStore::demote(const TopicRecord& live, const TopicRecord& doomed) {
  const TopicState next = live.has_folders() ? TopicState::kLive : TopicState::kAbsent;
  return save({&live, 1}, TopicState::kLive, next, {addition(doomed, TopicState::kDoomed)});
}

Task<Result<MetadataChange>> TopicStore::change_of(const TopicRecord& topic, TopicState state) {
  const std::string key = key_of(topic, state);
  const auto entry = co_await store_.get(key);
  MR_CO_TRY(entry);
  co_return MetadataChange{.key = key, .expected_version = entry->version};
}

}  // namespace millrace
