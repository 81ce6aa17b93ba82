/* The Nopal backend ABI: all that a plugin needs. There is nothing to link.
 *
 * The host negotiates per op (query), places per layer, and executes per span (compile, run).
 *
 * Versions. Any 1.x plugin loads in any 1.x host. Structs start with their size and only grow at the end, so arrays
 * hold pointers; test a field that is newer than 1.0 with NPL_HAS. A plugin declines every op, revision, type and kind
 * that it does not know. Structs that the plugin fills arrive zeroed, with their size set.
 *
 * Failure is a status and a message. No exception, abort or output may leave a plugin.
 *
 * Graphs are checked by the host: shapes agree as each op describes. Data is little-endian. */
#ifndef NOPAL_PLUGIN_H
#define NOPAL_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPL_ABI_MAJOR 1
#define NPL_ABI_MINOR 1

#define NPL_HAS(pointer, type, field) ((pointer)->struct_size >= offsetof(type, field) + sizeof((pointer)->field))

typedef int32_t npl_status;
enum {
  NPL_OK = 0,
  NPL_DECLINED = 1,    /* query: not this op */
  NPL_UNAVAILABLE = 2, /* open: no such hardware or driver here */
  NPL_FAILED = 3,
  NPL_OUT_OF_MEMORY = 4,
  NPL_DEVICE_LOST = 5, /* for good: the host runs nothing more on this backend */
  /* Since 1.1. An older host takes these for NPL_FAILED. */
  NPL_BUSY = 6,     /* compile, run: the device has other work now, so the host may repeat the call */
  NPL_CANCELLED = 7 /* compile: it stopped because NPL_EXT_PROGRESS said so */
};

/* Why a call did not return NPL_OK: one NUL-terminated line, with the remedy where there is one. */
typedef struct npl_message {
  char text[256];
} npl_message;

/* ---- Tensors and weights ---------------------------------------------------------------------------------------- */

enum { NPL_F32 = 1, NPL_I32 = 2, NPL_F16 = 3, NPL_I8 = 4, NPL_CODEBOOK = 5, NPL_GROUPED = 6 };

enum {
  NPL_ROWS_TOKENS = 1, /* a row for each token of the step */
  NPL_ROWS_WANTED = 2  /* a row for each of a sequence's last `wanted` tokens */
};

/* An activation: dense rows of `width` values, the rows of one sequence after those of the one before. */
typedef struct npl_tensor {
  size_t struct_size;
  const char* name;
  uint32_t id;   /* unique in its graph */
  uint32_t type; /* NPL_F32 or NPL_I32 */
  uint32_t rows; /* NPL_ROWS_* */
  uint32_t width;
  /* Since 1.1: the least and the greatest value that calibration saw, or both 0 if unknown. Other text may go further.
   */
  float low;
  float high;
  /* The root mean square of an ordinary row, or 0 if unknown. A range far beyond it is that of a few outliers, such as
   * a first token's values, and integers that span it would lose the other rows. */
  float typical;
} npl_tensor;

#define NPL_PANEL_ROWS 16
#define NPL_BLOCK_COLUMNS 32

/* A constant, read in place. docs/format.md gives the layouts; NPL_EXT_WEIGHTS spares a plugin from knowing them.
 *   NPL_F32       row-major
 *   NPL_F16       panels of 16 rows, each [column][row]
 *   NPL_CODEBOOK  panels of 16 rows of packed codes; a weight is row_scales[row] * levels[code]
 *   NPL_GROUPED   the same panels, of integers of 2, 4 or 8 bits, with a scale for each 32 columns of a row */
typedef struct npl_weight {
  size_t struct_size;
  const char* name;
  uint32_t type;
  uint32_t rows;
  uint32_t columns;
  uint32_t bits;    /* of a code: 1 to 6, or 8 */
  const void* data; /* aligned to 4 bytes at least; to 64 in a mapped file */
  uint64_t bytes;
  uint64_t file_offset;    /* of `data` in the model file, or 0 */
  uint64_t checksum;       /* changes when the values do, or 0 if unknown */
  const int8_t* levels;    /* 2^bits of them; at 8 bits, a code read as int8 is its own level */
  const float* row_scales; /* one a row, padded to whole panels */
  float input_max;         /* the largest magnitude that calibration fed this matrix, or 0 if unknown */
} npl_weight;

