#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace millrace::doctor {

enum class Status {
  kOk,
  kNote,     ///< A node would work, but slower, less safely or without an option.
  kProblem,  ///< A node with the default settings would not work.
};

/// Its text is not yet escaped.
struct Verdict {
  std::string check;
  Status status = Status::kOk;
  std::string found;
  std::string fix;  ///< Empty exactly when the status is kOk.
};

struct Section {
  std::string title;
  std::optional<std::string> directory;  ///< The data directory that it is about.
  std::vector<Verdict> verdicts;
};

/// Makes the verdicts of one check.
struct Check {
  [[nodiscard]] Verdict ok(std::string found) const;
  [[nodiscard]] Verdict note(std::string found, std::string fix) const;
  [[nodiscard]] Verdict problem(std::string found, std::string fix) const;

  /// From an error whose message is "<cause>; <fix>".
  [[nodiscard]] Verdict failed(Status status, const Error& error) const;

  const char* name;
};

std::string_view status_name(Status status);

int64_t count_of(const std::vector<Section>& sections, Status status);

}  // namespace millrace::doctor
