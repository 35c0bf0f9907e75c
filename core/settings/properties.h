#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/result.h"

namespace millrace {

struct Property {
  std::string name;
  std::string value;
  std::string origin;  ///< For messages: "server.properties:12". Empty on the command line.
};

constexpr size_t kPropertiesBytesMax = kMiB;

/// Reads the text of a Java .properties file in UTF-8, in order and with any repeats. Unlike Java,
/// it drops a byte-order mark and the spaces that end a line. Fails with kInvalidSetting.
Result<std::vector<Property>> parse_properties(std::string_view text, std::string_view file_name);

/// The same for a file or a pipe. It blocks, so it is not for shards.
Result<std::vector<Property>> read_properties(const std::string& path);

/// `NAME=VALUE` as typed on a command line, with no escapes.
Result<Property> parse_assignment(std::string_view text);
Result<std::vector<Property>> parse_assignments(std::span<const std::string> texts);

}  // namespace millrace
