#include "models/vision/illustrations.h"

#include <algorithm>

#include "support/checksum.h"

namespace nopal::vision {

Illustrations::Illustrations(const Model& model, const language::ModelFile& language, std::vector<Picture> pictures)
    : model_(model), image_tokens_(model.family(), language) {
  for (auto& [file, detail] : pictures) {
    Layout layout = model.tiler().lay_out(measure(file), detail);
    const std::uint64_t digest = checksum(std::as_bytes(std::span(file.bytes)), static_cast<std::uint64_t>(detail));
    entries_.push_back({std::move(file), digest, std::move(layout)});
  }
}

void Illustrations::make_room(language::Prompt& prompt, std::vector<std::size_t> images) const {
  prompt.images = std::move(images);
  prompt.tokens = image_tokens_.expand(prompt.tokens, layouts_of(prompt));
}

std::vector<language::Insertion> Illustrations::insertions(const language::Prompt& prompt, Album& album,
                                                           Reporter& reporter) {
  std::erase_if(album, [&](const auto& kept) {
    return std::ranges::none_of(prompt.images, [&](std::size_t image) { return entries_[image].digest == kept.first; });
  });
  const std::vector<std::size_t> positions = image_tokens_.tile_positions(prompt.tokens, layouts_of(prompt));
  std::vector<language::Insertion> all;
  for (const std::size_t image : prompt.images) {
    const Entry& entry = entries_[image];
    for (std::size_t tile = 0; tile < entry.layout.tiles.size(); ++tile) {
      const auto compute = [this, &entry, &album, &reporter, tile] {
        return std::span<const float>(encoding_of(entry, album, reporter).tiles[tile]);
      };
      all.push_back({positions[all.size()], model_.family().tokens_of(entry.layout.tiles[tile]),
                     checksum(std::as_bytes(std::span(&tile, 1)), entry.digest), compute});
    }
  }
  return all;
}

void Illustrations::add_backends(std::vector<const host::Backend*>& backends) const {
  for (const host::Backend* backend : backends_) {
    if (std::ranges::count(backends, backend) == 0) backends.push_back(backend);
  }
}

std::vector<const Layout*> Illustrations::layouts_of(const language::Prompt& prompt) const {
  std::vector<const Layout*> layouts;
  layouts.reserve(prompt.images.size());
  for (const std::size_t image : prompt.images) layouts.push_back(&entries_.at(image).layout);
  return layouts;
}

const Encoding& Illustrations::encoding_of(const Entry& entry, Album& album, Reporter& reporter) {
  if (const auto found = album.find(entry.digest); found != album.end()) return found->second;
  Encoding encoding = model_.encode(decode(entry.file), entry.layout.tiles, reporter);
  std::ranges::copy(encoding.backends, std::back_inserter(backends_));
  return album[entry.digest] = std::move(encoding);
}

}  // namespace nopal::vision
