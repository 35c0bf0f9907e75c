#include "engine/adoption/offset_checkpoint.h"

#include <algorithm>
#include <sstream>

#include "core/settings/text.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

std::istringstream checkpoint_words(std::string_view file) {
  return std::istringstream{std::string(without_byte_order_mark(file))};
}

}  // namespace

// A version, a count, and that many lines of "<topic> <partition> <offset>". Kafka makes the file
// empty, and fills it later.
std::optional<std::map<std::string, Offset>> parse_offset_checkpoint(std::string_view file) {
  std::istringstream words = checkpoint_words(file);
  std::map<std::string, Offset> offsets;
  if ((words >> std::ws).eof()) {
    return offsets;
  }
  int version = -1;
  int64_t count = 0;
  words >> version >> count;
  for (; count > 0 && words; --count) {
    std::string topic;
    PartitionIndex index;
    Offset offset;
    words >> topic >> index.value >> offset.value;
    offsets[partition_name(topic, index)] = offset;
  }
  if (std::string more; !words || version != 0 || words >> more) {
    return std::nullopt;
  }
  return offsets;
}

// A version, a count, and that many lines of "<epoch> <offset>".
std::optional<LeaderEpoch> largest_checkpointed_epoch(std::string_view file) {
  std::istringstream words = checkpoint_words(file);
  int64_t unused = 0;
  words >> unused >> unused;
  std::optional<LeaderEpoch> largest;
  for (LeaderEpoch epoch; words >> epoch.value >> unused;) {
    largest = std::max(largest.value_or(epoch), epoch);
  }
  return largest;
}

}  // namespace millrace
