#include "core/settings/properties.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <optional>

#include "core/settings/text.h"

namespace millrace {
namespace {

/// Takes one trimmed line off `text`. A line ends in LF, CR or both.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return trim(line);
}

bool is_continued(std::string_view line) {
  const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

/// Takes four hexadecimal digits off `text`.
std::optional<uint32_t> take_code_unit(std::string_view& text) {
  constexpr size_t kDigits = 4;
  const std::string_view digits = text.substr(0, kDigits);
  uint16_t unit = 0;
  if (digits.size() < kDigits ||
      std::from_chars(digits.begin(), digits.end(), unit, 16).ptr != digits.end()) {
    return std::nullopt;
  }
  text.remove_prefix(kDigits);
  return unit;
}

/// Takes what follows a `\u`: one UTF-16 unit, or a surrogate pair.
std::optional<uint32_t> take_code_point(std::string_view& text) {
  const std::optional<uint32_t> high = take_code_unit(text);
  if (!high || (*high & 0xf800) != 0xd800) {
    return high;
  }
  if (*high >= 0xdc00 || !text.starts_with("\\u")) {
    return std::nullopt;
  }
  text.remove_prefix(2);
  const std::optional<uint32_t> low = take_code_unit(text);
  if (!low || (*low & 0xfc00) != 0xdc00) {
    return std::nullopt;
  }
  return 0x10000 + ((*high & 0x3ff) << 10) + (*low & 0x3ff);
}

void append_utf8(std::string& text, uint32_t code_point) {
  constexpr uint32_t kLeads[] = {0x00, 0xc0, 0xe0, 0xf0};
  int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(kLeads[trailing] | (code_point >> (6 * trailing)));
  while (trailing-- > 0) {
    text += static_cast<char>(0x80 | ((code_point >> (6 * trailing)) & 0x3f));
  }
}

std::optional<std::string> unescape(std::string_view text) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  std::string result;
  while (!text.empty()) {
    const bool escaped = text.size() > 1 && text.front() == '\\';
    const char character = text[escaped ? 1 : 0];
    text.remove_prefix(escaped ? 2 : 1);
    if (escaped && character == 'u') {
      const std::optional<uint32_t> code_point = take_code_point(text);
      if (!code_point) {
        return std::nullopt;
      }
      append_utf8(result, *code_point);
    } else {
      const size_t control = escaped ? kLetters.find(character) : std::string_view::npos;
      result += control == std::string_view::npos ? character : kControls[control];
    }
  }
  return result;
}

Result<Property> parse_entry(std::string_view entry, std::string origin) {
  constexpr std::string_view kSeparators = "=: \t\f";
  size_t name_end = 0;
  while (name_end < entry.size() && kSeparators.find(entry[name_end]) == std::string_view::npos) {
    name_end = std::min(name_end + (entry[name_end] == '\\' ? 2 : 1), entry.size());
  }
  std::string_view rest = trim(entry.substr(name_end));
  if (rest.starts_with('=') || rest.starts_with(':')) {
    rest = trim(rest.substr(1));
  }
  std::optional<std::string> name = unescape(entry.substr(0, name_end));
  std::optional<std::string> value = unescape(rest);
  if (!name || !value) {
    return make_error(ErrorCode::kInvalidSetting,
                      "{}: \\u is not followed by a character's four hexadecimal digits; write a "
                      "plain backslash as \\\\",
                      origin);
  }
  return Property{std::move(*name), std::move(*value), std::move(origin)};
}

}  // namespace

Result<std::vector<Property>> parse_properties(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos) {
    return make_error(ErrorCode::kInvalidSetting,
                      "{} has zero bytes, as UTF-16 and binary files do; save it as UTF-8 text",
                      file_name);
  }
  text = without_byte_order_mark(text);

  std::vector<Property> properties;
  for (size_t line_number = 1; !text.empty(); ++line_number) {
    std::string_view line = take_line(text);
    if (line.empty() || line.front() == '#' || line.front() == '!') {
      continue;
    }
    std::string origin = fmt::format("{}:{}", file_name, line_number);
    std::string entry;
    for (; is_continued(line); ++line_number) {
      entry += line.substr(0, line.size() - 1);
      line = take_line(text);
    }
    entry += line;
    Result<Property> property = parse_entry(entry, std::move(origin));
    MR_TRY(property);
    properties.push_back(std::move(*property));
  }
  return properties;
}

Result<std::vector<Property>> read_properties(const std::string& path) {
  const std::string action = "cannot read the settings file " + path;
  std::FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) {
    return system_error(errno, action);
  }
  std::string text(kPropertiesBytesMax + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  const int failure = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  if (failure != 0) {
    return system_error(failure, action);
  }
  if (text.size() > kPropertiesBytesMax) {
    return make_error(ErrorCode::kInvalidSetting, "{}: it is above 1 MiB; check the path", action);
  }
  return parse_properties(text, path);
}

Result<Property> parse_assignment(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return make_error(ErrorCode::kInvalidSetting, "\"{}\" has no value; write it as KEY=VALUE",
                      text);
  }
  return Property{.name = std::string(trim(text.substr(0, equals))),
                  .value = std::string(text.substr(equals + 1))};
}

Result<std::vector<Property>> parse_assignments(std::span<const std::string> texts) {
  std::vector<Property> properties;
  for (const std::string& text : texts) {
    Result<Property> property = parse_assignment(text);
    MR_TRY(property);
    properties.push_back(std::move(*property));
  }
  return properties;
}

}  // namespace millrace
