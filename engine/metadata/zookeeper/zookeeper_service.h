#pragma once

#include <memory>

#include "core/base/time.h"
#include "core/settings/addresses.h"
#include "engine/metadata/cluster_service.h"
#include "engine/metadata/zookeeper/zoo_access.h"

namespace millrace {

/// Sessions with ZooKeeper 3.5 or later, for shards of the real runtime. They may outlive it.
/// The ensemble's root is made by the first commit that needs it. With exclusive access, the first
/// session also closes whatever it finds open at and below the root.
///
/// Besides the errors of ClusterSession, a call can fail with kPermissionDenied for a node's ACL,
/// or kInvalidArgument for a key that is no path. A commit has then made nothing.
std::unique_ptr<ClusterService> zookeeper_service(Ensemble ensemble, Duration session_timeout,
                                                  ZooAccess access = {});

}  // namespace millrace
