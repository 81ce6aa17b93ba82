#include "tests/fuzz/model_maker.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <random>

#include "models/cact/writer.h"
#include "plugin-api/kit/layout.h"
#include "support/checksum.h"
#include "tests/fuzz/harness.h"
#include "text/tokenizer/tokenizer_compiler.h"

namespace nopal::fuzz {
namespace {

// It has a token for every byte, and the special ones of every kind of model.
std::vector<std::byte> make_tokenizer() {
  Json json = Json::parse(R"({
    "model": {"type": "BPE", "byte_fallback": true, "merges": ["\u2581 a", "a b"],
              "vocab": {"\u2581": 0, "a": 1, "b": 2, "\u2581a": 3, "ab": 4, "\":": 5, "{\"": 6, ".": 7}},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "never", "split": false},
    "post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["b", 2]}})");
  Json& vocabulary = json["model"]["vocab"];
  for (int byte = 0; byte < 256; ++byte) vocabulary.emplace(fmt::format("<0x{:02X}>", byte), vocabulary.size());
  std::size_t id = vocabulary.size();
  for (const char* name : {"<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|fr|>", "<|translate|>",
                           "<|transcribe|>", "<|startofprev|>", "<|nospeech|>", "<|notimestamps|>", "<image>",
                           "<think>", "</think>", "<tool_call>", "</tool_call>", "<|tool_call_start|>"}) {
    json["added_tokens"].push_back({{"id", id++}, {"content", name}, {"special", true}});
  }
  return text::compile_tokenizer(dump_json(json));
}

std::optional<std::uint32_t> setting_for(const Json& storage, const char* key, std::string_view tensor) {
  if (!storage.contains(key)) return {};
  for (const auto& item : storage[key].items()) {
    if (item.value().is_number_integer() && tensor.find(item.key()) != std::string::npos) return item.value();
  }
  return {};
}

void fill_words(std::span<std::byte> bytes, std::uint32_t fixed, std::uint32_t varying) {
  std::mt19937 random(bytes.size());
  for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
    const std::uint32_t word = fixed | (random() & varying);
    std::memcpy(&bytes[at], &word, 4);
  }
}

void fill_plausibly(cact::OwnedTensor& tensor, const cact::Shape& shape) {
  const std::span bytes(tensor.data(), tensor.stored.size());
  if (shape.type == NPL_F16) return fill_words(bytes, 0, 0xB7FFB7FF);
  if (shape.type != NPL_CODEBOOK) return fill_words(bytes, 0x3F000000, 0x807FFFFF);
  const cact::CodebookLayout layout(shape);
  for (int code = 0; code < 1 << shape.bits; ++code) {
    bytes[code] = static_cast<std::byte>(shape.bits == 8 ? code : (code << 7 >> shape.bits) - 63);
  }
  fill_words(bytes.first(layout.codes_offset).subspan(layout.scales_offset), 0x3B000000, 0xFFFF);
  fill_words(bytes.subspan(layout.codes_offset), 0, UINT32_MAX);
}

void add_tensor(cact::Writer& writer, const Json& storage, const std::string& name, std::uint32_t rows,
                std::uint32_t columns) {
  const bool is_matrix = rows > 1 && !name.ends_with("conv.weight") && !name.ends_with("conv1d.weight");
  const std::string described = name + (is_matrix ? " matrix" : " vector");
  const std::uint32_t bits = setting_for(storage, "bits", described).value_or(is_matrix ? 16 : 32);
  const cact::Shape shape = kit::is_code_width(bits) ? cact::Shape{NPL_CODEBOOK, bits, rows, columns}
                                                     : cact::Shape{bits == 16 ? NPL_F16 : NPL_F32, 0, rows, columns};
  cact::OwnedTensor tensor(name, shape);
  fill_plausibly(tensor, shape);
  if (const auto word = setting_for(storage, "fill", described))
    fill_words({tensor.data(), tensor.stored.size()}, *word, 0);

  const std::uint32_t order = setting_for(storage, "mix", described).value_or(0) % 64;
  std::optional<cact::OwnedTensor> scales, mix;
  if (order > 0) {
    tensor.rotation_scales = &scales.emplace(fmt::format("scales {}", columns), 1, std::vector(columns, 1.0F));
    tensor.rotation_mix =
        &mix.emplace(fmt::format("mix {}", order), order, std::vector(std::size_t{order} * order, 0.5F));
  }
  writer.add(tensor);
}

