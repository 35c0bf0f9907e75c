#include "cli/client/line_reader.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/base/bytes.h"
#include "core/settings/text.h"

namespace millrace::client {

Result<void> LineReader::read(int wait_ms) {
  buffer_.erase(0, line_start_);
  searched_ -= line_start_;
  line_start_ = 0;

  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (::poll(&input, 1, wait_ms) <= 0) {
    return {};
  }
  std::array<char, 64 * kKiB> chunk;
  const ssize_t size = ::read(STDIN_FILENO, chunk.data(), chunk.size());
  if (size < 0) {
    return system_error(errno, "cannot read stdin");
  }
  buffer_.append(chunk.data(), size);
  ended_ = size == 0;
  if (ended_ && !buffer_.empty() && buffer_.back() != '\n') {
    buffer_ += '\n';
  }
  return {};
}

std::optional<std::string_view> LineReader::next() {
  for (size_t end = 0; (end = buffer_.find('\n', searched_)) != std::string::npos;) {
    std::string_view line = std::string_view(buffer_).substr(line_start_, end - line_start_);
    line_start_ = searched_ = end + 1;
    ++line_number_;
    if (raw_) {
      return line;
    }
    if (line_number_ == 1) {
      line = without_byte_order_mark(line);
    }
    if (line.ends_with('\r')) {
      line.remove_suffix(1);
    }
    if (!trim(line).empty() || (separator_ && line.find(*separator_) != std::string_view::npos)) {
      return line;
    }
  }
  searched_ = buffer_.size();
  return std::nullopt;
}

}  // namespace millrace::client
