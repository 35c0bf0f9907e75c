#pragma once

#include <openssl/bio.h>

#include <cstddef>
#include <memory>
#include <string>

#include "core/base/bytes.h"
#include "core/base/result.h"
#include "net/tls/tls_context.h"

namespace millrace {

/// One connection's TLS, without I/O: ciphertext is fed in and taken out. It may move between
/// threads. Every error is final.
class TlsSession {
 public:
  static constexpr size_t kRecordBytes = 16 * kKiB;
  /// The most that encrypting adds to a record.
  static constexpr size_t kOverheadBytes = 128;

  /// What is to be sent, in this order.
  struct Output {
    Bytes in_room;
    std::string beyond;
  };

  /// A client's `host` is the one that the server's certificate must name. It is as slow as
  /// advance_handshake().
  TlsSession(TlsContext& context, const std::string& host);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  /// `ciphertext` must last until has_input() is false, or until keep_input().
  void feed(Bytes ciphertext) { input_ = ciphertext; }
  [[nodiscard]] bool has_input() const { return !input_.empty(); }
  void keep_input();

  /// Yields whether it is complete. It takes milliseconds, so it is not for a shard. There may be
  /// output even if it fails.
  Result<bool> advance_handshake();

  /// Yields 0 if it needs input, or has_ended().
  Result<size_t> decrypt(MutableBytes into);
  [[nodiscard]] bool has_ended() const { return ended_; }

  /// Output goes there, as far as it fits, until take_output().
  void give_room(MutableBytes room) { room_ = room; }
  Result<void> encrypt(Bytes record);
  Output take_output();

  /// Of the peer's certificate, in the form of RFC 2253. Empty if it has shown none.
  [[nodiscard]] std::string peer_subject() const;

  /// The same at both ends, and different for any other connection.
  [[nodiscard]] std::string binding() const;

 private:
  static int read_input(BIO* bio, char* into, size_t room, size_t* count);
  static int write_output(BIO* bio, const char* bytes, size_t size, size_t* count);
  static const BIO_METHOD* plumbing();
  [[nodiscard]] Error failure() const;

  SSL* ssl_;
  Bytes input_;
  std::string kept_input_;
  MutableBytes room_;
  size_t room_used_ = 0;
  std::string beyond_;
  bool ended_ = false;
};

}  // namespace millrace
