#pragma once

#include <functional>
#include <map>
#include <string>

#include "bench/report/document.h"
#include "cli/bench/flags.h"

namespace millrace::bench {

Result<void> write_text_file(std::string_view flag, const std::string& path, std::string_view text);

/// Where --json, --csv and --html go. One of them may take the table's place on stdout.
class Outputs {
 public:
  using Makers = std::map<std::string_view, std::function<std::string()>>;

  using Place = std::pair<std::string_view, std::string>;  ///< A flag, and its path.

  /// Checks that these and the `further` outputs can be written, and are neither one another nor
  /// an input.
  static Result<Outputs> from(const Flags& flags, std::vector<Place> further = {});

  /// `makers` has the contents for each flag of the command, other than --html. One file that fails
  /// does not keep the others from being written.
  [[nodiscard]] Result<void> write(const Document& document, Makers makers = {}) const;

 private:
  std::map<std::string_view, std::string> paths_;
};

}  // namespace millrace::bench
