#include "server/access/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/sha256.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr char kAuthorityFile[] = "tls/ca.pem";
constexpr char kAuthorityKeyFile[] = "tls/ca.key";
constexpr char kAddressFile[] = "tls/address";
constexpr std::size_t kMaxPemBytes = 1 << 20;
constexpr int kValidDays = 20 * 365;

// A key, with its certificate.
struct KeyPair {
  std::shared_ptr<EVP_PKEY> key;
  std::shared_ptr<X509> certificate;
};

absl::Status OpenSslError() {
  return absl::InternalError(
      absl::StrCat("Cannot make a certificate: ", ERR_error_string(ERR_get_error(), nullptr)));
}

// Self-signed if there is no issuer.
absl::StatusOr<KeyPair> Issue(const std::string& name, const std::map<int, std::string>& extensions,
                              const KeyPair* issuer) {
  const KeyPair pair{{EVP_EC_gen("P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  if (pair.key == nullptr || pair.certificate == nullptr) return OpenSslError();
  if (issuer == nullptr) issuer = &pair;
  X509* certificate = pair.certificate.get();
  // It dates from yesterday, for machines whose clocks are behind.
  bool ok =
      X509_set_version(certificate, X509_VERSION_3) &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate),
                              std::stoull(RandomHex(8), nullptr, 16)) &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), kValidDays, 0, nullptr) &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get())) &&
      X509_set_pubkey(certificate, pair.key.get());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer->certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    ok = ok && extension != nullptr && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
  }
  if (!ok || X509_sign(certificate, issuer->key.get(), EVP_sha256()) == 0) return OpenSslError();
  return pair;
}

absl::Status SavePem(const std::filesystem::path& path, absl::FunctionRef<int(BIO*)> write) {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  if (write(memory.get()) == 0) return OpenSslError();
  char* data = nullptr;
  const std::size_t size = BIO_get_mem_data(memory.get(), &data);
  return WriteFile(path, {data, size}, 0600);
}

absl::Status Save(const KeyPair& pair, const std::filesystem::path& key,
                  const std::filesystem::path& certificate) {
  RETURN_IF_ERROR(SavePem(key, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, pair.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }));
  return SavePem(certificate,
                 [&](BIO* out) { return PEM_write_bio_X509(out, pair.certificate.get()); });
}

// Either half is null if its file is missing or unusable. A key with a password is unusable.
KeyPair Load(const std::filesystem::path& key, const std::filesystem::path& certificate) {
  const std::shared_ptr<BIO> key_file(BIO_new_file(key.c_str(), "r"), BIO_free);
  const std::shared_ptr<BIO> certificate_file(BIO_new_file(certificate.c_str(), "r"), BIO_free);
  std::string no_password;
  KeyPair pair;
  if (key_file != nullptr) {
    pair.key = {PEM_read_bio_PrivateKey(key_file.get(), nullptr, nullptr, no_password.data()),
                EVP_PKEY_free};
  }
  if (certificate_file != nullptr) {
    pair.certificate = {PEM_read_bio_X509(certificate_file.get(), nullptr, nullptr, nullptr),
                        X509_free};
  }
  return pair;
}

bool BelongTogether(const KeyPair& pair) {
  return pair.key != nullptr && pair.certificate != nullptr &&
         X509_check_private_key(pair.certificate.get(), pair.key.get()) == 1;
}

absl::StatusOr<KeyPair> LoadOrMakeAuthority(const std::filesystem::path& home) {
  const std::filesystem::path key = home / kAuthorityKeyFile, certificate = home / kAuthorityFile;
  KeyPair authority = Load(key, certificate);
  const KeyPair server = Load(home / kKeyFile, home / kCertificateFile);
  if (authority.certificate == nullptr && server.certificate == nullptr) {
    ASSIGN_OR_RETURN(authority, Issue("Flyball authority " + RandomHex(4),
                                      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                       {NID_key_usage, "critical,keyCertSign"},
                                       {NID_subject_key_identifier, "hash"}},
                                      nullptr));
    RETURN_IF_ERROR(Save(authority, key, certificate));
  }
  if (BelongTogether(authority) &&
      (server.certificate == nullptr ||
       X509_verify(server.certificate.get(), authority.key.get()) == 1)) {
    return authority;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "The certificates in ", key.parent_path().string(),
      " are not from this server's own authority, so they were left alone. To start afresh, move "
      "that folder away; everyone must then be enrolled again."));
}

// Such as "DNS:lab.example" or "IP:10.0.0.7".
absl::StatusOr<std::string> AlternativeName(const std::string& host) {
  in6_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1 || inet_pton(AF_INET6, host.c_str(), &ip) == 1) {
    return "IP:" + host;
  }
  const absl::StatusOr<HostAndPort> parsed = ParseAddress(host);
  if (parsed.ok() && parsed->host == host && !host.starts_with("[")) return "DNS:" + host;
  return absl::InvalidArgumentError(
      absl::StrCat("\"", host, "\" is not a host name or an IP address. Give a port with --port."));
}

}  // namespace

absl::Status SetUpTls(const std::filesystem::path& home, std::vector<std::string> hosts, int port) {
  const std::string first = hosts.front();
  const HostAndPort address{first.find(':') == std::string::npos ? first : "[" + first + "]", port};
  hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
  for (std::string& host : hosts) {
    ASSIGN_OR_RETURN(host, AlternativeName(host));
  }
  std::error_code ignored;  // Writing the files meets the same fault, and reports it.
  create_directory(home / "tls", ignored);
  ASSIGN_OR_RETURN(const KeyPair authority, LoadOrMakeAuthority(home));
  ASSIGN_OR_RETURN(const KeyPair server, Issue("Flyball server",
                                               {{NID_basic_constraints, "critical,CA:FALSE"},
                                                {NID_ext_key_usage, "serverAuth"},
                                                {NID_authority_key_identifier, "keyid"},
                                                {NID_subject_alt_name, absl::StrJoin(hosts, ",")}},
                                               &authority));
  RETURN_IF_ERROR(Save(server, home / kKeyFile, home / kCertificateFile));
  return WriteFile(home / kAddressFile, address.address() + "\n");
}

absl::StatusOr<std::optional<TlsSetup>> LoadTls(const std::filesystem::path& home) {
  const absl::StatusOr<std::string> address = ReadFile(home / kAddressFile, kMaxPemBytes);
  if (absl::IsNotFound(address.status())) return std::nullopt;
  RETURN_IF_ERROR(address.status());
  TlsSetup setup;
  ASSIGN_OR_RETURN(setup.address, ParseAddress(std::string(absl::StripAsciiWhitespace(*address))));
  ASSIGN_OR_RETURN(setup.certificate, ReadFile(home / kCertificateFile, kMaxPemBytes));
  ASSIGN_OR_RETURN(setup.key, ReadFile(home / kKeyFile, kMaxPemBytes));
  if (!BelongTogether(Load(home / kKeyFile, home / kCertificateFile))) {
    return absl::InvalidArgumentError(
        absl::StrCat((home / kKeyFile).string(), " is not the key of ", kCertificateFile,
                     ". Both must be PEM, and the key must have no password."));
  }
  const absl::StatusOr<std::string> authority = ReadFile(home / kAuthorityFile, kMaxPemBytes);
  if (!absl::IsNotFound(authority.status())) RETURN_IF_ERROR(authority.status());
  setup.authority = authority.value_or("");
  return setup;
}

}  // namespace flyball
