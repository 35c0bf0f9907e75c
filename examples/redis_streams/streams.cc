#include "streams.h"

#include <cctype>

namespace {

constexpr size_t kBatchBytesMax = 256 * 1024;
constexpr size_t kReplyBytesMax = 256 * 1024 * 1024;

/// A key may hold any bytes, and a topic's name may not.
std::string topic_for(std::string_view key) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string topic = "redis.";
  for (const unsigned char each : key) {
    if (std::isalnum(each) != 0 || each == '-') {
      topic += static_cast<char>(each);
    } else {
      topic += {'_', kDigits[each / 16], kDigits[each % 16]};
    }
  }
  return topic;
}

std::string entry_text(const millrace::Record& record) {
  std::string text = "*2\r\n" + resp::bulk(EntryId{record.timestamp, record.offset}.text());
  text += resp::head('*', 2 * record.headers.size());
  for (const millrace::Header& field : record.headers) {
    text += resp::bulk(millrace::Bytes(field.key).text());
    text += resp::bulk(millrace::Bytes(field.value).text());
  }
  return text;
}

std::string failure_text(const millrace::Result& result) {
  const bool unsure = result.effect == MILLRACE_MAYBE_WRITTEN;
  return resp::error(result.message + std::string(unsure ? " (the entry may be stored)" : ""));
}

}  // namespace

millrace_result checked(const millrace::Result& result) {
  return result ? result : throw Refusal(result.message);
}

Stream::Stream(millrace::Partition partition)
    : partition_(std::move(partition)),
      latest_time_(checked(partition_.find(MILLRACE_FIND_LATEST_TIME)).timestamp) {}

void Stream::add(std::span<const std::string_view> fields, Reply reply) {
  size_t bytes = 0;
  for (size_t index = 0; index < fields.size(); index += 2) {
    fields_.push_back({millrace::Bytes(fields[index]), millrace::Bytes(fields[index + 1])});
    bytes += fields[index].size() + fields[index + 1].size() + 16;
  }
  added_.push_back({std::move(reply), fields.size() / 2, bytes});
}

void Stream::append(const millrace::Queue& queue, const std::function<void(Client&)>& answered) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const int64_t time = latest_time_ =
      std::max(latest_time_, std::chrono::duration_cast<millrace::Milliseconds>(now).count());
  std::span<const millrace::Header> fields = fields_;
  for (auto next = added_.begin(); next != added_.end();) {
    std::vector<millrace::Record> records;
    const auto replies = std::make_shared<std::vector<Reply>>();
    for (size_t bytes = 0;
         next != added_.end() && (bytes == 0 || bytes + next->bytes <= kBatchBytesMax); ++next) {
      records.push_back({.headers = fields.first(next->field_count), .timestamp = time});
      replies->push_back(std::move(next->reply));
      fields = fields.subspan(next->field_count);
      bytes += next->bytes;
    }
    const auto answer = [replies, time, &answered](const millrace::Result& result) {
      EntryId id{time, result.offset};
      for (const Reply& reply : *replies) {
        *reply.text = result ? resp::bulk(id.text()) : failure_text(result);
        ++id.offset;
        answered(*reply.client);
      }
    };
    // When the engine is full, a blocking call passes the back-pressure on to the clients.
    if (const auto accepted = partition_.append_all(records, {}, queue.then(answer)); !accepted) {
      answer(accepted.code == MILLRACE_OVERLOADED ? partition_.append_all(records) : accepted);
    }
  }
  fields_.clear();
  added_.clear();
}

Entries Stream::range(EntryId first, EntryId last, size_t count_max) const {
  Entries entries;
  bool wants_more = count_max > 0;
  const auto take = [&](const millrace::Record& record) {
    const EntryId id{record.timestamp, record.offset};
    if (first <= id && id <= last) {
      entries.text += entry_text(record);
      ++entries.count;
    }
    return wants_more = id < last && entries.count < count_max;
  };
  for (millrace::Range rest{.from = MILLRACE_START, .since = first.time}; wants_more;) {
    const millrace::Loan loan = partition_.read(rest);
    checked(loan.for_each(take));
    if (entries.text.size() > kReplyBytesMax) {
      throw Refusal("the reply would exceed 256 MiB; ask with COUNT");
    }
    rest = {.from = loan.next};
    entries.end = loan.end;
    wants_more = wants_more && loan.next < loan.end;
  }
  return entries;
}

int64_t Stream::length() const {
  const millrace::Result extent = checked(partition_.measure());
  return extent.end - extent.start;
}

EntryId Stream::next_id() const {
  const int64_t end = checked(partition_.measure()).end;
  EntryId id{0, end};
  checked(partition_.read({.from = std::max<int64_t>(end - 1, 0), .until = end})
              .for_each([&id](const millrace::Record& last) { id.time = last.timestamp; }));
  return end > 0 ? id : EntryId{};
}

Stream* Streams::find(std::string_view key, bool create) {
  const std::string topic = topic_for(key);
  if (const auto known = streams_.find(topic); known != streams_.end()) {
    return &known->second;
  }
  auto partition = engine_.partition(topic, 0);
  if (partition.code == MILLRACE_NOT_FOUND) {
    if (!create) {
      return nullptr;
    }
    checked(engine_.create_topic(topic, {.partitions = 1, .settings = {{"retention.ms", "-1"}}}));
    partition = engine_.partition(topic, 0);
  }
  checked(partition);
  return &streams_.try_emplace(topic, std::move(*partition)).first->second;
}
