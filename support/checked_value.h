// The checks of type and range that JsonFields and Setting share. Each of them words its own errors.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/json_fwd.h"

namespace nopal {

class CheckedValue {
 public:
  explicit CheckedValue(const Json& value) : value_(&value) {}
  virtual ~CheckedValue() = default;

  bool is_list() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  double number(double min, double max) const;

 protected:
  // `expected` is a phrase such as "true or false".
  [[noreturn]] virtual void reject_type(std::string_view expected) const = 0;

  const Json* value_;
};

}  // namespace nopal
