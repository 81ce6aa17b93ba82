// Hands 300 by 200 pixels from standard input to a cloud, and prints the body that its own transport is given.
#include <iostream>
#include <iterator>
#include <nopal/nopal.hpp>

int main(int /*count*/, char** arguments) {
  const nopal::Runtime runtime(
      R"({"router": {"mode": "cloud", "cloud": {"base_url": "https://a.invalid", "model": "m"}}})");
  const auto transport = [](void*, const char*, const void* body, size_t size, nopal_cloud_receiver receive,
                            void* exchange) {
    std::cout.write(static_cast<const char*>(body), static_cast<std::streamsize>(size));
    const std::string reply = R"(data: {"choices": [{"delta": {"content": "A cat"}, "finish_reason": "stop"}]})"
                              "\n\ndata: [DONE]\n\n";
    receive(exchange, 200, "Content-Type: text/event-stream", reply.data(), reply.size());
    return 0;
  };
  runtime.set_cloud_transport(transport, nullptr);

  const std::string pixels(std::istreambuf_iterator<char>(std::cin), {});
  nopal::CompletionRequest request;
  request.messages = {{"user", "What is it?", {{{}, {}, nopal::Bytes{pixels.data(), pixels.size()}, "rgb", 300, 200}}}};
  return nopal::Session(nopal::Model(runtime, arguments[1])).complete(request).response == "A cat" ? 0 : 1;
}
