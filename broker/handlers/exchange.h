#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/handlers/recent_batches.h"
#include "broker/handlers/recent_refusals.h"
#include "broker/protocol/frames.h"
#include "core/base/link_board.h"
#include "core/base/result.h"
#include "core/buffer/buffer.h"
#include "core/io/extent.h"
#include "core/io/shard_context.h"
#include "core/runtime/task.h"
#include "core/settings/settings.h"
#include "engine/api/port.h"
#include "engine/api/users.h"

namespace millrace {

class Coordinators;
class FetchSession;

/// What a handler knows of the connection that a request came on.
struct Session {
  ShardContext& shard;
  Port& port;
  Coordinators& coordinators;
  const Settings& settings;
  const LinkBoard& links;
  Users& users;
  std::string_view listener;
  Endpoint advertised;  ///< Where this client can reach the node.
  std::string peer_host;
  std::string principal;  ///< Like User:alice, User:CN=alice or User:ANONYMOUS.
  FetchSession* fetch_session = nullptr;
  RecentBatches batches{};
  RecentRefusals refusals{};
};

/// One request and its reply. Each request type derives its own, and a shard reuses them, so that
/// what they hold keeps its capacity.
///
/// A connection calls decode() and, if that succeeds, start(), in the order of the requests. The
/// handler's Flow says when finish() follows.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// `reader` is at the end of `header`. An error means that the request is malformed.
  Result<void> decode(Session& session, const protocol::RequestHeader& header,
                      protocol::Reader& reader);

  /// `frame` holds the bytes that were decoded. The next request waits for this to finish.
  virtual Task<> start(Buffer frame) = 0;

  /// An error closes the connection.
  virtual Task<Result<void>> finish() { co_return Result<void>{}; }

  /// Called just before the reply is sent, and so in the order of the requests.
  virtual void conclude() {}

  /// Asks start() and finish(), whether or not they have begun, to take on no more lengthy work and
  /// to wait for nothing that may never come.
  void hurry() {
    hurried_ = true;
    stop_waiting();
  }

  /// With Flow::kAtItsTurn, awaited once the reply has been sent or given up.
  virtual Task<> release() { co_return; }

  /// Empty if the client expects none.
  [[nodiscard]] const protocol::Writer& reply() const { return reply_; }

  /// What goes in the reply's gap of this number.
  [[nodiscard]] std::span<const Extent> gap_contents(size_t gap) const { return loans_[gap]; }

  /// Roughly how many bytes this object holds on to.
  [[nodiscard]] size_t footprint() const;

 protected:
  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] int16_t version() const { return version_; }
  /// It points into the frame.
  [[nodiscard]] std::string_view client_id() const { return client_id_; }
  [[nodiscard]] bool hurried() const { return hurried_; }

  /// In a cluster, waits a moment for a topic that is not in the catalog, since another node may
  /// just have made it. All the calls for one request share that moment. It is for requests that
  /// clients do not repeat when they are told that there is no such topic.
  Task<> expect_topic(std::string_view name);

  template <class Topic>
  Task<> expect_topics(const protocol::Array<Topic>& topics) {
    for (const Topic& topic : topics) {
      co_await expect_topic(topic.name);
    }
  }

  /// Makes the names in these arrays of topics independent of the frame, so that it can go early.
  template <class... Topic>
  void copy_names(protocol::Array<Topic>&... arrays) {
    const auto for_each_name = [&](const auto& visit) {
      (std::ranges::for_each(arrays, visit, &Topic::name), ...);
    };
    names_.clear();
    for_each_name([this](std::string_view name) { names_ += name; });
    const char* next = names_.data();
    for_each_name([&next](std::string_view& name) {
      name = {next, name.size()};
      next += name.size();
    });
  }

  /// Adds to footprint() room for elements that have no twin in the request.
  void count_elements(size_t count) { elements_ += count; }

  /// Records that are sent from where they lie. Call it in the order of the response's fields.
  protocol::Records lend(std::span<const Extent> extents, size_t bytes);

  template <class Response>
  void respond(const Response& response, int16_t as_version) {
    protocol::write_response(reply_, as_version, correlation_id_, response);
  }
  void respond_with(const auto& write) { write(reply_, version_, correlation_id_); }

 private:
  virtual Result<void> read_request(protocol::Reader& reader) = 0;
  virtual void stop_waiting() {}

  Session* session_ = nullptr;
  int16_t version_ = 0;
  int32_t correlation_id_ = 0;
  std::string_view client_id_;
  bool hurried_ = false;
  Instant expects_until_ = kNever;
  size_t elements_ = 0;  ///< That the request's arrays have room for.
  std::string names_;
  protocol::Writer reply_;
  std::vector<std::span<const Extent>> loans_;
};

/// An Exchange that decodes a `Request`.
template <class Request>
class ExchangeOf : public Exchange {
 protected:
  using Response = typename Request::Response;

  [[nodiscard]] Request& request() { return request_; }

 private:
  Result<void> read_request(protocol::Reader& reader) override {
    return protocol::read_request(reader, version(), request_);
  }

  Request request_;
};

}  // namespace millrace
