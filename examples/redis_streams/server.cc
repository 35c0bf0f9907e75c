// A server for Redis Streams, whose every XADD is on the disk before it is answered.
//
//   redis_streams DIRECTORY PORT [SETTING=VALUE]...
//   redis-cli -p PORT XADD weather '*' wind 12
//
// One thread serves the sockets, and takes the engine's results through the same epoll.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <system_error>

#include "commands.h"

namespace {

/// A client that has this much of either is not served further until that has gone down.
constexpr size_t kOutputBytesMax = 1024 * 1024;
constexpr size_t kRepliesMax = 4096;

int or_throw(int outcome, const char* action) {
  return outcome >= 0 ? outcome : throw std::system_error(errno, std::generic_category(), action);
}

int listen_on_loopback(uint16_t port) {
  const int listener = or_throw(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));  // Connections inherit it.
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  or_throw(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
           "cannot use the port");
  or_throw(listen(listener, SOMAXCONN), "listen");
  return listener;
}

int stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return or_throw(signalfd(-1, &signals, 0), "signalfd");
}

class Server {
 public:
  Server(const millrace::Engine& engine, millrace::Queue& queue, uint16_t port)
      : queue_(queue),
        commands_(engine, queue, [this](Client& client) { mark(client.socket); }),
        listener_(listen_on_loopback(port)) {
    for (const int descriptor : {listener_, signals_, queue_.descriptor()}) {
      watch(descriptor, EPOLLIN);
    }
  }

  /// Until SIGINT or SIGTERM.
  void run() {
    for (std::array<epoll_event, 256> events;;) {
      const int count = epoll_wait(epoll_, events.data(), events.size(), marked_.empty() ? -1 : 0);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        if (event.data.fd == signals_) {
          return;
        }
        notice(event);
      }
      const std::vector<int> sockets = std::exchange(marked_, {});
      for (const int socket : sockets) {
        carry_out(connections_.at(socket));
      }
      commands_.append_added();  // So that all clients' entries share a batch.
      for (const int socket : sockets) {
        answer(connections_.at(socket));
      }
    }
  }

 private:
  struct Connection {
    std::shared_ptr<Client> client = std::make_shared<Client>();
    size_t parsed = 0;
    bool is_marked = false;
    bool has_input = false;  ///< In the socket, perhaps.
    bool has_hung_up = false;
    bool is_held_up = false;  ///< By its replies.
  };

  void watch(int descriptor, uint32_t events) const {
    epoll_event event{events | EPOLLET, {.fd = descriptor}};
    or_throw(epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
  }

  void mark(int socket) {
    if (socket >= 0 && !std::exchange(connections_.at(socket).is_marked, true)) {
      marked_.push_back(socket);
    }
  }

  void notice(const epoll_event& event) {
    if (event.data.fd == queue_.descriptor()) {
      queue_.run();
    } else if (event.data.fd == listener_) {
      for (int socket; (socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        connections_[socket].client->socket = socket;
        watch(socket, EPOLLIN | EPOLLOUT | EPOLLRDHUP);
      }
    } else {
      Connection& connection = connections_.at(event.data.fd);
      connection.has_input |= (event.events & EPOLLIN) != 0;
      connection.has_hung_up |= (event.events & (EPOLLRDHUP | EPOLLHUP)) != 0;
      mark(event.data.fd);
    }
  }

  void carry_out(Connection& connection) {
    Client& client = *connection.client;
    if (connection.has_input && !connection.is_held_up) {
      const ssize_t count = recv(client.socket, buffer_.data(), buffer_.size(), 0);
      client.input.append(buffer_.data(), std::max<ssize_t>(count, 0));
      connection.has_input = count == std::ssize(buffer_);
    }
    connection.is_held_up = false;
    try {
      while (!client.is_leaving && !connection.is_held_up) {
        const std::string_view rest = std::string_view(client.input).substr(connection.parsed);
        const size_t size = resp::parse_command(rest, words_);
        if (size == 0) {
          client.is_leaving = connection.has_hung_up && !connection.has_input;
          break;
        }
        connection.is_held_up = !has_room(client) || !commands_.run(client, words_);
        connection.parsed += connection.is_held_up ? 0 : size;
      }
    } catch (const Refusal& refusal) {
      client.replies.push_back(resp::error(refusal.what()));
      client.is_leaving = true;
    }
  }

  void answer(Connection& connection) {
    Client& client = *connection.client;
    connection.is_marked = false;
    client.input.erase(0, std::exchange(connection.parsed, 0));
    for (; !client.replies.empty() && !client.replies[0].empty(); client.replies.pop_front()) {
      client.output += client.replies[0];
    }
    const ssize_t sent = client.output.empty() ? 0
                                               : send(client.socket, client.output.data(),
                                                      client.output.size(), MSG_NOSIGNAL);
    client.output.erase(0, std::max<ssize_t>(sent, 0));

    if ((sent < 0 && errno != EAGAIN) || (connection.has_hung_up && client.end_wait) ||
        (client.is_leaving && client.replies.empty() && client.output.empty())) {
      drop(client);
    } else if (connection.is_held_up ? client.replies.empty() && has_room(client)
                                     : connection.has_input && !client.is_leaving) {
      mark(client.socket);
    }
  }

  static bool has_room(const Client& client) {
    return client.output.size() < kOutputBytesMax && client.replies.size() < kRepliesMax;
  }

  void drop(Client& client) {
    if (client.end_wait) {
      std::exchange(client.end_wait, nullptr)();
    }
    close(client.socket);
    connections_.erase(std::exchange(client.socket, -1));
  }

  millrace::Queue& queue_;
  Commands commands_;
  const int listener_;
  const int signals_ = stop_signals();
  const int epoll_ = or_throw(epoll_create1(0), "epoll_create1");
  std::unordered_map<int, Connection> connections_;
  std::vector<int> marked_;  ///< The sockets of the connections that have something to do.
  std::vector<std::string_view> words_;
  std::array<char, 64 * 1024> buffer_{};
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const int64_t port = arguments.size() >= 2 ? parse_number(arguments[1]).value_or(0) : 0;
  if (port < 1 || port > UINT16_MAX) {
    std::cerr << "Usage: redis_streams DIRECTORY PORT [SETTING=VALUE]...\n";
    return 2;
  }
  millrace::OpenOptions options{.directory = arguments[0]};
  options.log = [](int32_t, std::string_view line) { std::cerr << std::string(line) + '\n'; };
  for (const std::string& setting : std::span(arguments).subspan(2)) {
    const size_t equals = setting.find('=');
    options.settings.push_back({setting.substr(0, equals), setting.substr(equals + 1)});
  }
  auto engine = millrace::Engine::open(options);
  checked(engine);
  auto queue = millrace::Queue::make();
  checked(queue);
  Server server(*engine, *queue, static_cast<uint16_t>(port));
  std::cerr << "ready on 127.0.0.1:" + std::to_string(port) + '\n';
  server.run();
  checked(engine->close());
} catch (const std::exception& failure) {
  std::cerr << "error: " << failure.what() << '\n';
  return 1;
}
