// The images of a request: for a local model, and for the cloud.
#pragma once

#include "engine/chat/request.h"
#include "engine/model.h"
#include "models/vision/prompt_images.h"

namespace nopal::engine {

// Fails if a message has a part that this model cannot read.
void require_readable(const ChatRequest& request, const Model& model);

// From its pixels, its path or its data URL.
vision::ImageFile load_image(const ChatRequest& request, std::size_t index);

// Puts the request's images into the body that `cloud_request` made of it, each as a data URL without its path or its
// metadata. An image whose metadata cannot be removed is a kUnsupported error.
void attach_images(const ChatRequest& request, Json& body);

}  // namespace nopal::engine
