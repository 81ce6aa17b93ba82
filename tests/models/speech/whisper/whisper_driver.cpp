// whisper_driver PLUGINS MODEL SAMPLES OUTPUT [TOKEN...]
// Hears a file of floats, and writes the encoder's output and then the logits after each token, as floats.
// With PADDING_FROM set to a number of samples, it takes its padding from a window of that many of the last ones.
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "models/speech/whisper/engine.h"

using namespace nopal;

int main(int argc, char** argv) try {
  host::Settings settings;
  settings.threads = 1;
  settings.plugin_dirs = {argv[1]};
  const host::Runtime runtime(std::move(settings), [](std::string_view) {});
  const cact::Reader reader(File::open(argv[2]));
  const speech::whisper::Whisper model(runtime, {reader, speech::kComponent});
  speech::whisper::Engine engine(model);

  const std::string bytes = read_file(argv[3]);
  const speech::Samples samples(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
  if (const char* count = std::getenv("PADDING_FROM")) {
    engine.encode_with_cached_padding(0, samples.last(std::stoul(count)));
    engine.encode_with_cached_padding(0, samples);
  } else {
    engine.encode(0, samples);
  }
  std::ofstream output(argv[4], std::ios::binary);
  const auto write = [&](std::span<const float> values) {
    output.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size_bytes()));
  };
  write(engine.encoded());
  for (int i = 5; i < argc; ++i) {
    const text::Token token = std::stoi(argv[i]);
    const std::size_t slot = 0;
    i == 5 ? engine.read(slot, {}, {&token, 1}) : engine.advance({&slot, 1}, {&token, 1});
    write(engine.logits(0));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
