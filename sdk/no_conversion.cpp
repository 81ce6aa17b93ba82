// Takes the place of conversion.cpp in a build without NOPAL_WITH_CONVERSION.
#include "sdk/boundary.h"
#include "sdk/store.h"

using namespace nopal;

hub::Importer sdk::make_importer(const Runtime& /*runtime*/, Reporter& /*reporter*/) { return {}; }

nopal_status nopal_convert(nopal_runtime* /*runtime*/, const char* /*request*/, nopal_result** result) {
  return sdk::respond(result, []() -> Json {
    fail(ErrorKind::kUnsupported, "conversion is not built in; convert the model with a full build of Nopal");
  });
}
