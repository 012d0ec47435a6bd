#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace flyball {

class Sha256 {
 public:
  Sha256();

  Sha256& Add(std::string_view bytes);
  // The digest in lower-case hexadecimal. Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// `bytes` bytes from the system's secure generator, in hexadecimal: for tokens and request ids.
std::string RandomHex(int bytes = 16);

}  // namespace flyball
