// Ctrl-C and SIGTERM cancel the work instead of killing the process, so that it can tidy up and say what happened.
#pragma once

#include <nopal/nopal.h>

namespace nopal::cli {

// Also turns a closed pipe and a file-size limit into errors of the write that met them.
void handle_signals();
// From now on SIGHUP does not end the process. The second function says whether one has come since its last call.
void catch_hangups();
bool take_hangup();

// The runtime that a signal cancels, or null.
void cancel_on_signal(nopal_runtime* runtime);
// For a call that began just after the signal came.
void cancel_if_interrupted();

// How many times Ctrl-C and SIGTERM have come.
int stop_signals();
bool interrupted();
// Throws a kCancelled error.
void stop_if_interrupted();
// For a chat, which goes on after Ctrl-C. SIGTERM is never cleared.
void clear_interruption();

}  // namespace nopal::cli
