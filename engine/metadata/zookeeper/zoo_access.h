#pragma once

#include <string>

namespace millrace {

/// Who a session is, and who else may use what it makes.
struct ZooAccess {
  std::string credentials;    ///< USER:PASSWORD for the digest scheme, or empty.
  bool is_exclusive = false;  ///< Whether the root and all below it are only for these credentials.
};

}  // namespace millrace
