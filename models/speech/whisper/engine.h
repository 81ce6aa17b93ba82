// Runs a Whisper model's programs. Each slot holds one window of audio, and the decoder's KV cache for it.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "host/execution/executor.h"
#include "models/speech/whisper/alignment.h"
#include "models/speech/whisper/whisper.h"

namespace nopal::speech::whisper {

class Engine {
 public:
  // The model must outlive it.
  explicit Engine(const Whisper& model);

  // Encodes a slot's audio, and clears its text.
  void encode(std::size_t slot, Samples samples);
  // The same for a small part of the cost, if the audio is short. Whisper fails without its padding, but the padding's
  // keys and values hardly depend on what is said. So they are computed once, and only the audio's frames are encoded.
  void encode_with_cached_padding(std::size_t slot, Samples samples);
  // The encoder's output for a slot's audio.
  std::span<const float> encoded(std::size_t slot = 0) const { return slots_[slot].encoded; }
  std::span<const float> encoded_without_padding(std::size_t slot) const {
    return encoded(slot).first(slots_[slot].frames * model_.shape.width);
  }
  // From now on the slot's decoder attends only to these frames of `encoded`. It costs a small part of encoding them
  // alone.
  void restrict_to(std::size_t slot, FrameRange frames);

  // Prefills the slot with `context`, whose attention is not recorded, and then with `tokens`.
  void read(std::size_t slot, Tokens context, Tokens tokens);
  // Gives each of the slots one more token.
  void advance(std::span<const std::size_t> slots, Tokens tokens);
  // The next token's logits, for the n-th slot of the last call.
  std::span<float> logits(std::size_t n);

  // Prepares `count` more KV caches that attend to the slot's audio. They last until it is encoded or restricted.
  void start_beams(std::size_t slot, std::size_t count);
  // Passes on the next token's logits for each of at most that many texts. Their attention is not recorded.
  void read_beams(std::span<const std::vector<Token>> texts,
                  const std::function<void(std::size_t text, std::span<float> logits)>& on_logits);

  const Attention& attention(std::size_t slot) const { return slots_[slot].attention; }
  std::size_t max_text_tokens(std::size_t slot) const {
    return model_.shape.text_positions - slots_[slot].text.position();
  }
  std::vector<const host::Backend*> backends() const;

 private:
  struct Slot {
    host::SequenceState memory;
    host::SequenceState text;
    Attention attention;
    std::size_t frames = 0;
    std::size_t first_position = 0;  // of the audio in the memory, after any cached padding
    std::vector<float> encoded;
  };

  // The states of a whole window whose frames came last to first, so that any amount of its padding is a prefix.
  struct Padding {
    host::SequenceState encoder;
    host::SequenceState memory;
    std::uint32_t first_frame;  // that is well past the audio
  };

  struct BeamCache {
    host::SequenceState state;
    std::vector<Token> tokens;
  };

  void write_spectrogram(Slot& slot, Samples samples);
  void cache_padding(Slot& slot, Samples samples);
  void run_encoder(host::SequenceState& state, std::span<const std::int32_t> positions, Slot& slot);
  void memorize(host::SequenceState& memory, std::span<const float> encoded);
  void share_memory(host::SequenceState& text, const Slot& slot) const;
  std::vector<BeamCache*> assign_caches(std::span<const std::vector<Token>> texts);
  void run(host::Phase phase, std::span<const host::Step> steps, Tokens tokens);
  void record_attention(std::size_t slot, std::size_t row);

  const Whisper& model_;
  host::Executor encode_;
  host::Executor memorize_;
  host::Executor decode_;
  host::SequenceState encoder_state_;
  std::optional<Padding> padding_;
  std::deque<Slot> slots_;
  std::deque<BeamCache> beams_;
  std::vector<float> stem_rows_;
  std::vector<std::vector<float>> outputs_;
};

}  // namespace nopal::speech::whisper
