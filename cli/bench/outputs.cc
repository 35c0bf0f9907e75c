#include "cli/bench/outputs.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "bench/page/page.h"

namespace millrace::bench {
namespace {

constexpr std::string_view kStandardOutput = "-";

Result<void> print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return system_error(errno, "cannot write to stdout");
  }
  return {};
}

/// Finds out before the runs, not after them, and leaves an earlier file in place.
Result<void> check_writable(std::string_view flag, const std::string& path) {
  if (std::FILE* made = std::fopen(path.c_str(), "wx")) {
    std::fclose(made);
    std::remove(path.c_str());
  } else if (!std::ofstream(path, std::ios::app)) {
    return system_error(errno, fmt::format("cannot write {} {}", flag, path));
  }
  return {};
}

bool is_same_place(const std::string& one, const std::string& other) {
  std::error_code unknown;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, unknown), unknown);
  };
  return one == other || (resolved(one) == resolved(other) && !unknown);
}

}  // namespace

Result<void> write_text_file(std::string_view flag, const std::string& path,
                             std::string_view text) {
  if (!(std::ofstream(path) << text << std::flush)) {
    return system_error(errno, fmt::format("cannot write {} {}", flag, path));
  }
  return {};
}

Result<Outputs> Outputs::from(const Flags& flags, std::vector<Place> further) {
  Outputs outputs;
  for (const std::string_view flag : {"--json", "--csv", "--html"}) {
    if (flags.has(flag)) {
      MR_TRY(flags.read(flag, parse_path, outputs.paths_[flag]));
      further.emplace_back(flag, outputs.paths_[flag]);
    }
  }
  std::vector<Place> taken;
  for (const std::string_view flag : {"--config", "--workload", "--payload-file", "FILES"}) {
    for (const std::string& path : flags.values(flag)) {
      taken.emplace_back(flag, path);
    }
  }
  for (const auto& [flag, path] : further) {
    for (const auto& [other, its_path] : taken) {
      if (is_same_place(path, its_path)) {
        return wrong(flag, fmt::format("{} is already in use for {}; choose another", path, other));
      }
    }
    MR_TRY(path == kStandardOutput ? Result<void>{} : check_writable(flag, path));
    taken.emplace_back(flag, path);
  }
  return outputs;
}

Result<void> Outputs::write(const Document& document, Makers makers) const {
  makers["--html"] = [&] { return to_html(document); };
  const bool shows_table =
      std::ranges::none_of(paths_, [](const auto& each) { return each.second == kStandardOutput; });
  Result<void> outcome = shows_table ? print_result(document.text()) : Result<void>{};
  for (const auto& [flag, path] : paths_) {
    const std::string text = makers.at(flag)();
    const Result<void> written =
        path == kStandardOutput ? print_result(text) : write_text_file(flag, path, text);
    outcome = outcome ? written : outcome;
  }
  return outcome;
}

}  // namespace millrace::bench
