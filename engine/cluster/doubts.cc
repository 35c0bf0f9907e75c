#include "engine/cluster/doubts.h"

#include <string>
#include <string_view>
#include <utility>

#include "engine/cluster/records.h"

namespace millrace {

namespace {

constexpr std::string_view kDoubtsKey = "/doubts";

}  // namespace

Task<Result<void>> Doubts::load() {
  const std::string parent(kDoubtsKey);
  const auto entries = co_await local_.list(parent);
  MR_CO_TRY(entries);
  for (const MetadataEntry& entry : *entries) {
    topics_.insert(Uuid::parse(name_under(parent, entry.key)).value_or(Uuid{}));
  }
  co_return Result<void>{};
}

Task<Result<void>> Doubts::add(std::set<Uuid> topics) {
  std::vector<MetadataChange> changes;
  for (const Uuid topic : topics) {
    if (!has(topic)) {
      changes.push_back({.key = key_under(kDoubtsKey, topic.text()), .value = ""});
    }
  }
  if (!changes.empty()) {
    MR_CO_TRY(co_await local_.commit(std::move(changes)));
  }
  topics_.merge(topics);
  co_return Result<void>{};
}

Task<Result<void>> Doubts::clear() {
  std::vector<MetadataChange> changes;
  for (const Uuid topic : std::exchange(topics_, {})) {
    changes.push_back({.key = key_under(kDoubtsKey, topic.text()), .expected_version = 0});
  }
  if (changes.empty()) {
    co_return Result<void>{};
  }
  co_return co_await local_.commit(std::move(changes));
}

}  // namespace millrace
