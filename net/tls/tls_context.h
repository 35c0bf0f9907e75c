#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "core/base/logger.h"
#include "core/io/shard_context.h"
#include "core/settings/security.h"
#include "core/settings/settings.h"

namespace millrace {

enum class TlsRole { kServer, kClient };

/// In the order of the choices of `ssl.client.auth`.
enum class ClientAuth { kNone, kRequested, kRequired };

/// Every path is of a PEM file.
struct TlsOptions {
  static TlsOptions from(const Settings& settings, TlsRole role);

  TlsRole role = TlsRole::kClient;
  std::string certificate_path;  ///< A client may have none.
  std::string key_path;          ///< Empty if the key is with the certificate.
  std::string key_password;
  std::string trust_path;  ///< Without one, a client trusts the system's authorities.
  ClientAuth client_auth = ClientAuth::kNone;
  bool checks_host = true;
  TlsVersions versions;
  std::string cipher_suites;
};

/// What one side of many TLS connections has in common. It follows changes to its files: new
/// connections get what they hold now, unless that is unusable, and old ones are left alone.
///
/// Any thread but a shard's may call it, since every call may read the files.
class TlsContext {
 public:
  /// kInvalidSetting, naming the file and what is wrong with it. `logger` hears of later changes.
  static Result<std::shared_ptr<TlsContext>> load(TlsOptions options, Logger logger);

  /// The same for a shard.
  static Task<Result<std::shared_ptr<TlsContext>>> load_beside(ShardContext& shard,
                                                               TlsOptions options);

  [[nodiscard]] const TlsOptions& options() const { return options_; }

  [[nodiscard]] std::shared_ptr<SSL_CTX> current();

  /// When its certificate expires, in seconds since 1970.
  [[nodiscard]] int64_t expiry();

 private:
  TlsContext(TlsOptions options, Logger logger)
      : options_(std::move(options)), logger_(std::move(logger)) {}

  const TlsOptions options_;
  const Logger logger_;
  std::mutex mutex_;  ///< Guards what follows.
  std::shared_ptr<SSL_CTX> loaded_;
  std::string stamps_;  ///< Of the files, as they were last tried.
  Instant retry_at_ = kNever;
};

/// Why the last call to OpenSSL on this thread has failed. It forgets that afterwards.
std::string take_openssl_error();

}  // namespace millrace
