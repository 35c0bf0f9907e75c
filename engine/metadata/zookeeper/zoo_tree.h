#pragma once

#include <string>

#include "engine/metadata/zookeeper/zoo_connection.h"

namespace millrace {

/// Gives `root` and every node below it that is open to others the ACL of the connection's own
/// nodes. Parents come first, so that nobody can add to what has been closed.
Task<Result<void>> close_tree(ZooConnection& connection, std::string root);

}  // namespace millrace
