#include "retrieval/vector_table.h"

#include <cstring>

namespace nopal::retrieval {
namespace {

// At 384 dimensions they fill one page.
constexpr Id kIdsPerBlock = 40;

// An entry is a chunk's id, and then `size` bytes.
void append_entry(std::string& entries, Id chunk, std::string_view packed) {
  entries.append(reinterpret_cast<const char*>(&chunk), sizeof chunk).append(packed);
}

void visit_entries(Rows& blocks, const VectorTable::Visitor& visitor) {
  while (blocks.next()) {
    const std::size_t size = static_cast<std::uint16_t>(blocks.integer(0));
    std::string_view entries = blocks.bytes(1);
    for (Id chunk = 0; entries.size() >= sizeof chunk + size; entries.remove_prefix(sizeof chunk + size)) {
      std::memcpy(&chunk, entries.data(), sizeof chunk);
      visitor(chunk, entries.substr(sizeof chunk, size));
    }
  }
}

}  // namespace

void VectorTable::visit(const Visitor& visitor) {
  Rows blocks = database_.select("SELECT size, entries FROM vectors ORDER BY block");
  visit_entries(blocks, visitor);
}

std::string VectorTable::find(Id chunk) {
  std::string found;
  visit_block_of(chunk, [&](Id id, std::string_view packed) {
    if (id == chunk) found = packed;
  });
  return found;
}

void VectorTable::append(Id chunk, std::string_view packed) {
  std::string entries;
  visit_block_of(chunk, [&](Id id, std::string_view earlier) { append_entry(entries, id, earlier); });
  append_entry(entries, chunk, packed);
  write_block_of(chunk, packed.size(), entries);
}

void VectorTable::erase(Id chunk) {
  std::string entries;
  std::size_t size = 0;
  visit_block_of(chunk, [&](Id id, std::string_view packed) {
    if (id != chunk) append_entry(entries, id, packed);
    size = packed.size();
  });
  write_block_of(chunk, size, entries);
}

void VectorTable::visit_block_of(Id chunk, const Visitor& visitor) {
  Rows blocks = database_.select("SELECT size, entries FROM vectors WHERE block = ?", chunk / kIdsPerBlock);
  visit_entries(blocks, visitor);
}

void VectorTable::write_block_of(Id chunk, std::size_t size, std::string_view entries) {
  const Id block = chunk / kIdsPerBlock;
  if (entries.empty()) {
    database_.change("DELETE FROM vectors WHERE block = ?", block);
  } else {
    database_.change("REPLACE INTO vectors VALUES(?, ?, ?)", block, static_cast<std::int64_t>(size), Blob{entries});
  }
}

}  // namespace nopal::retrieval
