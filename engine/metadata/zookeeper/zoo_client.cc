#include "engine/metadata/zookeeper/zoo_client.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>
#include <utility>

namespace millrace {
namespace {

constexpr std::chrono::milliseconds kResolveAgainAfter{500};

// A thread starts with its creator's CPU, and behind a busy shard it could miss heartbeats. The
// main thread is never pinned, so its CPUs are the process's.
void leave_inherited_cpus() {
  cpu_set_t inherited{};
  cpu_set_t others{};
  ::sched_getaffinity(0, sizeof(inherited), &inherited);
  ::sched_getaffinity(::getpid(), sizeof(others), &others);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &inherited)) {
      CPU_CLR(cpu, &others);
    }
  }
  if (CPU_COUNT(&others) > 0) {
    ::sched_setaffinity(0, sizeof(others), &others);
  }
}

}  // namespace

/// These run on the client's threads. They only copy and enqueue.
struct ZooClient::Callbacks {
  /// What a request's callback is given, and owns.
  struct Ticket {
    ZooClient& client;
    std::shared_ptr<ZooRequest> request;
  };

  static ZooRequest& request_of(const void* ticket) {
    return *static_cast<const Ticket*>(ticket)->request;
  }

  static void on_done(int status, const void* ticket) {
    const std::unique_ptr<const Ticket> owned(static_cast<const Ticket*>(ticket));
    owned->client.post(
        {.kind = ZooEvent::Kind::kReply, .request = owned->request, .status = status});
  }

  static void on_data(int status, const char* data, int size, const Stat* stat,
                      const void* ticket) {
    if (status == ZOK && size >= 0) {
      request_of(ticket).data.emplace(data, data + size);
      request_of(ticket).stat = *stat;
    }
    on_done(status, ticket);
  }

  static void on_children(int status, const String_vector* names, const void* ticket) {
    if (status == ZOK) {
      request_of(ticket).children.assign(names->data, names->data + names->count);
    }
    on_done(status, ticket);
  }

  static void on_acl(int status, ACL_vector* acl, Stat* /*stat*/, const void* ticket) {
    if (status == ZOK) {
      request_of(ticket).is_exclusive =
          acl->count == 1 && std::string_view(acl->data->id.scheme) == "digest";
    }
    on_done(status, ticket);
  }

  template <class Unused>
  static void on_status(int status, const Unused* /*detail*/, const void* ticket) {
    on_done(status, ticket);
  }

  template <ZooWatch kWatch>
  static void on_watch(zhandle_t* /*handle*/, int type, int /*state*/, const char* path,
                       void* client) {
    if (type != ZOO_SESSION_EVENT) {
      static_cast<ZooClient*>(client)->post(
          {.kind = ZooEvent::Kind::kWatch, .watch = kWatch, .path = path});
    }
  }

  static watcher_fn watcher_for(ZooWatch watch) {
    if (watch == ZooWatch::kNone) {
      return nullptr;
    }
    return watch == ZooWatch::kKey ? on_watch<ZooWatch::kKey> : on_watch<ZooWatch::kNames>;
  }

  static void on_session(zhandle_t* handle, int type, int state, const char* /*path*/,
                         void* client) {
    if (type != ZOO_SESSION_EVENT) {
      return;
    }
    const std::lock_guard set_up(static_cast<ZooClient*>(client)->set_up_);
    ZooEvent event{.kind = ZooEvent::Kind::kDisconnected};
    if (state == ZOO_CONNECTED_STATE) {
      event = {.kind = ZooEvent::Kind::kConnected,
               .handle = handle,
               .session = zoo_client_id(handle)->client_id,
               .timeout = std::chrono::milliseconds(zoo_recv_timeout(handle))};
    } else if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) {
      event.kind = ZooEvent::Kind::kExpired;
    }
    static_cast<ZooClient*>(client)->post(std::move(event));
  }

  static int submit(zhandle_t* handle, const Ticket* ticket) {
    ZooRequest& request = *ticket->request;
    const char* const path = request.path.c_str();
    const watcher_fn watcher = watcher_for(request.watch);
    ACL_vector* const own =
        ticket->client.access_.is_exclusive ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
    const auto make = [&](int mode, const ACL_vector* acl) {
      return zoo_acreate(handle, path, nullptr, -1, acl, mode, on_status, ticket);
    };
    switch (request.kind) {
      case ZooRequest::Kind::kGet:
        return zoo_awget(handle, path, watcher, &ticket->client, on_data, ticket);
      case ZooRequest::Kind::kExists:
        return zoo_awexists(handle, path, watcher, &ticket->client, on_status, ticket);
      case ZooRequest::Kind::kChildren:
        return zoo_awget_children(handle, path, watcher, &ticket->client, on_children, ticket);
      case ZooRequest::Kind::kGetAcl:
        return zoo_aget_acl(handle, path, on_acl, ticket);
      case ZooRequest::Kind::kSetAcl:
        return zoo_aset_acl(handle, path, -1, own, on_done, ticket);
      case ZooRequest::Kind::kMakeShared:
        return make(ZOO_PERSISTENT, &ZOO_OPEN_ACL_UNSAFE);
      case ZooRequest::Kind::kMakeNode:
        return make(ZOO_PERSISTENT, own);
      case ZooRequest::Kind::kMakeContainer:
        return make(ZOO_CONTAINER, own);
      case ZooRequest::Kind::kMulti:
        for (zoo_op_t& operation : request.operations) {
          if (operation.type == ZOO_CREATE_OP) {
            operation.create_op.acl = own;
          }
        }
        request.results.resize(request.operations.size());
        return zoo_amulti(handle, static_cast<int>(request.operations.size()),
                          request.operations.data(), request.results.data(), on_done, ticket);
    }
    return ZUNIMPLEMENTED;
  }
};

