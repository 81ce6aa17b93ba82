// The input is a file's name, and then its bytes: a recording, an image or a document, as the name says. An
// office document or an e-book has the name and the bytes of each of its parts instead.
#include <archive.h>
#include <archive_entry.h>

#include "media/audio/decoder.h"
#include "media/audio/reader.h"
#include "media/image/metadata.h"
#include "retrieval/chunker.h"
#include "retrieval/terms.h"
#include "retrieval/text.h"
#include "support/utf8.h"
#include "tests/fuzz/harness.h"

namespace nopal::fuzz {
namespace {

// Short passages, so that even a small document is cut.
class ByteCounter final : public retrieval::Embedder {
 public:
  std::string identity() const override { return {}; }
  std::size_t width() const override { return 0; }
  std::size_t most_tokens() const override { return 48; }
  std::size_t count_tokens(std::string_view text) const override { return text.size() / 2 + 2; }
  std::vector<float> embed_passages(std::span<const std::string> /*passages*/) override { return {}; }
  std::vector<float> embed_query(const std::string& /*query*/) override { return {}; }
};

void read_recording(std::string_view bytes) {
  const Path path = empty_folder() / "recording";
  write_file(path, bytes);
  Reporter silent;
  audio::Input input(File::open(path));
  if (!audio::open_wav(input, silent)) fail(ErrorKind::kUnsupported, "the other formats are not ours to parse");
  const std::unique_ptr<audio::Reader> reader = audio::open_file(path, silent);
  for (std::vector<float> samples; reader->read(samples, silent); samples.clear()) {
    for (const float sample : samples) require(sample >= -1 && sample <= 1, "samples are within -1 and 1");
  }
}

void read_image(std::string_view bytes) {
  constexpr std::size_t kMaxUsefulPixels = 1 << 14;
  const vision::ImageFile file{"image", std::string(bytes)};
  const vision::Size size = vision::measure(file);
  if (size.area() > kMaxUsefulPixels) return;
  require(vision::decode(file).size == size, "an image has the size that was measured");
  const vision::ImageFile clean{"image", vision::without_metadata(file).bytes};
  require(vision::measure(clean).area() == size.area(), "an image without its metadata keeps its size");
}

retrieval::Document read_package(const Path& name, std::string_view parts) {
  const Path path = empty_folder() / ("package" + name.extension().string());
  archive* zip = archive_write_new();
  archive_write_set_format_zip(zip);
  archive_write_zip_set_compression_store(zip);
  archive_write_open_filename(zip, path.c_str());
  while (!parts.empty()) {
    const std::string part(take_part(parts));
    const std::string_view bytes = take_part(parts);
    if (part[0] == '\0') continue;  // libarchive's writer leaks once it has refused a name
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, part.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    if (archive_write_header(zip, entry) == ARCHIVE_OK) archive_write_data(zip, bytes.data(), bytes.size());
    archive_entry_free(entry);
  }
  archive_write_free(zip);
  return retrieval::read_document(path, {}, [] {});
}

void read_document(const Path& name, std::string_view bytes) {
  const bool is_package = retrieval::is_one_of(name.extension().string(), {".docx", ".pptx", ".xlsx", ".odt", ".epub"});
  const retrieval::Document document =
      is_package ? read_package(name, bytes) : retrieval::read_text(name, bytes, {}, [] {});
  for (const retrieval::Chunk& chunk : retrieval::chunk(document, ByteCounter(), [] {})) {
    require(!chunk.content.empty(), "a chunk has content");
    require(!text::find_invalid_utf8(chunk.passage() + retrieval::terms_of(chunk.passage())), "no character is cut");
  }
}

}  // namespace

void media(std::string_view input) {
  const Path name(take_part(input));
  if (name == "wav") return read_recording(input);
  if (name == "image") return read_image(input);
  read_document(name, input);
}

}  // namespace nopal::fuzz
