/* Nopal's router: calibrating a model's confidence, and the way to the cloud. docs/router.md lists the keys, and the
 * rules at the top of nopal.h hold here too. */
#ifndef NOPAL_ROUTER_H
#define NOPAL_ROUTER_H

#include <nopal/nopal.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Refines the model's confidence with the owner's questions, reports on those that it held out, and picks a
 * threshold. The result is saved in the runtime's home, and used by the sessions that are created afterwards. */
NOPAL_API nopal_status nopal_calibrate(nopal_model* model, const char* request, nopal_result** result);

/* The key for later hand-offs to the first endpoint, in place of the environment's. NULL brings that one back. */
NOPAL_API nopal_status nopal_set_cloud_key(nopal_runtime* runtime, const char* key);

/* Takes the reply as it comes: its HTTP status, its "Name: value" lines (once is enough; or NULL), and more of its
 * body. A status of 0 brings nothing, and only asks whether to go on; ask several times a second while waiting.
 * Anything but 0 means stop: the reply is complete, too late or no longer wanted. */
typedef int (*nopal_cloud_receiver)(void* exchange, int status, const char* headers, const void* body, size_t size);

/* Sends one POST, passes the reply to `receive`, one call at a time, and returns after the last. `request` is
 * {"url", "headers": {name: value}, "timeout_ms"}. All that it is given lasts for the call. Anything but 0 means that
 * the connection failed. It may run on any thread, and on several at once, and must not follow redirects. */
typedef int (*nopal_cloud_transport)(void* user, const char* request, const void* body, size_t size,
                                     nopal_cloud_receiver receive, void* exchange);

/* Later hand-offs go through `transport`; the policy, retries and wire format stay the library's. NULL brings back the
 * built-in one. `user` must stay valid as long as a model or session of this runtime may hand off. */
NOPAL_API nopal_status nopal_set_cloud_transport(nopal_runtime* runtime, nopal_cloud_transport transport, void* user);

/* The same without a callback that waits. Each later request to the cloud is one of the runtime's events, of the type
 * "cloud_request", with the keys above, an "id", and its "body" in base64. Its headers hold the key, so do not log it.
 * "cloud_request_end", with that "id", says that no more of the reply is wanted. nopal_set_cloud_transport ends this.
 */
NOPAL_API nopal_status nopal_relay_cloud_requests(nopal_runtime* runtime);

/* Passes on more of a reply, without waiting. `piece` has the request's "id", and the reply's "status" and once its
 * "headers"; or at last "end": true, or the "error" that broke the connection. NOPAL_CANCELLED means that the request
 * is over. */
NOPAL_API nopal_status nopal_relay_cloud_reply(const char* piece, const void* body, size_t size);

#ifdef __cplusplus
}
#endif

#endif