/* ---- State ------------------------------------------------------------------------------------------------------ */

/* The host owns all state, and counts a step only if every span of it succeeded. So a step must not change what an
 * earlier one left: it may be run again, on another backend. */
enum {
  NPL_STATE_APPENDED = 1,  /* keys and values of every position so far */
  NPL_STATE_RING = 2,      /* those of the last `window` positions, with room for the largest step */
  NPL_STATE_READ_ONLY = 3, /* keys and values that another graph appended; any layer may read them */
  NPL_STATE_FIXED = 4      /* heads * width floats, zero at position 0: read `previous`, write `next` */
};

#define NPL_PAGE_POSITIONS 64

/* Since 1.1, a fixed state may begin with a history: `window` of its `heads` rows, one for each token, newest last.
 * The host can then undo up to this many tokens of the last step. To undo n, it moves the history n rows towards its
 * end, and zeroes its first n rows. */
#define NPL_MAX_UNDO 8

/* A page of keys and values holds one block a head, for 64 positions p and `width` dimensions d:
 *   NPL_F16  half keys[p][d], half values[p][d]
 *   NPL_I8   int8 keys[d / 4][p][d % 4], int8 values[p / 4][d][p % 4], float key_scales[p], float value_scales[p];
 *            a scale is its row's largest magnitude / 127, and `width` is a multiple of 4
 * Positions that are not yet written hold arbitrary bytes. */
typedef struct npl_state {
  size_t struct_size;
  uint32_t id; /* the index in npl_sequence.states */
  uint32_t kind;
  uint32_t type; /* NPL_F16 or NPL_I8; NPL_F32 when fixed */
  uint32_t heads;
  uint32_t width;
  uint32_t window; /* of a ring, or the rows of a fixed state's history; otherwise 0 */
} npl_state;

/* Where one sequence's state lies during one run. */
typedef struct npl_state_memory {
  size_t struct_size;
  void* const* pages; /* position p is in pages[p / 64 % page_count]; each is aligned to 64 bytes */
  uint32_t page_count;
  uint32_t length; /* positions in a read-only state */
  const float* previous;
  float* next;
} npl_state_memory;

/* ---- Ops -------------------------------------------------------------------------------------------------------- */

/* Unless it says otherwise, each op is at revision 1, works on every row alike, and has one output y. [Brackets] mark
 * what may be left out. The tolerance bounds |y - exact| / |exact| over a whole output. It is 0.005, which half
 * precision meets; where an op has a codebook or grouped weight, or an int8 state, it is 0.03, so activations may be
 * rounded to int8. */
