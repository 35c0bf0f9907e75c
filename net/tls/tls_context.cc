#include "net/tls/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <chrono>
#include <ctime>
#include <system_error>
#include <utility>

#include "core/settings/text.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds kReloadRetryPause{5};
constexpr const char* kDefaultTls12Suites = "ECDHE+AESGCM:ECDHE+CHACHA20";

/// Differs whenever one of the files has been written or replaced.
std::string stamps_of(const TlsOptions& options) {
  std::string stamps;
  for (const std::string* path :
       {&options.certificate_path, &options.key_path, &options.trust_path}) {
    struct stat status{};
    ::stat(path->c_str(), &status);
    stamps += fmt::format("{} {} {}.{} ", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec);
  }
  return stamps;
}

Error unusable(std::string_view what, const std::string& path, std::string_view fix) {
  return make_error(ErrorCode::kInvalidSetting, "cannot use {} in {}: {}; {}", what, path,
                    take_openssl_error(), fix);
}

// OpenSSL's own would ask on the terminal.
int give_key_password(char* into, int room, int /*encrypting*/, void* options) {
  return static_cast<int>(static_cast<const TlsOptions*>(options)->key_password.copy(into, room));
}

Result<void> load_identity(SSL_CTX* context, const TlsOptions& options) {
  const std::string& chain = options.certificate_path;
  const std::string& key = options.key_path.empty() ? chain : options.key_path;
  SSL_CTX_set_default_passwd_cb(context, give_key_password);
  SSL_CTX_set_default_passwd_cb_userdata(context, const_cast<TlsOptions*>(&options));
  if (SSL_CTX_use_certificate_chain_file(context, chain.c_str()) != 1) {
    return unusable("a certificate", chain, "give a PEM file that this user can read");
  }
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable(
        "a key", key,
        "it must be the certificate's, in PEM, with ssl.key.password if it is encrypted");
  }
  return {};
}

Result<void> load_trust(SSL_CTX* context, const TlsOptions& options) {
  const bool is_client = options.role == TlsRole::kClient;
  if (!is_client && options.client_auth == ClientAuth::kNone) {
    return {};
  }
  const bool insists = options.client_auth == ClientAuth::kRequired;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (insists ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     nullptr);
  if (is_client && options.trust_path.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return {};
  }
  // Whatever is in the file is trusted, root or not, as in a Java store.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (SSL_CTX_load_verify_file(context, options.trust_path.c_str()) != 1) {
    return unusable("the authorities", options.trust_path,
                    "give a PEM file that this user can read");
  }
  return {};
}

Result<void> choose_suites(SSL_CTX* context, const TlsOptions& options) {
  std::string for_1_2;
  std::string for_1_3;
  for (const std::string_view item : split_list(options.cipher_suites)) {
    const std::string name(item);
    const std::string_view known = OPENSSL_cipher_name(name.c_str());
    if (known == "(NONE)") {
      return make_error(
          ErrorCode::kInvalidSetting,
          "ssl.cipher.suites: OpenSSL has no {}; `openssl ciphers -stdname` lists them", name);
    }
    (known == name ? for_1_3 : for_1_2).append(known).append(":");
  }
  const bool are_named = !for_1_2.empty() || !for_1_3.empty();
  const bool has_1_2 = options.versions.has_1_2 && (!are_named || !for_1_2.empty());
  const bool has_1_3 = options.versions.has_1_3 && (!are_named || !for_1_3.empty());
  if ((!has_1_2 && !has_1_3) ||
      SSL_CTX_set_cipher_list(context, for_1_2.empty() ? kDefaultTls12Suites : for_1_2.c_str()) !=
          1 ||
      (!for_1_3.empty() && SSL_CTX_set_ciphersuites(context, for_1_3.c_str()) != 1)) {
    ERR_clear_error();
    return Error{ErrorCode::kInvalidSetting,
                 "none of ssl.cipher.suites goes with ssl.enabled.protocols; name others, or none"};
  }
  SSL_CTX_set_min_proto_version(context, has_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
  SSL_CTX_set_max_proto_version(context, has_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
  return {};
}

// No session is resumed: connections last long, and each is judged by the files as they are now.
Result<std::shared_ptr<SSL_CTX>> make_openssl_context(const TlsOptions& options) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) {
    return make_error(ErrorCode::kUnsupported, "OpenSSL cannot speak TLS: {}",
                      take_openssl_error());
  }
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  MR_TRY(choose_suites(context.get(), options));
  MR_TRY(load_trust(context.get(), options));
  if (!options.certificate_path.empty()) {
    MR_TRY(load_identity(context.get(), options));
  }
  return context;
}

}  // namespace

TlsOptions TlsOptions::from(const Settings& settings, TlsRole role) {
  const auto text = [&](Setting setting) { return std::string(settings.text(setting)); };
  return {.role = role,
          .certificate_path = text(Setting::kSslKeystoreLocation),
          .key_path = text(Setting::kSslKeyLocation),
          .key_password = text(Setting::kSslKeyPassword),
          .trust_path = text(Setting::kSslTruststoreLocation),
          .client_auth = static_cast<ClientAuth>(settings.number(Setting::kSslClientAuth)),
          .checks_host = !text(Setting::kSslEndpointIdentification).empty(),
          .versions = parse_tls_versions(settings.text(Setting::kSslEnabledProtocols)).value(),
          .cipher_suites = text(Setting::kSslCipherSuites)};
}

Result<std::shared_ptr<TlsContext>> TlsContext::load(TlsOptions options, Logger logger) {
  std::shared_ptr<TlsContext> context(new TlsContext(std::move(options), std::move(logger)));
  context->stamps_ = stamps_of(context->options_);
  auto loaded = make_openssl_context(context->options_);
  MR_TRY(loaded);
  context->loaded_ = std::move(*loaded);
  return context;
}

Task<Result<std::shared_ptr<TlsContext>>> TlsContext::load_beside(ShardContext& shard,
                                                                  TlsOptions options) {
  Result<std::shared_ptr<TlsContext>> context;
  const std::function<void()> call = [&] { context = load(std::move(options), shard.logger); };
  co_await shard.offload.run(call);
  co_return context;
}

std::shared_ptr<SSL_CTX> TlsContext::current() {
  const std::string stamps = stamps_of(options_);
  const std::scoped_lock lock(mutex_);
  const Instant now = std::chrono::steady_clock::now();
  const bool has_changed = std::exchange(stamps_, stamps) != stamps;
  if (!has_changed && now < retry_at_) {
    return loaded_;
  }
  auto loaded = make_openssl_context(options_);
  retry_at_ = loaded ? kNever : now + kReloadRetryPause;
  if (loaded) {
    loaded_ = std::move(*loaded);
    logger_.info("reloaded the TLS files, with the certificate in {}", options_.certificate_path);
  } else if (has_changed) {
    logger_.error("going on with the TLS files as they were: {}", loaded.error().message);
  }
  return loaded_;
}

int64_t TlsContext::expiry() {
  const std::shared_ptr<SSL_CTX> context = current();
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context.get())), &time);
  return ::timegm(&time);
}

std::string take_openssl_error() {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return std::generic_category().message(ERR_GET_REASON(code));
  }
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

}  // namespace millrace
