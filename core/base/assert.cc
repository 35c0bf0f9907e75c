#include "core/base/assert.h"

#include <cstdio>
#include <cstdlib>

namespace millrace {

void assertion_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "millrace: bug: %s:%d: `%s` does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace millrace