enum {
  /* Input: an I32 id in range. Weight: a matrix. y = that row of the matrix. */
  NPL_OP_EMBED = 1,
  /* Input: x. Weights: a matrix W, [a bias]. y = W x + bias. */
  NPL_OP_MATMUL = 2,
  /* Input: x. Weight: a gain g, whose length divides the width. Parameters: npl_norm.
   * For each run v of that length, y = g * v / sqrt(mean(v * v) + epsilon). */
  NPL_OP_RMS_NORM = 3,
  /* Input: x. Weights: a vector d, and an m by m matrix M. Parameters: npl_rotate. With H the orthonormal Sylvester
   * Hadamard matrix of order width / m, a power of two, and R = M (Kronecker) H:
   * y = R (d * x), or, transposed, y = d * (R' x).
   * Revision 2 (1.1): x holds several runs as long as d, and each is rotated by itself. */
  NPL_OP_ROTATE = 4,
  /* Input: x, in heads of 2n values. Weight: n frequencies f. In each head the pair (x[i], x[i + n]) turns by the angle
   * position * f[i]. */
  NPL_OP_ROPE = 5,
  /* Inputs: keys, values. State: appended or ring. Writes each row at its position. No output. */
  NPL_OP_STORE_KV = 6,
  /* Input: queries, in heads of the state's width; consecutive heads share a head of the state. Parameters:
   * npl_attention. y = softmax(scale * q K') V, over the positions that the row sees: in a ring, the last `window`
   * up to its own; if causal, all up to its own; otherwise all that are there, this step's included.
   * [Second output: for each listed head, the probabilities of the first width / count positions, 0 where unseen.] */
  NPL_OP_ATTENTION = 7,
  /* Inputs: a, b. y = a + b. */
  NPL_OP_ADD = 8,
  /* Inputs: a, [b]. Parameters: npl_activation. y = function(a) * b. */
  NPL_OP_ACTIVATION = 9,
  /* Input: x, a row a token. y = its wanted rows. */
  NPL_OP_PICK = 10,
  /* Input: x. Weight: n taps by width, oldest first. State: fixed, the last n - 1 rows of x, oldest first.
   * y[t] = the sum over i of taps[i] * x[t - (n - 1) + i].
   * Revision 2 (1.1): the state is a history of n - 1 + NPL_MAX_UNDO rows of x. A step leaves zeros in all but the
   * last n - 1 + tokens. */
  NPL_OP_CAUSAL_CONV = 11,
  /* Input: x. Weights: a gain g, a bias b. Parameters: npl_norm.
   * With v = x - mean(x), y = g * v / sqrt(mean(v * v) + epsilon) + b. */
  NPL_OP_LAYER_NORM = 12,
  /* Input: x. Weights: a vector g, [a vector b]. y = g * x + b. */
  NPL_OP_AFFINE = 13,
  /* Input: x. Parameters: npl_slice. y = as many values of x as y is wide, from `first` on. */
  NPL_OP_SLICE = 14,
  /* Inputs: a, b. y = a, then b. */
  NPL_OP_CONCAT = 15,
  /* For encoders, which bring a sequence whole, in one step. Input: x, a row a token. Weight: n taps by width, n odd.
   * y[t] = the sum over i of taps[i] * x[t - (n - 1) / 2 + i], where x is 0 outside the sequence's step. */
  NPL_OP_CENTERED_CONV = 16,
  /* As NPL_OP_ATTENTION, with one output, and a second input: 2n + 1 biases b for each head of the queries. After
   * scaling, the score of position p gains b[n + d], where d is p minus the row's position, limited to -n..n.
   * Revision 2 (1.1) has a weight of one value c, after which each score s becomes c * tanh(s / c). */
  NPL_OP_RELATIVE_ATTENTION = 17,

  /* Since 1.1: */

  /* The gated delta rule. Inputs: queries, keys and values side by side; b for each head, then a for each. Weights: r
   * and c, a value for each head. Parameters: npl_delta_rule. Consecutive heads share a query and a key. Each head has
   * a matrix S, and for each token in turn, with unit(x) = x / sqrt(sum(x * x) + 1e-6):
   *   k = unit(key), f = max(1 - exp(-exp(r) * log(1 + exp(a + c))), 1e-30), u = sigmoid(b) * (value - (1 - f) S' k)
   *   S = (1 - f) S + k u', y = S' unit(query) / sqrt(key_width)
   * State: fixed. A row of its history of NPL_MAX_UNDO has k, u and f for each head. A step leaves there its own last
   * tokens, after rows of zeros. Then comes each head's S as it was before those tokens, as S[value_width / 16]
   * [key_width][16], and then zeros to the end of the row. */
  NPL_OP_DELTA_RULE = 18,
  /* Input: x. y = each value of x, as many times over as fill y. */
  NPL_OP_REPEAT = 19,
  /* Input: x. Weight: n factors f. Parameters: npl_position_scale. y = x * f[min(position / period, n - 1)]. */
  NPL_OP_POSITION_SCALE = 20,
  /* Input: a logit for each expert. [Weight: a bias.] Parameters: npl_route. The scores are the logits' softmax, or
   * their sigmoids. y = the scores of the `count` experts with the largest score + bias, the first of equals, and 0 for
   * the others. If `normalized`, y is divided by its sum + epsilon. */
  NPL_OP_ROUTE = 21,
  /* Inputs: x, and routes: a value for each expert. Weight: the experts' matrices, one below the other, each of whole
   * panels. y has slots as long as one matrix has rows. Slot i = W x for the i-th expert whose route is not 0, or zeros
   * if there are too few. x is as wide as W, or has such a run for each slot. */
  NPL_OP_EXPERT_MATMUL = 22,
  /* Inputs: x, in slots as wide as y, and routes. y = the sum of each slot times its expert's route. */
  NPL_OP_EXPERT_SUM = 23,
  /* Input: x. Weight: two values. y = x, limited to the range from the first to the second. */
  NPL_OP_CLAMP = 24,
  /* As NPL_OP_ROPE, without its weight. A second input has the n cosines of the row's angles, and then their sines. */
  NPL_OP_ROPE_TABLE = 25
};

