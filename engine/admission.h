// Admits a call to the memory budget: its model's file, and the memory that it works in.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "host/execution/memory.h"
#include "host/execution/program.h"
#include "models/cact/reader.h"

namespace nopal::engine {

// A mapped file counts from its first use until its pages are given back, which happens only while no call uses it.
// So an open model that is idle keeps no other from running.
class Residency {
 public:
  // Both must outlive it.
  Residency(host::Memory& memory, const cact::Reader& reader);

 private:
  friend class Admission;

  const cact::Reader& reader_;
  std::mutex mutex_;
  std::size_t users_ = 0;
  host::Memory::Charge charge_;
  host::Memory::Holder holder_;
};

class Model;

// From its first success until its end, the model's files stay counted.
class Admission {
 public:
  // The model must outlive it.
  explicit Admission(Model& model);
  // Waits for room, and keeps `working_bytes` too.
  Admission(Model& model, std::uint64_t working_bytes, Reporter& reporter);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { set_in_use(false); }

  // Waits for room for `bytes` more. `held` is what the call has already, apart from the files.
  [[nodiscard]] host::Memory::Charge admit(std::uint64_t bytes, std::uint64_t held, Reporter& reporter);

 private:
  // Returns the bytes of the files that are not counted yet.
  std::uint64_t set_in_use(bool is_in_use);

  host::Memory& memory_;
  std::vector<Residency*> files_;
  bool is_in_use_ = false;
  host::Memory::Charge working_;
};

// What one call of these programs needs, with that many sequences of each at their limits.
std::uint64_t working_bytes(std::span<const host::Program* const> programs, std::size_t sequences = 1);

}  // namespace nopal::engine
