// nopal score: perplexity, and logits for comparing one model with another.
#include <optional>

#include "tools/cli/input.h"
#include "tools/cli/invocation.h"

namespace nopal::cli {
namespace {

// A float32 matrix in NumPy's .npy format, written as its rows arrive.
class NpyFile {
 public:
  explicit NpyFile(const Path& path) : output_(path) {}

  void append(const float* values, std::size_t rows, std::size_t width) {
    output_.file().write_at(kHeaderBytes + rows_ * width * sizeof(float),
                            std::as_bytes(std::span(values, rows * width)));
    rows_ += rows;
    width_ = width;
  }

  void commit() {
    std::string header = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, kHeaderBytes - kPreambleBytes, 0};
    header += fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows_, width_);
    header.resize(kHeaderBytes, ' ');
    header.back() = '\n';
    output_.file().write_at(0, std::as_bytes(std::span(header)));
    output_.commit();
  }

 private:
  static constexpr std::size_t kHeaderBytes = 128, kPreambleBytes = 10;

  AtomicFile output_;
  std::size_t rows_ = 0, width_ = 0;
};

struct LogitWriter {
  static int on_logits(void* user, const float* logits, std::size_t rows, std::size_t width) {
    auto& self = *static_cast<LogitWriter*>(user);
    return self.file ? self.relay.attempt([&] { self.file->append(logits, rows, width); }) : 0;
  }

  std::optional<NpyFile> file;
  Relay relay;
};

void score(Invocation& invocation) {
  const std::string request = dump_json({{"ids", read_json_list(invocation.text("ids"), "ids")}});
  LogitWriter writer;
  if (invocation.has("logits")) writer.file.emplace(invocation.text("logits"));
  const Json scored = result_of([&](nopal_result** result) {
    const nopal_status status =
        nopal_score(invocation.model(), request.c_str(), LogitWriter::on_logits, &writer, result);
    writer.relay.rethrow();
    return status;
  });
  if (writer.file) writer.file->commit();
  invocation.show(scored, [](const Json& result) {
    if (result["perplexity"].is_null()) return std::string("These tokens have no perplexity.\n");
    return fmt::format("Perplexity {:.4f} over {} tokens\n", result["perplexity"].get<double>(),
                       result["tokens"].get<int>());
  });
}

}  // namespace

Command score_command() {
  return {"score",
          "Measure perplexity, and save every token's logits",
          {kModelFlag,
           required({"--ids", Flag::kText, "FILE", "A JSON list of token ids"}),
           {"--logits", Flag::kText, "OUT.npy", "Write float32 logits, tokens by vocabulary"}},
          score};
}

}  // namespace nopal::cli
