// speakers_driver PLUGINS MODEL OUTPUT CLIP...
// Hears files of floats in one batch, and writes their embeddings as floats.
#include <fstream>
#include <iostream>

#include "models/speech/speakers/encoder.h"

using namespace nopal;

int main(int argc, char** argv) try {
  host::Settings settings;
  settings.threads = 1;
  settings.plugin_dirs = {argv[1]};
  const host::Runtime runtime(std::move(settings), [](std::string_view) {});
  const cact::Reader reader(File::open(argv[2]));
  const speech::speakers::Encoder encoder(runtime, reader);

  std::vector<std::vector<float>> clips;
  for (int i = 4; i < argc; ++i) {
    const std::string bytes = read_file(argv[i]);
    clips.push_back(encoder.features({reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)}));
  }
  std::ofstream output(argv[3], std::ios::binary);
  for (const auto& voice : encoder.embed(clips))
    output.write(reinterpret_cast<const char*>(voice.data()), sizeof(voice));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
