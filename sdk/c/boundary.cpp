#include "sdk/c/boundary.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "support/utf8.h"

namespace nopal::sdk {
namespace {

// Not a string, because reporting that memory ran out must not need any.
thread_local char last_error[2048];

// Messages quote files and requests, and must still be one line of UTF-8.
nopal_status report(nopal_status status, std::string_view message) {
  char* end = last_error;
  while (!message.empty()) {
    const text::Character character = text::first_character(message);
    const std::string_view shown = character.status != text::Character::kValid ? "?"
                                   : character.code < ' '                      ? " "
                                                                               : message.substr(0, character.size);
    if (std::cmp_greater_equal(shown.size(), std::end(last_error) - end)) break;
    end = std::ranges::copy(shown, end).out;
    message.remove_prefix(character.size);
  }
  *end = '\0';
  return status;
}

nopal_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidArgument: return NOPAL_INVALID_ARGUMENT;
    case ErrorKind::kNotFound: return NOPAL_NOT_FOUND;
    case ErrorKind::kBadFile: return NOPAL_BAD_FILE;
    case ErrorKind::kUnsupported: return NOPAL_UNSUPPORTED;
    case ErrorKind::kTooLong: return NOPAL_TOO_LONG;
    case ErrorKind::kIo: return NOPAL_IO_FAILED;
    case ErrorKind::kNetwork: return NOPAL_NETWORK_FAILED;
    case ErrorKind::kBackend: return NOPAL_BACKEND_FAILED;
    case ErrorKind::kOutOfMemory: return NOPAL_OUT_OF_MEMORY;
    case ErrorKind::kBusy: return NOPAL_BUSY;
    case ErrorKind::kCancelled: return NOPAL_CANCELLED;
  }
  return NOPAL_INTERNAL_ERROR;
}

}  // namespace

nopal_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return report(NOPAL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(NOPAL_IO_FAILED, error.what());
  } catch (const std::exception& error) {
    return report(NOPAL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(NOPAL_INTERNAL_ERROR, "a callback or a plugin threw an exception");
  }
}

Request::Request(const char* text, const char* what, std::initializer_list<std::string_view> keys)
    : json_(text == nullptr ? Json::object() : parse_json(text, what, ErrorKind::kInvalidArgument)),
      fields_(json_, what, ErrorKind::kInvalidArgument) {
  if (keys.size() == 0 && !json_.empty()) {
    fail(ErrorKind::kInvalidArgument, "{} has the unknown key \"{:.80}\"; it takes none", what, json_.begin().key());
  }
  fields_.reject_unknown(keys);
}

void require_empty(const char* text, const char* what) { const Request request(text, what, {}); }

}  // namespace nopal::sdk

const char* nopal_version() { return NOPAL_VERSION; }

const char* nopal_last_error() { return nopal::sdk::last_error; }

const char* nopal_result_json(const nopal_result* result) { return result == nullptr ? "" : result->json.c_str(); }

void nopal_result_free(nopal_result* result) { delete result; }
