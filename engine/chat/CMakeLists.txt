target_sources(nopal_engine PRIVATE
  cloud_request.cpp generator.cpp images.cpp logprobs.cpp output_stream.cpp prepared_prompt.cpp recordings.cpp
  reply_check.cpp route.cpp session.cpp)
