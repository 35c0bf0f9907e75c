#include "core/settings/text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

namespace millrace {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (character == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::string with_letters_moved(std::string_view text, char from, char to) {
  std::string result(text);
  for (char& character : result) {
    if (character >= from && character <= from + ('z' - 'a')) {
      character = static_cast<char>(character - from + to);
    }
  }
  return result;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\f\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string lower_case(std::string_view text) {
  return with_letters_moved(text, 'A', 'a');
}

std::string upper_case(std::string_view text) {
  return with_letters_moved(text, 'a', 'A');
}

std::vector<std::string_view> split_list(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (const std::string_view item = trim(text.substr(start, end - start)); !item.empty()) {
      items.push_back(item);
    }
    start = end + 1;
  }
  return items;
}

std::string_view nearest_name(std::string_view name, std::span<const std::string_view> names) {
  constexpr size_t kComparedBytesMax = 80;  // A client chooses the name, and a shard does the work.
  const std::string typed = lower_case(name.substr(0, kComparedBytesMax));
  std::string_view nearest;
  size_t least = SIZE_MAX;
  for (const std::string_view candidate : names) {
    if (const size_t distance = edit_distance(typed, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace millrace
