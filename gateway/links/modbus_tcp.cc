// Modbus TCP, with libmodbus reading the replies. Its own request functions accept a reply from the
// wrong unit or for the wrong address, and its raw ones give every request the same number, so
// requests are numbered and replies checked here.
#include <modbus.h>
#include <poll.h>
#include <sys/select.h>

#include <algorithm>
#include <cerrno>

#include "gateway/links/modbus_client.h"

namespace flyball {
namespace {

class TcpClient final : public ModbusClient {
 public:
  explicit TcpClient(Wire& wire) : wire_(wire), context_(modbus_new_tcp(nullptr, 0), modbus_free) {
    modbus_set_byte_timeout(context_.get(), 0, 0);  // Or each byte would renew the timeout.
  }

  LinkError Exchange(const ModbusRequest& request, Instant deadline,
                     std::string_view& reply) noexcept override {
    Port& port = wire_.port();
    // Anything to read now is the end of the connection, or belongs to no request.
    if (port.is_open() && AwaitDescriptor(port.descriptor(), POLLIN, {})) port.Close();
    LinkError error = wire_.EnsureOpen(deadline);
    if (error == LinkError::kNone) {
      error = wire_.Send(ModbusFrame::ForTcp(++transaction_, request.message.bytes()).bytes(),
                         deadline);
    }
    if (error == LinkError::kNone)
      error = Receive(request, wire_.ReplyDeadline(0, deadline), reply);
    // The reply may still come, and would hold up the next one.
    if (error != LinkError::kNone) port.Close();
    return error;
  }

 private:
  LinkError Receive(const ModbusRequest& request, Instant deadline,
                    std::string_view& reply) noexcept {
    if (wire_.port().descriptor() >= FD_SETSIZE) {  // libmodbus would abort.
      return wire_.Fail(wire_.port().HangUp(EMFILE));
    }
    const std::int64_t us =
        std::max<std::int64_t>(1, (deadline - Now()) / std::chrono::microseconds(1));
    modbus_set_socket(context_.get(), wire_.port().descriptor());
    modbus_set_response_timeout(context_.get(), us / 1'000'000, us % 1'000'000);
    const int size = modbus_receive_confirmation(context_.get(), buffer_.data());
    const int error = errno;
    const std::string_view frame(
        reinterpret_cast<const char*>(buffer_.data()),
        size < 0 && error == EMBBADDATA ? kTcpHeaderBytes + 3 : std::max(size, 0));
    wire_.Received(frame);
    if (frame.empty())
      return wire_.Fail(error == ETIMEDOUT ? LinkError::kTimeout : wire_.port().HangUp(error));
    reply = frame.substr(kTcpHeaderBytes);
    const bool ours =
        ModbusFrame::ForTcp(transaction_, reply).bytes() == frame && request.IsAnsweredBy(reply);
    return ours ? LinkError::kNone : wire_.Fail(LinkError::kBadReply, frame);
  }

  Wire& wire_;
  std::unique_ptr<modbus_t, void (*)(modbus_t*)> context_;
  std::uint16_t transaction_ = 0;
  std::array<std::uint8_t, MODBUS_TCP_MAX_ADU_LENGTH> buffer_{};
};

}  // namespace

std::unique_ptr<ModbusClient> MakeTcpClient(Wire& wire) {
  return std::make_unique<TcpClient>(wire);
}

const char* ModbusExceptionName(int code) noexcept {
  const bool named =
      code >= 1 && code < MODBUS_EXCEPTION_MAX && code != MODBUS_EXCEPTION_NOT_DEFINED;
  return named ? modbus_strerror(MODBUS_ENOBASE + code) : "an exception of its own";
}

}  // namespace flyball