typedef struct npl_norm {
  size_t struct_size;
  float epsilon;
} npl_norm;

typedef struct npl_rotate {
  size_t struct_size;
  uint32_t transposed;
} npl_rotate;

typedef struct npl_slice {
  size_t struct_size;
  uint32_t first;
} npl_slice;

typedef struct npl_delta_rule {
  size_t struct_size;
  uint32_t heads;
  uint32_t key_heads;
  uint32_t key_width;
  uint32_t value_width; /* a multiple of 16 */
} npl_delta_rule;

typedef struct npl_position_scale {
  size_t struct_size;
  uint32_t period;
} npl_position_scale;

typedef struct npl_route {
  size_t struct_size;
  uint32_t count;
  uint32_t sigmoid;
  uint32_t normalized;
  float epsilon;
} npl_route;

typedef struct npl_attention {
  size_t struct_size;
  float scale;
  uint32_t causal;
  const uint32_t* listed_heads;
  uint32_t listed_head_count;
} npl_attention;

enum {
  NPL_IDENTITY = 0,
  NPL_SILU = 1,      /* a * sigmoid(a) */
  NPL_GELU_TANH = 2, /* a * sigmoid(2 * sqrt(2 / pi) * (a + 0.044715 * a^3)) */
  NPL_GELU = 3,      /* a * (1 + erf(a / sqrt(2))) / 2 */
  NPL_RELU = 4,
  NPL_SIGMOID = 5,
  NPL_TANH = 6
};

typedef struct npl_activation {
  size_t struct_size;
  uint32_t function;
} npl_activation;

typedef struct npl_op {
  size_t struct_size;
  uint32_t kind; /* NPL_OP_* */
  uint32_t revision;
  const char* layer; /* such as "embedding", "7" or "head" */
  const npl_tensor* const* inputs;
  const npl_tensor* const* outputs;
  const npl_weight* const* weights;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t weight_count;
  const npl_state* state; /* or NULL */
  const void* parameters; /* or NULL */
} npl_op;

/* ---- Spans and runs --------------------------------------------------------------------------------------------- */

/* The most that one run will bring. */
typedef struct npl_limits {
  size_t struct_size;
  uint32_t tokens; /* over all its sequences */
  uint32_t wanted; /* likewise */
  uint32_t sequences;
  uint32_t context; /* positions in any one state */
} npl_limits;

enum {
  NPL_PHASE_PREFILL = 1, /* steps that read a prompt, and an encoder's */
  NPL_PHASE_DECODE = 2   /* steps of one token a sequence, or of a few */
};

/* Consecutive ops that the plugin accepted. The span and all that it points to outlive the program made from it. */
typedef struct npl_span {
  size_t struct_size;
  const npl_op* const* ops;
  const npl_tensor* const* inputs;
  const npl_tensor* const* outputs; /* any tensor that the ops make, also a tap on one that they go on to use */
  uint32_t op_count;
  uint32_t input_count;
  uint32_t output_count;
  const npl_limits* limits;
  /* Since 1.1: */
  uint32_t phases;    /* the NPL_PHASE_* that it is for. Any run within the limits must work, but only these be fast */
  uint32_t edge_type; /* what a run's buffers hold for an NPL_F32 tensor: NPL_F32, or the device's `edge_type` */
} npl_span;

typedef struct npl_sequence {
  size_t struct_size;
  uint32_t position;                     /* of its first token */
  uint32_t tokens;                       /* at least 1 */
  uint32_t wanted;                       /* 0 to `tokens` */
  const npl_state_memory* const* states; /* by the state's id; only those of the span's ops are valid */
  uint64_t id;                           /* since 1.1: for NPL_EXT_SEQUENCES. Never 0, and never given to another */
} npl_sequence;

/* Nothing here may be kept after the call. Buffers do not overlap, and are aligned to their element only. */
typedef struct npl_run {
  size_t struct_size;
  const npl_sequence* const* sequences;
  uint32_t sequence_count;
  const void* const* inputs; /* in the span's order */
  void* const* outputs;
  void* scratch;      /* as much as compile asked for, aligned to 64 bytes, with arbitrary contents */
  double* op_seconds; /* NULL, or a total for each op of the span, which the plugin may add its time to */
} npl_run;

/* ---- The host --------------------------------------------------------------------------------------------------- */

