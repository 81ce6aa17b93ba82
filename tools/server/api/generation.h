// Runs one request of the library's, for any of the APIs. The library decodes the calls of all the threads in one
// batch.
#pragma once

#include <functional>

#include "tools/server/api/service.h"

namespace nopal::server {

// Gets the library's events of text, reasoning and pieces of calls. Each has under "logprobs" those of the tokens since
// the one before, or null. The first of an answer from documents has its "sources".
using OnEvent = std::function<void(const Json& event)>;

// Returns the library's result, with "answered_by" and "warnings". Its "logprobs" are those that no event has had.
// Without `on_event`, nothing is streamed.
Json generate(const RequestContext& context, LoadedModel& loaded, const Json& request, const OnEvent& on_event);

// Makes a library call with this request, and parses its result. An unreadable image gets status 400, not 500.
Json call_mapping_image_errors(const LoadedModel& loaded, const Json& request,
                               const std::function<std::string()>& call);

// What is left of a result without its answer. The APIs have no place for it, so it goes under the key "nopal".
Json metadata_of(Json result);
// Whether the token limit, the context or a repetition loop ended the answer.
bool is_cut(const Json& result);
// With those that were found in the KV cache.
std::size_t prompt_tokens_of(const Json& result);
// Of a call in a result or an event. A cloud model's own is kept.
std::string call_id_of(const Json& call);

}  // namespace nopal::server
