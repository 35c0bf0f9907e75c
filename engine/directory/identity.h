#pragma once

#include <optional>
#include <string>

#include "core/base/result.h"
#include "engine/api/catalog.h"

namespace millrace {

/// What a directory's "meta.properties" says. Older releases of Kafka leave out some of it.
struct Identity {
  /// kCorrupt for an id that is none.
  static Result<Identity> parse(std::string text, std::string_view path);

  /// The file's text, with a line added for each id that it lacks.
  [[nodiscard]] std::string completed(const ClusterId& its_cluster, NodeId its_node,
                                      Uuid its_directory) const;

  std::string text;  ///< Empty if there is no file.
  std::optional<ClusterId> cluster;
  std::optional<NodeId> node;
  std::optional<Uuid> directory;
};

}  // namespace millrace
