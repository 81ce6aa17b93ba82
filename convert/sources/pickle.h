// Reads a Python pickle as data. A call that it asks for is only recorded, so nothing that it names is ever run.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "convert/sources/input.h"

namespace nopal::source {

struct PickleValue {
  enum Kind {
    kOther,    // None, a float or a huge number
    kInteger,  // or a boolean
    kString,
    kSequence,  // a tuple or a list
    kDict,      // the items are keys and values in turn
    kGlobal,    // the items are the strings of its module and its name
    kCall,      // the items are a function and its arguments, and then any keys and values that were set on the result
    kPersistent,  // the one item is the id of something that is stored outside the pickle
  };

  Kind kind = kOther;
  std::int64_t number = 0;
  std::string_view text;
  std::vector<PickleValue*> items;  // which may form cycles
};

// Owns the values. Their texts point into the cursor's bytes.
class Pickle {
 public:
  // Leaves the cursor after the pickle.
  explicit Pickle(ByteCursor& cursor);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace nopal::source