typedef void (*npl_task)(void* argument, uint32_t index, uint32_t thread);

enum { NPL_GOAL_LATENCY = 1, NPL_GOAL_ENERGY = 2 };

/* Valid from open until close. Its functions may be called from any thread. */
typedef struct npl_host {
  size_t struct_size;
  uint32_t abi_minor;
  uint32_t thread_count;
  void* context;
  const char* plugin_path;        /* empty for a plugin that is linked in */
  const char* const* option_keys; /* this plugin's section of the configuration; open fails on an unknown key */
  const char* const* option_values;
  uint32_t option_count;
  /* Calls task once for each index below count, and returns when all are done. Tasks of one call that overlap get
   * different `thread` numbers, below thread_count; other calls may be using the same numbers. Calls do not nest. */
  void (*parallel_for)(const struct npl_host* host, uint32_t count, npl_task task, void* argument);
  void (*warn)(const struct npl_host* host, const char* text);
  const void* (*extension)(const struct npl_host* host, const char* name); /* NULL if unknown */
  uint32_t goal; /* since 1.1: NPL_GOAL_*, a hint for the device's clocks */
} npl_host;

/* A host extension: any weight as plain row-major rows. */
#define NPL_EXT_WEIGHTS "nopal.weights/1"
typedef struct npl_ext_weights {
  size_t struct_size;
  /* A weight is scales[row] * values[row][column]: exactly so for a codebook, to the nearest for the rest. */
  npl_status (*to_int8)(const npl_weight* weight, uint32_t first_row, uint32_t rows, int8_t* values, float* scales);
  npl_status (*to_half)(const npl_weight* weight, uint32_t first_row, uint32_t rows, uint16_t* values);
} npl_ext_weights;

/* A host extension: keeps what compile made, for later starts. An entry is found again only for the same span (ops,
 * weights and limits), options, plugin file and device description, so put the chip and the SDK's version in that
 * description. `variant` tells several entries of one span apart, such as its buckets. Call these from compile, or
 * from a run of the span's program that rebuilds it after the device has restarted. */
#define NPL_EXT_CACHE "nopal.cache/1"
typedef npl_status (*npl_cache_reader)(void* argument, const void* data, uint64_t bytes);
typedef struct npl_ext_cache {
  size_t struct_size;
  /* Shows an intact entry to `reader`, aligned to 64 bytes and valid during that call, and returns its status. Any
   * status but NPL_OK drops the entry. Returns NPL_UNAVAILABLE if there is none. */
  npl_status (*load)(const npl_host* host, const npl_span* span, const char* variant, npl_cache_reader reader,
                     void* argument);
  /* The host may keep nothing, and may drop an entry at any time. */
  void (*store)(const npl_host* host, const npl_span* span, const char* variant, const void* data, uint64_t bytes);
} npl_ext_cache;

/* A host extension, since 1.1. Call it from compile, as often as you can: the host abandons a compile that is silent
 * for too long. */
#define NPL_EXT_PROGRESS "nopal.progress/1"
typedef struct npl_ext_progress {
  size_t struct_size;
  /* `done` is from 0 to 1. If this returns NPL_CANCELLED, free what you made and return that. */
  npl_status (*report)(const npl_host* host, float done);
} npl_ext_progress;

/* ---- The plugin ------------------------------------------------------------------------------------------------- */

enum {
  NPL_DEVICE_CPU = 1,
  NPL_DEVICE_ACCELERATOR = 2,
  NPL_DEVICE_LAST_RESORT = 3, /* gets what nothing else takes */
  NPL_DEVICE_EMULATOR = 4     /* gets only what is pinned to it */
};

/* Filled by open. Its pointers stay valid until close. */
typedef struct npl_device {
  size_t struct_size;
  uint32_t kind;
  uint32_t max_sequences;        /* in one run; 0 for any number */
  const char* description;       /* what will do the work: the kernels, or the chip and its driver's version */
  uint64_t memory_bytes;         /* 0 for no limit */
  const uint32_t* token_buckets; /* ascending sizes that the plugin pads a run to; none if it takes any length */
  const uint32_t* context_buckets;
  uint32_t token_bucket_count;
  uint32_t context_bucket_count;
  /* Since 1.1, and not for a CPU. An older host's struct ends here, so test with NPL_HAS before you write these. */
  uint64_t
      max_span_bytes; /* the host ends a span before the layer that takes its `memory_bytes` past this; 0 for none */
  /* All that an entry of NPL_EXT_CACHE depends on besides the span, the variant and the plugin's name and version, such
   * as the chip and the SDK's version. Entries that were compiled ahead, on any machine, load where it is the same.
   * If NULL, the description and the options stand for it. */
  const char* target;
  uint32_t edge_type; /* NPL_F16 asks for half precision in the inputs and outputs of spans whose ranges allow it */
} npl_device;

