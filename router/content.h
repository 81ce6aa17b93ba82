// What a request would give away.
#pragma once

#include <string>
#include <string_view>

#include "router/policy.h"
#include "support/json_fwd.h"

namespace nopal::router {

struct Content {
  Kinds kinds;
  Kinds unsearchable;      // the kinds of the parts whose text, if they have any, no pattern can see
  std::string text;        // every string and number but the bytes of media, a line each
  std::string other_text;  // also for keep_local: attached text files, and text parts joined in other ways
  std::string question;    // the user's last message
  bool has_media = false;  // parts that are neither text nor images, of which a local model reads at most recordings
};

// Of the body that the cloud would get, so that nothing is sent that has not been searched.
Content survey(const Json& body);

}  // namespace nopal::router
