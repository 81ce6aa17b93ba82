/* Nopal: models of your own, as graphs of the backends' ops. The rules of nopal.h hold here too, and docs/graph.md
 * lists the ops and their keys.
 *
 * Every tensor is a matrix, and has a name. A graph takes one call at a time, from any thread. */
#ifndef NOPAL_GRAPH_H
#define NOPAL_GRAPH_H

#include <nopal/nopal.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nopal_graph nopal_graph;

NOPAL_API nopal_status nopal_graph_create(nopal_runtime* runtime, const char* options, nopal_graph** graph);
NOPAL_API void nopal_graph_free(nopal_graph* graph);

/* Adds an input, a constant or the result of an op: {"name", "op", ...}. One that is refused changes nothing. */
NOPAL_API nopal_status nopal_graph_add(nopal_graph* graph, const char* tensor);

/* Lends `size` bytes of whole rows to an input or a constant. They must stay valid until the tensor is bound again, or
 * the graph is cleared or freed. An input's may change between executions; a constant's must not. */
NOPAL_API nopal_status nopal_graph_bind(nopal_graph* graph, const char* name, const void* data, size_t size);

/* Computes every op. After an add, or a bind of a constant, it first places the graph on the backends. */
NOPAL_API nopal_status nopal_graph_execute(nopal_graph* graph, const char* request, nopal_result** result);

/* An output of the last execution, row by row. It lasts until the next call on the graph, other than this one. `rows`
 * and `width` may be NULL. */
NOPAL_API nopal_status nopal_graph_output(nopal_graph* graph, const char* name, const float** values, size_t* rows,
                                          size_t* width);

/* Goes back to position 0. With {"clear": true} it also removes every tensor. */
NOPAL_API nopal_status nopal_graph_reset(nopal_graph* graph, const char* options);

#ifdef __cplusplus
}
#endif

#endif
