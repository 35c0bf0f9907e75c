#include "engine/metadata/zookeeper/zoo_session.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/metadata/commit_limits.h"

namespace millrace {
namespace {

// A server hangs up on a packet of more than jute.maxbuffer, by default 1,048,575 bytes.
constexpr size_t kZooPacketBytesMax = 1'000'000;

// The server may remove an empty parent just before the commit that needs it.
constexpr int kZooCommitAttemptsMax = 3;

bool is_failed_expectation(int status) {
  return status == ZBADVERSION || status == ZNONODE || status == ZNODEEXISTS || status == ZNOTEMPTY;
}

}  // namespace

ZooSession::ZooSession(Scheduler& scheduler, std::unique_ptr<ZooConnection> connection,
                       std::string root)
    : connection_(std::move(connection)), root_(std::move(root)), turn_(scheduler, 1) {}

Task<Result<MetadataEntry>> ZooSession::get(std::string key) {
  return read(std::move(key), ZooWatch::kNone);
}

Task<Result<MetadataEntry>> ZooSession::watch(std::string key) {
  return read(std::move(key), ZooWatch::kKey);
}

Task<Result<std::vector<MetadataEntry>>> ZooSession::list(std::string parent) {
  const Instant began = connection_->now();
  Semaphore::Permit turn = co_await turn_.acquire();
  ZooRequest request{.kind = ZooRequest::Kind::kChildren, .path = path_of(parent)};
  const Call listing = co_await connection_->send(std::move(request), began);
  const auto names = co_await children_from(listing);
  MR_CO_TRY(names);
  const std::vector<Call> gets = co_await send_gets(parent, *names, began);
  turn = {};

  std::vector<MetadataEntry> entries;
  for (size_t index = 0; index < gets.size(); ++index) {
    const Result<bool> exists = co_await found(gets[index]);
    MR_CO_TRY(exists);
    if (*exists && gets[index]->data) {
      entries.push_back(entry_from(parent + '/' + (*names)[index], *gets[index]));
    }
  }
  co_return entries;
}

Task<Result<std::vector<std::string>>> ZooSession::watch_names(std::string parent) {
  const Instant began = connection_->now();
  Semaphore::Permit turn = co_await turn_.acquire();
  ZooRequest request{
      .kind = ZooRequest::Kind::kChildren, .path = path_of(parent), .watch = ZooWatch::kNames};
  const Call listing = co_await connection_->send(std::move(request), began);
  turn = {};
  auto names = co_await children_from(listing);
  MR_CO_TRY(names);

  std::vector<std::string> unknown;
  std::ranges::set_difference(*names, known_names_[parent], std::back_inserter(unknown));
  const std::vector<Call> gets = co_await send_gets(parent, unknown, began);
  for (size_t index = 0; index < gets.size(); ++index) {
    const Result<bool> exists = co_await found(gets[index]);
    MR_CO_TRY(exists);
    // One that has gone meanwhile stays in, and the watch tells of its removal.
    if (*exists && !gets[index]->data) {
      names->erase(std::ranges::lower_bound(*names, unknown[index]));
    }
  }
  if (names->empty()) {
    known_names_.erase(parent);
  } else {
    known_names_[parent] = *names;
  }
  co_return names;
}

Task<Result<void>> ZooSession::commit(std::vector<MetadataChange> changes) {
  const Instant began = connection_->now();
  MR_CO_TRY(check_commit_limits(changes));
  const ZooTransaction transaction(root_, changes);
  if (transaction.bytes() > kZooPacketBytesMax) {
    co_return make_error(ErrorCode::kTooLarge,
                         "a change to the cluster's metadata takes {} bytes in ZooKeeper, and the "
                         "limit is {}; use a shorter chroot",
                         transaction.bytes(), kZooPacketBytesMax);
  }
  if (changes.empty()) {
    co_return connection_->is_over() ? connection_->error(ZCLOSING, root_) : Result<void>{};
  }

  Semaphore::Permit turn = co_await turn_.acquire();
  Result<void> ancestry;
  for (int attempt = 1; true; ++attempt) {
    ZooRequest request = transaction.request();
    const Call call = co_await connection_->send(std::move(request), began);
    if (!transaction.creates()) {
      turn = {};  // It needs no parents, so it will not be sent again.
    }
    const int status = co_await connection_->reply(call);
    if (status == ZOK) {
      co_return Result<void>{};
    }
    if (!call->is_answered) {
      co_return connection_->error(status, path_of(changes.front().key));
    }
    const ZooTransaction::Step& culprit = transaction.culprit(*call);
    if (status != ZNONODE || culprit.kind != ZooTransaction::Step::Kind::kCreate) {
      co_return is_failed_expectation(status)
          ? make_error(ErrorCode::kConflict, "{} has changed since it was read",
                       culprit.change->key)
          : connection_->error(status, culprit.path);
    }
    MR_CO_TRY(ancestry);
    if (attempt == kZooCommitAttemptsMax) {
      co_return connection_->error(status, culprit.path);
    }
    ancestry = co_await make_ancestors(transaction, began);
  }
}

Task<Result<WatchHints>> ZooSession::hints() {
  const std::optional<ZooConnection::News> news = co_await connection_->news();
  if (!news) {
    co_return connection_->error(ZCLOSING, root_);
  }
  WatchHints hints{.everything = news->reconnected};
  if (hints.everything) {
    known_names_.clear();
  }
  for (const auto& [path, watch] : news->fired) {
    (watch == ZooWatch::kKey ? hints.keys : hints.parents)
        .push_back(path == "/" ? "" : path.substr(root_.size()));
  }
  co_return hints;
}

Task<> ZooSession::close() {
  co_await connection_->close();
  // The operations that were waiting for their turn still use this object.
  const Semaphore::Permit turn = co_await turn_.acquire();
}

// The client's own chroot is not used, since nothing above it could be made through it.
std::string ZooSession::path_of(const std::string& key) const {
  return root_.empty() && key.empty() ? "/" : root_ + key;
}

MetadataEntry ZooSession::entry_from(std::string key, ZooRequest& reply) const {
  return {.key = std::move(key),
          .value = std::move(reply.data).value_or(""),
          .version = reply.stat.version,
          .ours = reply.stat.ephemeralOwner == connection_->session()};
}

Task<Result<MetadataEntry>> ZooSession::read(std::string key, ZooWatch watch) {
  const Instant began = connection_->now();
  Semaphore::Permit turn = co_await turn_.acquire();
  ZooRequest request{.kind = ZooRequest::Kind::kGet, .path = path_of(key), .watch = watch};
  const Call call = co_await connection_->send(std::move(request), began);
  turn = {};
  const Result<bool> exists = co_await found(call);
  MR_CO_TRY(exists);
  if (!*exists || !call->data) {
    co_return make_error(ErrorCode::kNotFound, "the metadata has no entry {}", key);
  }
  co_return entry_from(std::move(key), *call);
}

// Only an exists() can set a watch on a missing node. If it finds one, the node has been made in
// between, which is the change that the watch was to report.
Task<Result<bool>> ZooSession::found(Call call) {
  const int status = co_await connection_->reply(call);
  if (status != ZOK && status != ZNONODE) {
    co_return connection_->error(status, call->path);
  }
  if (status == ZNONODE && call->watch != ZooWatch::kNone) {
    ZooRequest request{.kind = ZooRequest::Kind::kExists, .path = call->path, .watch = call->watch};
    const Call probe = co_await connection_->send(std::move(request), call->began);
    const int probed = co_await connection_->reply(probe);
    if (probed == ZOK) {
      connection_->fire({call->path, call->watch});
    } else if (probed != ZNONODE) {
      co_return connection_->error(probed, call->path);
    }
  }
  co_return status == ZOK;
}

Task<Result<std::vector<std::string>>> ZooSession::children_from(Call call) {
  MR_CO_TRY(co_await found(call));
  std::vector<std::string> names = std::move(call->children);
  if (call->path == "/") {
    std::erase(names, "zookeeper");  // The server's own.
  }
  std::ranges::sort(names);
  co_return names;
}

Task<std::vector<ZooSession::Call>> ZooSession::send_gets(const std::string& parent,
                                                          std::span<const std::string> names,
                                                          Instant began) {
  std::vector<Call> calls;
  for (const std::string& name : names) {
    ZooRequest request{.kind = ZooRequest::Kind::kGet,
                       .path = fmt::format("{}{}/{}", root_, parent, name)};
    Call call = co_await connection_->send(std::move(request), began);
    calls.push_back(std::move(call));
  }
  co_return calls;
}

Task<Result<void>> ZooSession::make_ancestors(const ZooTransaction& transaction, Instant began) {
  std::vector<Call> calls;
  for (const std::string& path : transaction.ancestors()) {
    ZooRequest request{.kind = path.size() > root_.size() ? ZooRequest::Kind::kMakeContainer
                               : path == root_            ? ZooRequest::Kind::kMakeNode
                                                          : ZooRequest::Kind::kMakeShared,
                       .path = path};
    Call call = co_await connection_->send(std::move(request), began);
    calls.push_back(std::move(call));
  }
  Result<void> outcome;
  for (const Call& call : calls) {
    const int status = co_await connection_->reply(call);
    if (outcome && status != ZOK && !is_failed_expectation(status)) {
      outcome = connection_->error(status, call->path);
    }
  }
  co_return outcome;
}

}  // namespace millrace
