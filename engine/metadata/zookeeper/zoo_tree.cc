#include "engine/metadata/zookeeper/zoo_tree.h"

#include <utility>
#include <vector>

namespace millrace {
namespace {

/// Yields the calls for the paths that still exist.
Task<Result<std::vector<ZooConnection::Call>>> ask_each(ZooConnection& connection,
                                                        ZooRequest::Kind kind,
                                                        const std::vector<std::string>& paths) {
  const Instant began = connection.now();
  std::vector<ZooConnection::Call> sent;
  for (const std::string& path : paths) {
    ZooRequest request{.kind = kind, .path = path};
    ZooConnection::Call call = co_await connection.send(std::move(request), began);
    sent.push_back(std::move(call));
  }
  std::vector<ZooConnection::Call> found;
  for (const ZooConnection::Call& call : sent) {
    const int status = co_await connection.reply(call);
    if (status == ZOK) {
      found.push_back(call);
    } else if (status != ZNONODE) {
      co_return connection.error(status, call->path);
    }
  }
  co_return found;
}

}  // namespace

Task<Result<void>> close_tree(ZooConnection& connection, std::string root) {
  using enum ZooRequest::Kind;
  std::vector<std::string> level{std::move(root)};
  while (!level.empty()) {
    const auto lists = co_await ask_each(connection, kGetAcl, level);
    MR_CO_TRY(lists);
    std::vector<std::string> open;
    for (const ZooConnection::Call& list : *lists) {
      if (!list->is_exclusive) {
        open.push_back(list->path);
      }
    }
    MR_CO_TRY(co_await ask_each(connection, kSetAcl, open));

    const auto listings = co_await ask_each(connection, kChildren, level);
    MR_CO_TRY(listings);
    level.clear();
    for (const ZooConnection::Call& listing : *listings) {
      for (const std::string& name : listing->children) {
        level.push_back(listing->path + '/' + name);
      }
    }
  }
  co_return Result<void>{};
}

}  // namespace millrace
