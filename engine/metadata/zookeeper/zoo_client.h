#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/time.h"
#include "engine/metadata/zookeeper/c_client.h"
#include "engine/metadata/zookeeper/zoo_access.h"

namespace millrace {

/// What a watch was set for. A node can have one of each.
enum class ZooWatch { kNone, kKey, kNames };

/// One request to ZooKeeper, and room for its reply.
struct ZooRequest {
  enum class Kind {
    kGet,
    kExists,
    kChildren,
    kMakeShared,
    kMakeNode,
    kMakeContainer,
    kMulti,
    kGetAcl,
    kSetAcl
  };

  Kind kind = Kind::kGet;
  std::string path;
  ZooWatch watch = ZooWatch::kNone;
  std::vector<zoo_op_t> operations;  ///< What they point to must live until submit() returns.

  // The client's threads write these, so they may be read only after the kReply.
  std::optional<std::string> data;  ///< ZooKeeper tells no data from empty data.
  Stat stat{};
  std::vector<std::string> children;
  std::vector<zoo_op_result_t> results;
  bool is_exclusive = false;  ///< Whether the node's ACL admits one digest alone.
};

struct ZooEvent {
  enum class Kind { kUnresolved, kConnected, kDisconnected, kExpired, kWatch, kReply };

  Kind kind;
  zhandle_t* handle = nullptr;  ///< For kConnected.
  int64_t session = 0;          ///< For kConnected.
  Duration timeout{0};          ///< For kConnected: as the server has granted it.
  ZooWatch watch = ZooWatch::kNone;
  std::string path;  ///< For kWatch.
  std::shared_ptr<ZooRequest> request;
  int status = ZOK;  ///< For kReply.
};

/// Keeps one handle of ZooKeeper's C client, and turns its callbacks into a queue of events. None
/// of these methods waits for the network: a thread of its own opens and closes the handle.
class ZooClient {
 public:
  /// Sends a byte to the socket `doorbell` when there are events, and closes it once stop() has
  /// taken effect. The threads keep off the caller's CPUs if the process has others.
  static std::shared_ptr<ZooClient> start(std::string servers, Duration timeout, ZooAccess access,
                                          int doorbell);

  /// After ZOK one kReply follows, unless stop() comes first. `handle` is from a kConnected.
  int submit(zhandle_t* handle, const std::shared_ptr<ZooRequest>& request);

  /// The client will not set this watch again when it reconnects.
  void forget_watch(zhandle_t* handle, const std::string& path, ZooWatch watch);

  std::vector<ZooEvent> take_events();

  /// Ends the session if the server can be reached. The handle must not be used again.
  void stop();

 private:
  struct Callbacks;

  ZooClient(ZooAccess access, int doorbell) : access_(std::move(access)), doorbell_(doorbell) {}

  void keep_handle(const std::string& servers, Duration timeout);
  void post(ZooEvent event);

  const ZooAccess access_;
  int doorbell_;
  std::mutex
      set_up_;        ///< Keeps the news of a connection back until the handle has its credentials.
  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  std::vector<ZooEvent> events_;
};

}  // namespace millrace
