// What a family of speech models provides. Audio is mono, at kSampleRate, and from -1 to 1.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/reporter.h"

namespace nopal::host {
class Backend;
class Program;
}  // namespace nopal::host

namespace nopal::speech {

constexpr const char* kComponent = "speech";
constexpr std::size_t kSampleRate = 16000;
constexpr std::size_t kMaxChunkSamples = 30 * kSampleRate;

using Samples = std::span<const float>;

// Text is valid UTF-8, and starts with the space, if any, that separates it from the text before. Times are in seconds.
struct Word {
  std::string text;
  double start = 0;
  double end = 0;
  double confidence = 0;
};

struct Segment : Word {
  std::vector<Word> words;
  std::string language;  // empty if the model reports none
};

// A stretch that may be speech, and has no text.
struct Gap {
  double start = 0;
  double end = 0;
};

struct Options {
  std::string language;       // such as "fr"; if empty, it is detected
  bool translate = false;     // into English
  std::string vocabulary;     // names and terms to expect
  std::size_t beam_size = 1;  // for recordings; 1 is greedy
};

struct Captions {
  std::vector<Word> confirmed;  // new, and final
  std::string pending;          // follows them, and replaces what was pending before
};

// One recording or stream. For one thread at a time; a reporter can cancel between steps.
class Recognizer {
 public:
  virtual ~Recognizer() = default;

  // The number of chunks that it decodes most efficiently in one call.
  virtual std::size_t batch() const = 0;
  // Each chunk holds speech and is at most kMaxChunkSamples long. Times count from its start. A caller
  // must expect that some speech is left out, and may then pass that part by itself.
  virtual std::vector<std::vector<Segment>> transcribe(std::span<const Samples> chunks, Reporter& reporter) = 0;

  // Takes the next audio of an utterance of any length. `is_end` confirms all pending text, and the next call starts
  // a new utterance. Times count from the utterance's start. A call costs about the same however much audio it brings.
  virtual Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter) = 0;

  // The encoder's rows for at most kMaxChunkSamples, without those of padding. They last until the next call.
  virtual std::span<const float> encode(Samples samples) = 0;

  // The main language so far. Empty until it is detected, and for models that do not report one.
  virtual std::string language() const = 0;
  // Counts a segment that an earlier run wrote toward the main language.
  virtual void add_language_evidence(const Segment& /*segment*/) {}
  // Whether it writes English whatever is spoken, which a fine-tuned model may do unasked.
  virtual bool translates() const { return false; }
  // Warns of options that it honours only in part.
  virtual void warn_about_options(Reporter& /*reporter*/) const {}
  virtual std::vector<const host::Backend*> backends() const = 0;
};

// A model placed on backends. It never changes, so any number of recognizers may run it at once.
class Family {
 public:
  virtual ~Family() = default;

  // Refuses an option that the model cannot honour. The family must outlive the result.
  virtual std::unique_ptr<Recognizer> start(const Options& options) const = 0;
  virtual std::size_t encoder_width() const = 0;
  // In the order in which they run.
  virtual std::vector<const host::Program*> programs() const = 0;
};

}  // namespace nopal::speech
