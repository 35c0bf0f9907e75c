#include "bench/workload/payloads.h"

#include <cerrno>
#include <fstream>

#include "core/settings/text.h"

namespace millrace::bench {

Result<std::shared_ptr<const Payloads>> Payloads::read(const std::string& path,
                                                       std::optional<size_t> piece_bytes) {
  std::shared_ptr<Payloads> payloads(new Payloads(path));
  std::string& text = payloads->text_;
  text.resize(kBytesMax);
  std::ifstream file(path, std::ios::binary);
  if (!file || file.read(text.data(), kBytesMax).bad()) {
    return system_error(errno, "cannot read " + path);
  }
  text.resize(file.gcount());
  text.shrink_to_fit();

  if (piece_bytes) {
    for (size_t start = 0; start + *piece_bytes <= text.size(); start += *piece_bytes) {
      payloads->values_.push_back(std::string_view(text).substr(start, *piece_bytes));
    }
  } else if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return make_error(ErrorCode::kInvalidArgument,
                      "{} is in UTF-16: save it as UTF-8, or cut it by --record-size", path);
  } else {
    payloads->cut_into_lines(file.eof());
  }
  if (payloads->values_.empty()) {
    return make_error(ErrorCode::kInvalidArgument, "the first {} MiB of {} hold no whole {}",
                      kBytesMax / kMiB, path, piece_bytes ? "record of --record-size" : "line");
  }
  return payloads;
}

void Payloads::cut_into_lines(bool is_whole_file) {
  constexpr std::string_view kLineEnds = "\r\n";
  std::string_view rest = text_;
  if (!is_whole_file) {
    rest = rest.substr(0, rest.find_last_of(kLineEnds) + 1);
  }
  rest = without_byte_order_mark(rest);
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find_first_of(kLineEnds));
    if (const std::string_view value = trim(line); !value.empty()) {
      values_.push_back(value);
    }
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
}

size_t Payloads::mean_bytes() const {
  size_t total = 0;
  for (const std::string_view value : values_) {
    total += value.size();
  }
  return (total + values_.size() / 2) / values_.size();
}

}  // namespace millrace::bench
