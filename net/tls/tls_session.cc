#include "net/tls/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace millrace {
namespace {

/// What a peer can make us owe it by asking, as with renegotiations, while it reads nothing.
constexpr size_t kUnsentBytesMax = 4 * kKiB;

}  // namespace

TlsSession::TlsSession(TlsContext& context, const std::string& host)
    : ssl_(SSL_new(context.current().get())) {
  BIO* const bio = BIO_new(plumbing());
  MR_ASSERT(ssl_ != nullptr && bio != nullptr);
  BIO_set_data(bio, this);
  SSL_set_bio(ssl_, bio, bio);
  if (context.options().role == TlsRole::kServer) {
    SSL_set_accept_state(ssl_);
    return;
  }
  SSL_set_connect_state(ssl_);
  ASN1_OCTET_STRING* const digits = a2i_IPADDRESS(host.c_str());
  if (digits == nullptr) {
    SSL_set_tlsext_host_name(ssl_, host.c_str());
  }
  ASN1_OCTET_STRING_free(digits);
  if (context.options().checks_host) {
    // An empty name would turn the check off.
    const int named = SSL_set1_host(ssl_, host.empty() ? "localhost" : host.c_str());
    MR_ASSERT(named == 1);
  }
}

TlsSession::~TlsSession() {
  SSL_free(ssl_);
}

void TlsSession::keep_input() {
  kept_input_ = as_text(input_);
  input_ = as_bytes(kept_input_);
}

Result<bool> TlsSession::advance_handshake() {
  ERR_clear_error();
  const int outcome = SSL_do_handshake(ssl_);
  if (outcome == 1 || SSL_get_error(ssl_, outcome) == SSL_ERROR_WANT_READ) {
    return outcome == 1;
  }
  return failure();
}

Result<size_t> TlsSession::decrypt(MutableBytes into) {
  ERR_clear_error();
  size_t filled = 0;
  while (filled < into.size() && !ended_ && (has_input() || SSL_pending(ssl_) > 0)) {
    size_t count = 0;
    if (SSL_read_ex(ssl_, into.data() + filled, into.size() - filled, &count) != 1) {
      const int cause = SSL_get_error(ssl_, 0);
      ended_ = cause == SSL_ERROR_ZERO_RETURN;
      if (!ended_ && cause != SSL_ERROR_WANT_READ) {
        return failure();
      }
    }
    filled += count;
  }
  if (beyond_.size() > kUnsentBytesMax) {
    return Error{ErrorCode::kTooLarge, "the peer keeps asking for TLS renegotiation"};
  }
  return filled;
}

Result<void> TlsSession::encrypt(Bytes record) {
  size_t count = 0;
  return SSL_write_ex(ssl_, record.data(), record.size(), &count) == 1 ? Result<void>{} : failure();
}

TlsSession::Output TlsSession::take_output() {
  return {std::exchange(room_, {}).first(std::exchange(room_used_, 0)), std::exchange(beyond_, {})};
}

std::string TlsSession::peer_subject() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_);
  if (certificate == nullptr) {
    return {};
  }
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0,
                     XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* start = nullptr;
  const long size = BIO_get_mem_data(text.get(), &start);
  return {start, start + size};
}

std::string TlsSession::binding() const {
  constexpr std::string_view kLabel = "EXPORTER-Channel-Binding";  // RFC 9266.
  std::string bytes(32, '\0');
  const int exported =
      SSL_export_keying_material(ssl_, reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(),
                                 kLabel.data(), kLabel.size(), nullptr, 0, 0);
  MR_ASSERT(exported == 1);
  return bytes;
}

int TlsSession::read_input(BIO* bio, char* into, size_t room, size_t* count) {
  Bytes& input = static_cast<TlsSession*>(BIO_get_data(bio))->input_;
  *count = as_text(input).copy(into, room);
  input = input.subspan(*count);
  BIO_clear_retry_flags(bio);
  if (*count == 0) {
    BIO_set_retry_read(bio);
  }
  return *count > 0 ? 1 : 0;
}

int TlsSession::write_output(BIO* bio, const char* bytes, size_t size, size_t* count) {
  TlsSession& self = *static_cast<TlsSession*>(BIO_get_data(bio));
  if (self.beyond_.empty() && size <= self.room_.size() - self.room_used_) {
    copy_bytes(as_bytes({bytes, size}), self.room_.subspan(self.room_used_));
    self.room_used_ += size;
  } else {
    self.beyond_.append(bytes, size);
  }
  *count = size;
  return 1;
}

const BIO_METHOD* TlsSession::plumbing() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "millrace");
    BIO_meth_set_read_ex(made, read_input);
    BIO_meth_set_write_ex(made, write_output);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

Error TlsSession::failure() const {
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string cause = take_openssl_error();
  if (const long verdict = SSL_get_verify_result(ssl_); verdict != X509_V_OK) {
    return make_error(ErrorCode::kPermissionDenied, "its TLS certificate is not trusted: {}",
                      X509_verify_cert_error_string(verdict));
  }
  if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST ||
      reason == SSL_R_PACKET_LENGTH_TOO_LONG) {
    return {ErrorCode::kUnsupported,
            "it does not speak TLS; give both sides the same security protocol"};
  }
  return make_error(ErrorCode::kPermissionDenied, "TLS has failed: {}", cause);
}

}  // namespace millrace
