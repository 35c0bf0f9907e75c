#include "cli/output.h"

#include <cerrno>
#include <cstdlib>

#include "cli/exit_status.h"
#include "core/base/result.h"

namespace millrace {

void write_result(std::string_view text, bool flush) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      (!flush || std::fflush(stdout) == 0)) {
    return;
  }
  std::_Exit(errno == EPIPE
                 ? kExitFailure
                 : fail(kExitFailure, system_error(errno, "cannot write to stdout").message));
}

}  // namespace millrace
