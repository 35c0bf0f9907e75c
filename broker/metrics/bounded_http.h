#pragma once

#include <httplib.h>

#include <chrono>
#include <cstddef>

namespace millrace {

/// httplib's server for one request on each connection. By itself it limits neither the size of a
/// request, nor the time for it, nor how many connections wait.
class BoundedHttp final : public httplib::Server {
 public:
  static constexpr size_t kWorkers = 8;
  static constexpr size_t kRequestBytesMax = 8192;
  static constexpr std::chrono::seconds kRequestTimeMax{1};
  static constexpr std::chrono::seconds kReplyTimeMax{10};

  BoundedHttp();

 private:
  bool process_and_close_socket(socket_t socket) override;
};

}  // namespace millrace
