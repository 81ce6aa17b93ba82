#include "models/language/generation/saved_sequence.h"

#include <array>

#include "plugin-api/kit/layout.h"
#include "support/checksum.h"
#include "support/error.h"
#include "support/running_checksum.h"

namespace nopal::language {
namespace {

constexpr std::array<char, 8> kSessionMagic = {'\x89', 'N', 'O', 'P', 'S', 'E', 'S', '\n'};
constexpr std::uint32_t kSessionVersion = 1;

struct SessionHeader {
  std::array<char, 8> magic = kSessionMagic;
  std::uint32_t version = kSessionVersion;
  std::uint32_t reserved = 0;
  std::uint64_t model = 0;
  std::uint64_t layout = 0;
  host::SequenceState::Mark mark{};
  std::uint64_t marks_checksum = 0;
  std::uint64_t state_checksum = 0;
  std::uint64_t checksum = 0;  // of the fields before it

  std::uint64_t own_checksum() const {
    return nopal::checksum(std::as_bytes(std::span(this, 1)).first(offsetof(SessionHeader, checksum)));
  }
};
static_assert(sizeof(SessionHeader) == 64);

// Of all that decides which bytes a state holds. The context matters only to the size of a ring, and to LongRoPE.
std::uint64_t layout_of(const Model& model) {
  std::vector<std::uint32_t> numbers = {kit::kPagePositions};
  if (model.file().has_measured_keys()) numbers.push_back(1);  // the first release ignores key scales
  if (model.context() > model.file().family().default_context()) numbers.push_back(2);
  for (const npl_state& state : model.graph().states()) {
    const std::uint32_t ring = state.kind == NPL_STATE_RING ? std::min(state.window + kStepTokens, model.context()) : 0;
    numbers.insert(numbers.end(), {state.kind, state.type, state.heads, state.width, ring});
  }
  return checksum(std::as_bytes(std::span(numbers)));
}

// The pages count as one part, and each later part's checksum is seeded with the one before.
std::uint64_t checksum_of(const host::SequenceState& state) {
  const std::vector<std::span<std::byte>> parts = state.contents();
  RunningChecksum pages;
  for (const std::span<std::byte> page : std::span(parts).first(state.page_count())) pages.add(page);
  std::uint64_t sum = pages.value();
  for (const std::span<std::byte> part : std::span(parts).subspan(state.page_count())) sum = checksum(part, sum);
  return sum;
}

[[noreturn]] void fail_damaged(const Path& path) {
  fail(ErrorKind::kBadFile, "the saved session {} is damaged; start a new one", path.string());
}

SessionHeader read_session_header(const File& file, const Model& model) {
  const std::string name = file.path().string();
  SessionHeader header{.magic = {}};
  if (file.size() >= sizeof header) file.read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != kSessionMagic) fail(ErrorKind::kBadFile, "{} is not a saved session", name);
  if (header.version > kSessionVersion) {
    fail(ErrorKind::kUnsupported, "{} is a saved session of version {}, and this Nopal reads up to {}; upgrade it",
         name, header.version, kSessionVersion);
  }
  if (header.checksum != header.own_checksum()) fail_damaged(file.path());
  if (header.model != model.file().reader().header().checksum) {
    fail(ErrorKind::kInvalidArgument, "{} was saved with another model than {}", name, model.file().reader().name());
  }
  if (header.mark.position > model.context()) {
    fail(ErrorKind::kTooLong, "{} holds {} tokens, and the context only {}", name, header.mark.position,
         model.context());
  }
  return header;
}

}  // namespace

void save_sequence(const Path& path, const Model& model, std::span<const text::Token> marks,
                   host::SequenceState& state) {
  SessionHeader header{.model = model.file().reader().header().checksum,
                       .layout = layout_of(model),
                       .mark = state.mark(),
                       .marks_checksum = checksum(std::as_bytes(marks))};
  state.erase_stale_positions();
  AtomicFile saved(path, AtomicFile::Access::kPrivate);
  saved.file().write_at(sizeof header, std::as_bytes(marks));
  std::uint64_t offset = sizeof header + marks.size_bytes();
  for (const std::span<const std::byte> part : state.contents()) {
    saved.file().write_at(offset, part);
    offset += part.size();
  }
  header.state_checksum = checksum_of(state);
  header.checksum = header.own_checksum();
  saved.file().write_at(0, std::as_bytes(std::span(&header, 1)));
  saved.commit();
}

SavedSequence load_sequence(const Path& path, const Model& model) {
  const File file = File::open(path);
  const SessionHeader header = read_session_header(file, model);
  SavedSequence saved{std::vector<text::Token>(header.mark.position)};
  const std::span marks = std::as_writable_bytes(std::span(saved.marks));
  file.read_at(sizeof header, marks);
  if (checksum(marks) != header.marks_checksum) fail_damaged(path);
  if (header.layout != layout_of(model)) return saved;

  saved.state.emplace(model.graph(), model.program().limits(), &model.memory()).skip_to(header.mark);
  std::uint64_t offset = sizeof header + marks.size();
  for (const std::span<std::byte> part : saved.state->contents()) {
    file.read_at(offset, part);
    offset += part.size();
  }
  if (checksum_of(*saved.state) != header.state_checksum || offset != file.size()) fail_damaged(path);
  return saved;
}

}  // namespace nopal::language