typedef struct npl_question {
  size_t struct_size;
  const npl_op* op;
  const npl_limits* typical; /* the run that the costs are for */
  uint32_t tapped;           /* its output must be a span's output; a plugin that cannot do so declines */
} npl_question;

/* Optional estimates; 0 means unknown. */
typedef struct npl_cost {
  size_t struct_size;
  double seconds;
  double launch_seconds; /* once for each span */
  uint64_t memory_bytes; /* what the plugin will keep, such as its copy of the weights */
} npl_cost;

typedef struct npl_backend npl_backend; /* the plugin's own */
typedef struct npl_program npl_program; /* likewise */

/* A plugin extension, since 1.1: memory that the CPU and the device both address, such as rpcmem, an IOSurface or an
 * AHardwareBuffer. The host takes the inputs, outputs and scratch of runs from it, and new pages of state where it can.
 * Any buffer may still be in ordinary memory, so go by its address. These two may overlap with any other call. */
#define NPL_EXT_MEMORY "nopal.memory/1"
typedef struct npl_ext_memory {
  size_t struct_size;
  /* Aligned to 64 bytes, with arbitrary contents. After NULL, the host uses ordinary memory. */
  void* (*allocate)(npl_backend* backend, uint64_t bytes);
  /* Called for every allocation before close. */
  void (*free)(npl_backend* backend, void* data);
  uint32_t holds_state; /* 0 if pages of state should stay in ordinary memory */
} npl_ext_memory;

/* A plugin extension, since 1.1, for a device that keeps its own copy of each sequence's keys and values.
 * A run must still write its positions to the host's pages, so that any backend can take the next step. It must also
 * read from those pages the earlier positions that the copy lacks, as others may have run them. */
#define NPL_EXT_SEQUENCES "nopal.sequences/1"
typedef struct npl_ext_sequences {
  size_t struct_size;
  /* The copy is stale from `position` on: the sequence was rewound or restored, or a step did not count. At 0 that
   * includes read-only states, and the sequence may never come again, so free the copy. A host that knows this
   * extension asks for it before the first compile. If the host has not asked, no copy is valid in a later run. */
  void (*truncate)(npl_backend* backend, uint64_t sequence, uint32_t position);
} npl_ext_sequences;

/* Calls on one backend are made one at a time, from any thread, except that on a CPU or last-resort device any number
 * of runs, of the same program too, may overlap with each other and with query, compile and the release of other
 * programs. On other devices, the host stops waiting for a call that takes too long. What that call was given stays
 * valid until it returns, and its results are not used. */
typedef struct npl_plugin {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name; /* lower case, as the configuration names it */
  const char* version;

  npl_status (*open)(const npl_host* host, npl_backend** backend, npl_device* device, npl_message* message);
  /* After its programs are released. */
  void (*close)(npl_backend* backend);
  /* NPL_OK accepts the op; NPL_DECLINED gives the reason. Called for every op at every start, so keep it quick. */
  npl_status (*query)(npl_backend* backend, const npl_question* question, npl_cost* cost, npl_message* message);
  npl_status (*compile)(npl_backend* backend, const npl_span* span, npl_program** program, uint64_t* scratch_bytes,
                        npl_message* message);
  /* Allocates nothing. On a CPU, a sequence's result depends neither on the other sequences, nor on the number of
   * threads, nor, where every op is causal, on how its tokens are divided into steps. */
  npl_status (*run)(npl_program* program, const npl_run* run, npl_message* message);
  void (*release)(npl_program* program);

  const void* (*extension)(npl_backend* backend, const char* name); /* may be NULL */
} npl_plugin;

#if defined(_WIN32)
#define NPL_EXPORT __declspec(dllexport)
#else
#define NPL_EXPORT __attribute__((visibility("default")))
#endif

/* The one exported symbol. It returns a constant, and touches no hardware. */
NPL_EXPORT const npl_plugin* nopal_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
