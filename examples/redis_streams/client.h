#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

/// One connection. Calls in flight share it, so it may outlive its socket.
struct Client : std::enable_shared_from_this<Client> {
  int socket = -1;
  std::string input;
  std::string output;
  std::deque<std::string> replies;  ///< In the order of the commands. Empty ones are yet to come.
  std::function<void()> end_wait;   ///< Set while an XREAD blocks.
  bool is_leaving = false;          ///< It is closed once it has its replies.
};

/// A client's place for one reply.
struct Reply {
  std::shared_ptr<Client> client;
  std::string* text;
};