void edit_and_seal(std::span<std::byte> bytes, const Json& storage) {
  cact::Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  const auto directory = bytes.subspan(header.directory_offset);
  overwrite_words(bytes.first(header.directory_offset).subspan(sizeof header), storage.value("tensors", Json()));
  overwrite_words(directory.first(directory.size() - header.metadata_bytes), storage.value("directory", Json()));
  for (std::size_t i = 0; i < header.tensor_count; ++i) {
    cact::Entry entry{};
    std::memcpy(&entry, &directory[i * sizeof entry], sizeof entry);
    const std::size_t padded = kit::round_up(entry.bytes, cact::kAlignment);
    if (entry.offset > bytes.size() || padded > bytes.size() - entry.offset) continue;
    entry.checksum = checksum(bytes.subspan(entry.offset, padded));
    std::memcpy(&directory[i * sizeof entry], &entry, sizeof entry);
  }
  header.directory_checksum = checksum(directory);
  const auto fields = std::as_writable_bytes(std::span(&header, 1)).first(offsetof(cact::Header, checksum));
  overwrite_words(fields, storage.value("header", Json()));
  header.checksum = checksum(fields);
  std::memcpy(bytes.data(), &header, sizeof header);
}

std::vector<std::byte> make_file(const ModelPlan& plan, const Shapes& shapes) {
  static const std::vector<std::byte> tokenizer = make_tokenizer();
  File file = File::temporary(std::filesystem::temp_directory_path());
  cact::Writer writer(file);
  for (const std::string component : {"language", "vision", "speech", "embedding"}) {
    if (!plan.metadata.contains("components") || !plan.metadata["components"].contains(component)) continue;
    writer.add_blob(component + "/tokenizer", tokenizer);
    for (const auto& [name, shape] : shapes) {
      add_tensor(writer, plan.storage, fmt::format("{}/{}", component, name), shape.first, shape.second);
    }
  }
  if (!plan.chat_template.empty())
    writer.add_blob("language/chat_template", std::as_bytes(std::span(plan.chat_template)));
  writer.finish(plan.metadata);
  std::vector<std::byte> bytes(file.size());
  file.read_at(0, bytes);
  edit_and_seal(bytes, plan.storage);
  return bytes;
}

// False unless the message asks for a tensor that is new and small.
bool learn_shape(const char* message, Shapes& shapes) {
  constexpr std::size_t kMaxValues = 1 << 16, kMaxTensors = 150;
  std::array<char, 200> name{};
  std::pair<std::uint32_t, std::uint32_t> shape;
  const auto matches = [&](const char* format) {
    return std::sscanf(message, format, name.data(), &shape.first, &shape.second) == 3;
  };
  return (matches("the model has no tensor %199[^,], and its configuration needs one of %u by %u") ||
          matches("tensor %199s is %*u by %*u, but the model's configuration needs %u by %u")) &&
         shape.first > 0 && shape.second > 0 && std::size_t{shape.first} * shape.second <= kMaxValues &&
         shapes.size() < kMaxTensors && std::exchange(shapes[name.data()], shape) != shape;
}

}  // namespace

void use_model(const ModelPlan& plan, Shapes& shapes, const std::function<void(std::vector<std::byte>)>& use) {
  // Each try opens the model again, which with hundreds of layers would pass for a hang.
  const int most_tries = shapes.empty() ? 200 : 40;
  for (int tries = 1;; ++tries) {
    try {
      return use(make_file(plan, shapes));
    } catch (const Error& error) {
      if (tries == most_tries || !learn_shape(error.what(), shapes)) throw;
    }
  }
}

}  // namespace nopal::fuzz
