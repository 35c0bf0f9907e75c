#include "engine/controller/topic_record.h"

#include "core/base/binary.h"

namespace millrace {
namespace {

constexpr std::string_view kTopicMagic = "MRTP";
constexpr uint16_t kTopicVersion = 1;

}  // namespace

std::string TopicRecord::encode() const {
  BinaryWriter writer(kTopicMagic, kTopicVersion);
  writer.put(id.high);
  writer.put(id.low);
  writer.put(partition_count);
  for (const auto& [name, value] : overrides) {
    writer.put_text(name);
    writer.put_text(value);
  }
  return std::move(writer).finish();
}

Result<TopicRecord> TopicRecord::decode(std::string_view value) {
  auto reader = BinaryReader::open(value, kTopicMagic, kTopicVersion);
  MR_TRY(reader);
  TopicRecord record{.id = {.high = reader->get<uint64_t>(), .low = reader->get<uint64_t>()},
                     .partition_count = reader->get<int32_t>()};
  while (!reader->at_end()) {
    const std::string_view name = reader->get_text();
    record.overrides.emplace(name, reader->get_text());
  }
  if (!reader->ok() || record.partition_count < 1) {
    return make_error(ErrorCode::kCorrupt, "its fields are malformed");
  }
  return record;
}

}  // namespace millrace
