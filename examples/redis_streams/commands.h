#pragma once

#include "streams.h"

/// Carries out XADD, XRANGE, XREAD, XLEN and PING.
///
/// XADD and the waits of XREAD go through the queue. The other calls are brief, so they block.
class Commands {
 public:
  using Words = std::span<const std::string_view>;

  /// `answered` is told of a client that gets a reply from a callback.
  Commands(const millrace::Engine& engine, const millrace::Queue& queue,
           std::function<void(Client&)> answered)
      : streams_(engine), queue_(queue), answered_(std::move(answered)) {}

  /// False if the command has to wait for the client's earlier ones. The words must last until
  /// append_added().
  bool run(Client& client, Words words);

  /// Appends all that XADD has been given since the last call, by whichever clients.
  void append_added();

 private:
  struct Reading;

  std::string add(Words words, const Reply& reply);
  std::string range(Words words);
  std::string read(Words words, const Reply& reply);
  std::string read_or_wait(const std::shared_ptr<Reading>& reading);
  void resume(const std::shared_ptr<Reading>& reading, uint64_t label);

  Streams streams_;
  const millrace::Queue& queue_;
  const std::function<void(Client&)> answered_;
  std::vector<Stream*> added_to_;
  uint64_t last_label_ = 0;
};
