// Modbus TCP. Each request has a number, and the connection is renewed after any mishap.
#include "gateway/links/modbus_client.h"

namespace flyball {
namespace {

class TcpClient final : public ModbusClient {
 public:
  explicit TcpClient(Wire& wire) : wire_(wire), port_(wire.port()) {}

  LinkError Exchange(const ModbusRequest& request, Instant deadline,
                     std::string_view& reply) noexcept override {
    // Anything to read now is the end of the connection, or belongs to no request.
    port_.Receive({});
    if (!port_.received().empty()) port_.Close();
    LinkError error =
        wire_.Send(ModbusFrame::ForTcp(++transaction_, request.message.bytes()).bytes(), deadline);
    if (error == LinkError::kNone)
      error = Receive(request, wire_.ReplyDeadline(0, deadline), reply);
    // The reply may still come, and would hold up the next one.
    if (error != LinkError::kNone) port_.Close();
    return error;
  }

 private:
  LinkError Receive(const ModbusRequest& request, Instant deadline,
                    std::string_view& reply) noexcept {
    // A header that announces more than the answer can have is not waited on.
    for (std::size_t length;
         (length = TcpFrameLength(port_.received())) > port_.received().size() &&
         length <= kTcpHeaderBytes + request.reply_size();) {
      if (const LinkError error = port_.Receive(deadline); error != LinkError::kNone)
        return wire_.Fail(error);
    }
    const std::string_view frame = port_.received().substr(0, TcpFrameLength(port_.received()));
    wire_.Received(frame);
    port_.Consume(frame.size());
    reply = frame.substr(kTcpHeaderBytes);
    const bool ours =
        ModbusFrame::ForTcp(transaction_, reply).bytes() == frame && request.IsAnsweredBy(reply);
    return ours ? LinkError::kNone : wire_.Fail(LinkError::kBadReply, frame);
  }

  Wire& wire_;
  Port& port_;
  std::uint16_t transaction_ = 0;
};

}  // namespace

std::unique_ptr<ModbusClient> MakeTcpClient(Wire& wire) {
  return std::make_unique<TcpClient>(wire);
}

}  // namespace flyball
