// One program for all targets, which costs far less to build. MILLRACE_FUZZ_TARGET picks one.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>

#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*run)(Bytes input);
};

constexpr Target kTargets[] = {
    {"batches", fuzz_batches},         {"checkpoints", fuzz_checkpoints},
    {"connections", fuzz_connections}, {"frames", fuzz_frames},
    {"journal", fuzz_journal},         {"peers", fuzz_peers},
    {"requests", fuzz_requests},       {"settings", fuzz_settings},
};

const Target* chosen_target = nullptr;

[[noreturn]] void refuse_to_start(std::string_view cause) {
  fmt::print(stderr, "error: {}\n", cause);
  std::exit(2);
}

bool holds_input(const char* path) {
  return std::filesystem::is_regular_file(path) ||
         (std::filesystem::is_directory(path) && !std::filesystem::is_empty(path));
}

void choose_target(std::span<char*> arguments) {
  const char* const name = std::getenv("MILLRACE_FUZZ_TARGET");
  chosen_target =
      std::ranges::find(kTargets, std::string_view(name != nullptr ? name : ""), &Target::name);
  if (chosen_target == std::end(kTargets)) {
    refuse_to_start("set MILLRACE_FUZZ_TARGET to the name of a folder in tests/fuzz/corpus");
  }
  // libFuzzer would replay an empty corpus, and call that a success. The processes that it starts
  // for a merge are given the same paths.
  if (std::ranges::none_of(arguments, holds_input)) {
    refuse_to_start("there is no input; name a file, or a corpus that has some");
  }
}

}  // namespace
}  // namespace millrace::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  millrace::fuzz::choose_target(std::span(*arguments, *count).subspan(1));
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  millrace::fuzz::chosen_target->run(std::as_bytes(std::span(data, size)));
  return 0;
}
