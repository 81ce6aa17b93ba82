#pragma once

#include "models/language/family.h"

namespace nopal {
class JsonFields;
}

namespace nopal::language {

std::unique_ptr<Family> read_llama(const JsonFields& config);

}  // namespace nopal::language
