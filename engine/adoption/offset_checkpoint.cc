#include "engine/adoption/offset_checkpoint.h"

#include <sstream>

#include "engine/directory/data_directory.h"

namespace millrace {

// A version, a count, and that many lines of "<topic> <partition> <offset>". Kafka makes the file
// empty, and fills it later.
std::optional<std::map<std::string, Offset>> parse_offset_checkpoint(std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::istringstream words{
      std::string(file.substr(file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0))};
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

}  // namespace millrace