std::shared_ptr<ZooClient> ZooClient::start(std::string servers, Duration timeout, ZooAccess access,
                                            int doorbell) {
  // The client would write to stderr, and its callback for logging is not told whose line it is.
  static std::once_flag silenced;
  std::call_once(silenced, zoo_set_debug_level, ZooLogLevel{});

  std::shared_ptr<ZooClient> client(new ZooClient(std::move(access), doorbell));
  // Detached, so that a name server that does not answer holds up nobody.
  std::thread(&ZooClient::keep_handle, client, std::move(servers), timeout).detach();
  return client;
}

int ZooClient::submit(zhandle_t* handle, const std::shared_ptr<ZooRequest>& request) {
  if (is_unrecoverable(handle) != ZOK) {
    return ZINVALIDSTATE;
  }
  const auto* const ticket = new Callbacks::Ticket{*this, request};
  const int status = Callbacks::submit(handle, ticket);
  if (status == ZOK) {
    return ZOK;
  }
  delete ticket;
  // A multi reports a session that has just ended as it reports a bad path.
  return is_unrecoverable(handle) != ZOK ? ZINVALIDSTATE : status;
}

void ZooClient::forget_watch(zhandle_t* handle, const std::string& path, ZooWatch watch) {
  constexpr int kWithoutAskingTheServer = 1;
  zoo_remove_watches(handle, path.c_str(), ZWATCHTYPE_ANY, Callbacks::watcher_for(watch), this,
                     kWithoutAskingTheServer);
}

std::vector<ZooEvent> ZooClient::take_events() {
  const std::lock_guard lock(mutex_);
  return std::exchange(events_, {});
}

void ZooClient::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  stop_requested_.notify_one();
}

// The client's own two threads inherit this one's name and CPUs.
void ZooClient::keep_handle(const std::string& servers, Duration timeout) {
  ::prctl(PR_SET_NAME, "zookeeper");
  leave_inherited_cpus();
  const auto timeout_ms = static_cast<int>(timeout / std::chrono::milliseconds(1));
  const auto is_stopping = [this] { return stopping_; };
  while (true) {
    std::unique_lock setting_up(set_up_);
    zhandle_t* const handle = zookeeper_init(servers.c_str(), Callbacks::on_session, timeout_ms,
                                             nullptr, this, ZOO_NO_LOG_CLIENTENV);
    if (handle != nullptr) {
      // It goes out ahead of any request, on this connection and on each later one.
      if (const std::string& credentials = access_.credentials; !credentials.empty()) {
        zoo_add_auth(handle, "digest", credentials.data(), static_cast<int>(credentials.size()),
                     nullptr, nullptr);
      }
      // Names are then resolved for each connection, instead of for each packet.
      zoo_set_servers_resolution_delay(handle, -1);
      setting_up.unlock();
      std::unique_lock lock(mutex_);
      stop_requested_.wait(lock, is_stopping);
      lock.unlock();
      zookeeper_close(handle);
      break;
    }
    post({.kind = ZooEvent::Kind::kUnresolved});
    std::unique_lock lock(mutex_);
    if (stop_requested_.wait_for(lock, kResolveAgainAfter, is_stopping)) {
      break;
    }
  }
  ::close(doorbell_);
}

void ZooClient::post(ZooEvent event) {
  std::unique_lock lock(mutex_);
  events_.push_back(std::move(event));
  const bool is_first = events_.size() == 1;
  lock.unlock();
  if (is_first) {
    ::send(doorbell_, "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

}  // namespace millrace
