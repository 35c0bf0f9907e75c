#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/settings/text.h"

namespace millrace::bench {

struct FlagInfo {
  enum Use : unsigned {
    kBench = 1,
    kTune = 2,
    kBoth = kBench | kTune,
    kVaries = 4,  ///< It may differ between runs, so a sweep or a workload file can give it.
    kShapes = 8,  ///< It asks for one run in place of every scenario.
  };

  const char* group;
  const char* name;
  const char* value_name;  ///< Null for a flag that takes no value.
  unsigned uses;
  const char* help;
};

std::span<const FlagInfo> flag_table();

/// Wrong usage of `flag`.
Error wrong(std::string_view flag, std::string_view reason);

/// What was typed after each flag that was given.
class Flags {
 public:
  [[nodiscard]] bool has(std::string_view flag) const { return values_.contains(flag); }
  [[nodiscard]] std::span<const std::string> values(std::string_view flag) const;
  [[nodiscard]] std::vector<std::string>& operator[](const std::string& flag) {
    return values_[flag];
  }

  /// Adds the flags of `lesser` that are not given. Its --set values come before our own.
  void underlay(const Flags& lesser);

  /// Leaves `target` alone if the flag was not given. Its last value wins.
  template <class Parser, class T>
  Result<void> read(std::string_view flag, const Parser& parse, T& target) const {
    for (const std::string& text : values(flag)) {
      auto value = parse(text);
      if (!value) {
        return wrong(flag, value.error().message);
      }
      target = std::move(*value);
    }
    return {};
  }

  /// Takes lists with commas, and repeats of the flag.
  template <class Parser, class T>
  Result<void> read_list(std::string_view flag, const Parser& parse, std::vector<T>& target) const {
    for (const std::string& list : values(flag)) {
      for (const std::string_view text : split_list(list)) {
        auto value = parse(text);
        if (!value) {
          return wrong(flag, value.error().message);
        }
        target.push_back(std::move(*value));
      }
    }
    return has(flag) && target.empty() ? wrong(flag, "the list is empty") : Result<void>{};
  }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

/// The flag that a sweep or a workload file means by `key`, or "--set" if it names a setting.
Result<std::string> flag_for_key(std::string_view key);

Result<int32_t> parse_count(std::string_view text);
Result<int32_t> parse_positive(std::string_view text);
Result<std::string> parse_path(std::string_view text);

/// A parser that takes the name of one of `choices`.
template <class T, class Name>
auto one_of(std::vector<T> choices, Name name_of) {
  return [choices = std::move(choices), name_of](std::string_view text) -> Result<T> {
    std::string names;
    for (const T& choice : choices) {
      if (lower_case(trim(text)) == name_of(choice)) {
        return choice;
      }
      names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(choice));
    }
    return make_error(ErrorCode::kInvalidArgument, "\"{}\" is not one of {}", text, names);
  };
}

}  // namespace millrace::bench
