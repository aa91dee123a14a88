// The C ABI of outfold. Generated from capi/src by `just generate`.
//
// These rules hold wherever a declaration states no other.
//
// Errors    A function that can fail returns an OutfoldStatus and ends with `char **error`. That receives NULL on
//           success, and otherwise a JSON descriptor (category, code, severity, message, remediation_hint, context).
//           Pass NULL to do without it. On failure no other output is written.
// Inputs    A const pointer is borrowed for the call only, and must not change during it. Text is NUL-terminated
//           UTF-8; on Unix a path may be any bytes. An array of length 0 may be NULL.
// Outputs   The caller provides the place and owns what is written there. Free text with outfold_string_free, bytes
//           with outfold_bytes_free, tensors with outfold_tensor_free, and handles with outfold_release. No output
//           borrows from an input or a handle.
// Arrow     An input stream is moved: the call releases it, on failure too. So are the arrays that it yields.
//           Release each output stream, array and schema once, by its own callback.
// Handles   Ids are never reused, and 0 is never an id. An unknown, released or wrong-kind handle is an error.
// Threads   Any function may be called from any thread, and a handle may be shared between threads. Releasing a handle
//           while another call uses it is safe: that call finishes first, or reports the handle as released.
// Hosts     A function table starts with its `version`, its `size` in bytes, `user_data`, `destroy` and `release_text`,
//           and grows only at its end. It is copied by the call that takes it. If `destroy` is set, that call takes
//           ownership, even when it fails, and `destroy` is called once, after every release. Otherwise `user_data` is
//           borrowed until the last handle that uses it is released. A callback runs only inside a call of yours, on
//           that call's thread. It may write a message or a JSON descriptor to `error`, which goes back to
//           `release_text` unless that is NULL. It must not unwind, and any status but those below is an error.

#ifndef OUTFOLD_H
#define OUTFOLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The Arrow C Data and C Stream interfaces, under their own guards so that any other copy may come first. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format;
  const char *name;
  const char *metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema **children;
  struct ArrowSchema *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void **buffers;
  struct ArrowArray **children;
  struct ArrowArray *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

#endif /* ARROW_C_DATA_INTERFACE */

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
  int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
  const char *(*get_last_error)(struct ArrowArrayStream *);
  void (*release)(struct ArrowArrayStream *);
  void *private_data;
};

#endif /* ARROW_C_STREAM_INTERFACE */

#define OUTFOLD_TENSOR_VERSION 1

#define OUTFOLD_MATRIX_VIEW_VERSION 1

// Changes when a program built against an older header could stop working.
#define OUTFOLD_ABI_VERSION 1

#define OUTFOLD_DATA_PROVIDER_VERSION 1

#define OUTFOLD_CONTROLLER_VERSION 1

#define OUTFOLD_ARTIFACT_STORE_VERSION 1

#define OUTFOLD_PREDICTION_CACHE_VERSION 1

// How a call ended.
typedef uint32_t OutfoldStatus;

// Bytes that outfold allocated.
typedef struct OutfoldBytes {
  uint8_t *data;
  size_t len;
} OutfoldBytes;

// The type of a tensor's values.
typedef uint32_t OutfoldElement;

// An owned row-major matrix. Every pointer in it lives until outfold_tensor_free, and the struct may be moved.
typedef struct OutfoldTensor {
  // OUTFOLD_TENSOR_VERSION.
  uint32_t version;
  OutfoldElement element;
  size_t rows;
  size_t columns;
  // `rows * columns` doubles or floats, which the owner may change.
  void *values;
  // NULL, or a byte per cell that is 0 on padding.
  const uint8_t *presence_mask;
  // NULL if every cell is a value, or a byte per cell that is 0 on padding and on gaps.
  const uint8_t *validity_mask;
  // NULL, or a JSON object that names the rows and columns.
  const char *labels;
  // Private.
  void *owner;
} OutfoldTensor;

// An immutable table whose columns have no roles yet.
typedef struct OutfoldTable {
  uint64_t id;
} OutfoldTable;

// What the `values` of an OutfoldMatrixView point to.
typedef uint32_t OutfoldLayout;

// A borrowed matrix. It is copied during the call, so the caller may free it afterwards.
//
// NaN is a gap, except in a provider's buffer, where only `validity` marks gaps and other cells must be finite.
typedef struct OutfoldMatrixView {
  // OUTFOLD_MATRIX_VIEW_VERSION.
  uint32_t version;
  OutfoldLayout layout;
  size_t rows;
  size_t columns;
  const void *values;
  // In elements of the layout.
  size_t values_len;
  // NULL, or for the two row layouts a byte per cell: 1 for a value and 0 for a gap.
  const uint8_t *validity;
  size_t validity_len;
} OutfoldMatrixView;

// What a table is for.
typedef uint32_t OutfoldRole;

// One table of a job. The job shares the table, so its handle may be released after the call.
typedef struct OutfoldInput {
  OutfoldRole role;
  // The name of the source, or NULL for the default.
  const char *name;
  struct OutfoldTable table;
} OutfoldInput;

// The operators that runs and models may use. Wherever one is asked for, the id 0 stands for the built-in ones alone.
typedef struct OutfoldRuntime {
  uint64_t id;
} OutfoldRuntime;

// A search, a replay or an explanation, going on or ended.
typedef struct OutfoldRun {
  uint64_t id;
} OutfoldRun;

// What outfold_run_next saw. Later versions add kinds only for runs that ask for them.
typedef uint32_t OutfoldEventKind;

// One call into a host. Serving, completing or failing it releases the handle. Releasing it unanswered fails the run.
typedef struct OutfoldRequest {
  uint64_t id;
} OutfoldRequest;

// What a task asks for.
typedef uint32_t OutfoldAction;

// Which task this is. Copy it into the result.
typedef struct OutfoldLineage {
  uint64_t task_id;
  // Stands for the operator and everything upstream of it.
  uint64_t node_id;
  // Stands for the training set.
  uint64_t fold_id;
  // For whatever is random in this task.
  uint32_t seed;
} OutfoldLineage;

// One parameter of an operator. Lists and maps are only in outfold_task_json.
typedef struct OutfoldParameter {
  const char *name;
  // NaN unless the value is a number, or true (1) or false (0).
  double number;
  // NULL unless the value is text.
  const char *text;
} OutfoldParameter;

// Some rows of features that the host holds.
typedef struct OutfoldPiece {
  // Pieces of one part have the same columns. Parts go side by side, in ascending order.
  size_t part;
  uint64_t handle;
  // The id of the controller that answered with the handle, or NULL if it is a view of the data provider.
  const char *producer;
  size_t count;
  // Row `rows[i]` of the handle is row `positions[i]` of the task's rows.
  const uint32_t *rows;
  const uint32_t *positions;
} OutfoldPiece;

// The rows that a task fits on or applies to. Its matrices are OUTFOLD_ROWS_F64, and have no columns when absent.
typedef struct OutfoldRows {
  // "fold_train", "fold_validation", "full_train", "predict" or "all". NULL if the task has no such rows.
  const char *partition;
  size_t count;
  // The number of the first row, for a result that lists its `rows`.
  uint64_t first_row;
  // Their columns come before those of `features`.
  const struct OutfoldPiece *pieces;
  size_t pieces_len;
  struct OutfoldMatrixView features;
  // Only with training rows, units to split and predictions to score.
  struct OutfoldMatrixView targets;
  // NULL, or one for each row.
  const double *weights;
} OutfoldRows;

// What a controller is asked. It and all that it points to are read-only, and live until it is answered.
typedef struct OutfoldTask {
  OutfoldAction action;
  struct OutfoldLineage lineage;
  // "FIT_CV", "REFIT", "PREDICT" and so on.
  const char *phase;
  const char *controller_id;
  const char *operator_name;
  const struct OutfoldParameter *parameters;
  size_t parameters_len;
  // 0, or the number of classes: targets hold indices below it, and predictions have a column for each.
  size_t classes;
  // 0, or the number of columns that the answer must have.
  size_t columns;
  // 0, or the handle that OUTFOLD_FIT or OUTFOLD_LOAD was answered with.
  uint64_t state;
  // NULL, or the format of the payload, which is the state as bytes.
  const char *backend;
  const uint8_t *payload;
  size_t payload_len;
  struct OutfoldRows train;
  struct OutfoldRows input;
  // For OUTFOLD_AGGREGATE: the unit of each row of `input`, numbered from 0 in ascending order.
  const uint32_t *units;
  // Private.
  const void *header;
} OutfoldTask;

typedef struct OutfoldEvent {
  OutfoldEventKind kind;
  // For progress: "COMPILE", "PLAN", "FIT_CV", "SELECT", "REFIT", "PREDICT" or "EXPLAIN", and otherwise "".
  // The text is static.
  const char *phase;
  // For progress: the work `done` of the `total`. Both are 0 before the fits begin.
  uint64_t done;
  uint64_t total;
  // For progress: the time left at the pace so far, or -1 while that is unknown.
  int64_t seconds_left;
  // For a request: the caller owns it, and must serve, complete, fail or release it.
  struct OutfoldRequest request;
  // For a request to a controller: its tasks, which live as long as it does. Any other request can only be served.
  const struct OutfoldTask *tasks;
  size_t tasks_len;
} OutfoldEvent;

// An immutable fitted pipeline.
typedef struct OutfoldModel {
  uint64_t id;
} OutfoldModel;

// One feature set for a provider, from a view or else from a table.
typedef struct OutfoldBuffer {
  // A `buffer_header` document for a view, or a `table_buffer` for a table.
  const char *header;
  // NULL for a table.
  const struct OutfoldMatrixView *view;
  // Has id 0 for a view.
  struct OutfoldTable table;
} OutfoldBuffer;

// Features and targets in outfold's memory. Its data and views are made through outfold_provider_vtable.
typedef struct OutfoldProvider {
  uint64_t id;
} OutfoldProvider;

// Hands out identity, targets and features by view. The struct grows only at its end.
//
// Each callback takes `user_data` first. Text that it writes to `error` goes back to `release_text`. The ids of data
// and views are never 0, mean nothing to another provider, and go back to `release`. Tables leave as one struct array
// and its schema, which the caller releases.
typedef struct OutfoldDataProvider {
  // OUTFOLD_DATA_PROVIDER_VERSION.
  uint32_t version;
  // The size of this struct, in bytes, as its maker knew it.
  size_t size;
  void *user_data;
  // If it is set, the holder owns the provider and calls it once, last. If it is NULL, the provider is borrowed.
  void (*destroy)(void *user_data);
  void (*release_text)(void *user_data, char *text);
  // Checks a `materialization_request`, and gives the id of the data in its scope.
  OutfoldStatus (*materialize)(void *user_data, const char *request, uint64_t *out, char **error);
  // Applies a `data_view` document, and gives the id of the view. No features are copied.
  OutfoldStatus (*make_view)(void *user_data, uint64_t data, const char *selector, uint64_t *out, char **error);
  // A row for each observation, with its ids and flags.
  OutfoldStatus (*view_identity)(void *user_data,
                                 uint64_t view,
                                 struct ArrowArray *array,
                                 struct ArrowSchema *schema,
                                 char **error);
  // A row for each sample. `targets` is a JSON string, which every sample must have, or an array, with nulls for gaps.
  OutfoldStatus (*target_arrow)(void *user_data,
                                uint64_t view,
                                const char *targets,
                                struct ArrowArray *array,
                                struct ArrowSchema *schema,
                                char **error);
  // A row for each observation, of the feature set or the fusion that a `feature_selector` names.
  OutfoldStatus (*feature_arrow)(void *user_data,
                                 uint64_t view,
                                 const char *selector,
                                 struct ArrowArray *array,
                                 struct ArrowSchema *schema,
                                 char **error);
  // Releases a view, or data with all its views.
  OutfoldStatus (*release)(void *user_data, uint64_t id, char **error);
} OutfoldDataProvider;

// One source's rows, with categories as numeric codes and series padded with NaN.
typedef struct OutfoldSourceView {
  const char *source_id;
  const struct OutfoldMatrixView *view;
} OutfoldSourceView;

// Imputation, one-hot encoding and series collation, as learned from some training rows.
typedef struct OutfoldAdapters {
  uint64_t id;
} OutfoldAdapters;

// References to fitted adapters, by adapter id. The host keeps the adapters themselves.
typedef struct OutfoldAdapterStore {
  uint64_t id;
} OutfoldAdapterStore;

// The answer to one task. Start from zeroes, and set `lineage` and what the action asks for.
typedef struct OutfoldResult {
  struct OutfoldLineage lineage;
  // Refuses or fails this task alone, with a `message` that may be NULL.
  OutfoldStatus status;
  const char *message;
  // 0, or the host's id of fitted state, or of features that stay with it.
  uint64_t handle;
  // Absent while its `version` is 0.
  struct OutfoldMatrixView values;
  // Or else the values as Arrow: an array of numbers, or a struct array of them. Both are moved.
  struct ArrowArray array;
  struct ArrowSchema schema;
  // NULL if the values are in the order of the input, or else the number of each of their rows.
  const uint64_t *rows;
  size_t rows_len;
  // NULL, or the format of saved state: "json", "safetensors", "onnx", "skops" or "raw", or one that can run code
  // when loaded: "joblib", "pickle", "torch" or "tensorflow".
  const char *backend;
  const uint8_t *payload;
  size_t payload_len;
  // NULL, or where the host keeps the saved state itself, with its SHA-256 in hex and its size (0 if unknown).
  const char *uri;
  const char *content_fingerprint;
  uint64_t size_bytes;
  // For the host to find its allocations again in `release_bytes`. outfold never reads it.
  void *owner;
} OutfoldResult;

// Runs a host's operators. Its version also fixes the layout of OutfoldTask and OutfoldResult.
typedef struct OutfoldController {
  // OUTFOLD_CONTROLLER_VERSION.
  uint32_t version;
  size_t size;
  void *user_data;
  void (*destroy)(void *user_data);
  void (*release_text)(void *user_data, char *text);
  // A JSON array of `controller_manifest` documents. It is read during outfold_runtime_new only.
  const char *manifests;
  // Answers one task. `result` comes zeroed. OUTFOLD_REFUSED fails only the candidates that need this task.
  OutfoldStatus (*invoke)(void *user_data, const struct OutfoldTask *task, struct OutfoldResult *result, char **error);
  // Optional. Answers 2 to `max_tasks` tasks of one controller, in order. Its status applies to them all.
  OutfoldStatus (*invoke_batch)(void *user_data,
                                const struct OutfoldTask *tasks,
                                struct OutfoldResult *results,
                                size_t count,
                                char **error);
  // Optional. Frees what a result points to. It is called once for each, whatever the status, after it is copied.
  void (*release_bytes)(void *user_data, struct OutfoldResult *result);
  // Optional. It is called once for each `handle` that a result held, whatever the status.
  void (*release)(void *user_data, uint64_t handle);
} OutfoldController;

// Bytes that a host lends to outfold. They come zeroed, and stay so if the host has none to give.
typedef struct OutfoldHostBytes {
  const uint8_t *data;
  size_t len;
  // For the host's own use in `release_bytes`.
  void *owner;
} OutfoldHostBytes;

// Finds the fitted state that a `host_only` controller keeps outside model files.
typedef struct OutfoldArtifactStore {
  // OUTFOLD_ARTIFACT_STORE_VERSION.
  uint32_t version;
  size_t size;
  void *user_data;
  void (*destroy)(void *user_data);
  void (*release_text)(void *user_data, char *text);
  // Answers an `artifact_ref` document, which comes from an untrusted file, in one of two ways. outfold checks a
  // `payload` against the reference, and the controller loads it. A `handle` other than 0 is state that the store
  // has checked and loaded itself, and that the controller's tasks will name.
  OutfoldStatus (*materialize)(void *user_data,
                               const char *artifact,
                               struct OutfoldHostBytes *payload,
                               uint64_t *handle,
                               char **error);
  // Optional. It is called once for each payload with `data`, whatever the status, after that is copied.
  void (*release_bytes)(void *user_data, struct OutfoldHostBytes *bytes);
  // Optional. It is called once for each handle, whatever the status.
  void (*release)(void *user_data, uint64_t handle);
} OutfoldArtifactStore;

// Keeps the out-of-fold predictions that a stack is refitted on. A `record` is a `cache_record` document, whose
// `cache_id` is the key to file under. A payload is a `predictions` document, and is verified when it comes back.
typedef struct OutfoldPredictionCache {
  // OUTFOLD_PREDICTION_CACHE_VERSION.
  uint32_t version;
  size_t size;
  void *user_data;
  void (*destroy)(void *user_data);
  void (*release_text)(void *user_data, char *text);
  // Optional. A search calls it at its end, for each cache of the winner. The payload lives during the call.
  OutfoldStatus (*store)(void *user_data, const char *record, const uint8_t *payload, size_t payload_len, char **error);
  // Gives what was stored, or leaves `payload` zeroed.
  OutfoldStatus (*load)(void *user_data, const char *record, struct OutfoldHostBytes *payload, char **error);
  // Optional. It is called once for each payload with `data`, whatever the status, after that is copied.
  void (*release_bytes)(void *user_data, struct OutfoldHostBytes *bytes);
} OutfoldPredictionCache;

// How the values of predictions are laid out.
typedef uint32_t OutfoldOrder;

// One borrowed column of an OutfoldMatrixView.
typedef struct OutfoldColumnView {
  const double *values;
  size_t values_len;
  // NULL, or Arrow's bitmap: bit `row % 8` of byte `row / 8` is 0 for a gap.
  const uint8_t *validity;
  // In bytes.
  size_t validity_len;
} OutfoldColumnView;

#define OUTFOLD_OK 0

// The calling program is at fault: a null pointer, a wrong length or version, or a dead handle.
#define OUTFOLD_INVALID_ARGUMENT 1

// The data, pipeline, document or model file was refused.
#define OUTFOLD_REFUSED 2

// Any other failure, such as a full disk or a cancelled run.
#define OUTFOLD_FAILED 3

// A fault in outfold. Release the handles that the call used.
#define OUTFOLD_PANIC 255

#define OUTFOLD_F64 0

#define OUTFOLD_F32 1

// `rows * columns` doubles, row after row.
#define OUTFOLD_ROWS_F64 0

// `rows * columns` floats, row after row.
#define OUTFOLD_ROWS_F32 1

// One OutfoldColumnView for each column.
#define OUTFOLD_COLUMNS_F64 2

// Features, and perhaps targets.
#define OUTFOLD_SOURCE 0

// Targets and other roles, joined to the sources by sample id. There is at most one.
#define OUTFOLD_LABELS 1

// Held-out data for the final model.
#define OUTFOLD_TEST 2

// Nothing happened within the timeout.
#define OUTFOLD_EVENT_PENDING 0

#define OUTFOLD_EVENT_PROGRESS 1

// The run succeeded, and its results are ready.
#define OUTFOLD_EVENT_DONE 2

// The run waits for a call into its host. Only a run with a runtime or a provider's data has these.
#define OUTFOLD_EVENT_REQUEST 3

// Fit on `train`. Answer with a handle, or with a payload and its backend.
#define OUTFOLD_FIT 0

// Fit a model on `train`, and answer with its predictions for `input`. No state is kept.
#define OUTFOLD_FIT_PREDICT 1

// Answer with a row for each row of `input`: new features, predictions, or one flag.
#define OUTFOLD_APPLY 2

// Undo OUTFOLD_APPLY on `input`.
#define OUTFOLD_INVERT 3

// Answer with what each feature adds to the prediction for each row of `input`.
#define OUTFOLD_EXPLAIN 4

// Answer with the state as a payload and its backend, or with its backend and location.
#define OUTFOLD_SAVE 5

// Answer with a handle on the state in the payload, or with nothing to be given the payload each time.
#define OUTFOLD_LOAD 6

// `input` has a row for each unit. Answer with a column for each fold: 1 trains, 2 validates, 0 does neither.
#define OUTFOLD_SPLIT 7

// `input` has predictions as its features, and their truth as its targets. Answer with one number.
#define OUTFOLD_SCORE 8

// `input` has predictions, and `units` says whose. Answer with a row for each unit, and list the units in `rows`.
#define OUTFOLD_AGGREGATE 9

#define OUTFOLD_BY_ROW 0

// The tensor is the transpose: each of its rows is one column of predictions.
#define OUTFOLD_BY_COLUMN 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Releases a handle of any kind, given its `id`. Releasing a run that is still going cancels it.
OutfoldStatus outfold_release(uint64_t id, char **error);

// The number of handles in this process that are not yet released.
size_t outfold_live_handles(void);

// Frees text that outfold returned. NULL is allowed.
void outfold_string_free(char *text);

// Frees the bytes and zeroes the struct, so a second call does nothing. NULL is allowed.
void outfold_bytes_free(struct OutfoldBytes *bytes);

// Frees all that a tensor points to and zeroes the struct, so a second call does nothing. NULL is allowed.
void outfold_tensor_free(struct OutfoldTensor *tensor);

// The OUTFOLD_ABI_VERSION that the library was built with.
uint32_t outfold_abi_version(void);

// The release, such as "0.1.0". The text is static: do not free it.
const char *outfold_version(void);

// Reads a CSV, TSV, Parquet, Arrow IPC or xlsx file, on so many `threads`, or with 0 on one for each core.
OutfoldStatus outfold_table_read(const char *path, size_t threads, struct OutfoldTable *out, char **error);

// Copies a stream of record batches. Its callbacks run on the calling thread, during this call.
OutfoldStatus outfold_table_from_arrow(struct ArrowArrayStream *stream, struct OutfoldTable *out, char **error);

// Copies a matrix. `names` is a JSON array with a name for each column, or NULL for `x_0`, `x_1` and so on.
OutfoldStatus outfold_table_from_matrix(const struct OutfoldMatrixView *view,
                                        const char *names,
                                        struct OutfoldTable *out,
                                        char **error);

// The table as a stream of one record batch.
OutfoldStatus outfold_table_to_arrow(struct OutfoldTable table, struct ArrowArrayStream *out, char **error);

// Writes a stream as CSV, with every digit of its floats and no cell that a spreadsheet would run.
OutfoldStatus outfold_csv_to_bytes(struct ArrowArrayStream *stream, struct OutfoldBytes *out, char **error);

// As outfold_csv_to_bytes, into a file that is replaced whole or not at all.
OutfoldStatus outfold_csv_save(struct ArrowArrayStream *stream, const char *path, char **error);

// Shows the roles, axis, repeats, copies and gaps of data. `roles` is a `data_spec` document, or NULL.
//
// Gives a report: a JSON object with the `document` for programs and its `lines` for people.
OutfoldStatus outfold_inspect(const char *roles,
                              const struct OutfoldInput *inputs,
                              size_t inputs_len,
                              char **out,
                              char **error);

// A report of what a `job` document would run. With a NULL `view`, its document is the whole `plan`.
//
// With "overview" it is a `plan_overview`, which stays small for any search, and with "work" a `plan_work`. With
// "text" or "dot", the lines draw the graph.
OutfoldStatus outfold_plan(struct OutfoldRuntime runtime,
                           const char *job,
                           const struct OutfoldInput *inputs,
                           size_t inputs_len,
                           const char *view,
                           char **out,
                           char **error);

// Starts the search that a `job` document describes, and returns at once. Drive it with outfold_run_next.
OutfoldStatus outfold_run_start(struct OutfoldRuntime runtime,
                                const char *job,
                                const struct OutfoldInput *inputs,
                                size_t inputs_len,
                                struct OutfoldRun *out,
                                char **error);

// Waits for the next event, at most for the timeout. Once the run has failed, each call returns its error.
OutfoldStatus outfold_run_next(struct OutfoldRun run, uint32_t timeout_ms, struct OutfoldEvent *out, char **error);

// Asks a run to stop, from any thread, and returns at once. Unless it has ended, it then fails with `cancelled`.
OutfoldStatus outfold_run_cancel(struct OutfoldRun run, char **error);

// Starts a search and drives it to its end, serving every request on this thread.
OutfoldStatus outfold_run(struct OutfoldRuntime runtime,
                          const char *job,
                          const struct OutfoldInput *inputs,
                          size_t inputs_len,
                          struct OutfoldRun *out,
                          char **error);

// A report of a finished run. Its document is the `summary`, and its lines are the roles that the run used.
//
// For a job with a `shard`, the document is the `shard_result`.
OutfoldStatus outfold_run_summary(struct OutfoldRun run, char **out, char **error);

// A finished run's "leaderboard", "oof" or "test" table, a replay's "result", or one that an explanation lists.
//
// It is a stream of one record batch.
OutfoldStatus outfold_run_table(struct OutfoldRun run, const char *name, struct ArrowArrayStream *out, char **error);

// The refitted winner of a finished run. It may outlive the run.
OutfoldStatus outfold_run_model(struct OutfoldRun run, struct OutfoldModel *out, char **error);

// The report of a finished search: one HTML page in UTF-8, which needs no other file.
OutfoldStatus outfold_run_report(struct OutfoldRun run, struct OutfoldBytes *out, char **error);

// Reads and checks a model file. No code from it runs.
OutfoldStatus outfold_model_load(struct OutfoldRuntime runtime,
                                 const char *path,
                                 struct OutfoldModel *out,
                                 char **error);

// As outfold_model_load, from the bytes of a model file.
OutfoldStatus outfold_model_from_bytes(struct OutfoldRuntime runtime,
                                       const uint8_t *bytes,
                                       size_t bytes_len,
                                       struct OutfoldModel *out,
                                       char **error);

// Writes a model file, which is replaced whole or not at all.
OutfoldStatus outfold_model_save(struct OutfoldModel model, const char *path, char **error);

// The bytes of its model file.
OutfoldStatus outfold_model_to_bytes(struct OutfoldModel model, struct OutfoldBytes *out, char **error);

// A JSON object with the model's `origin`, the `input` that it takes and its `reducer`.
OutfoldStatus outfold_model_describe(struct OutfoldModel model, char **out, char **error);

// Predicts each sample of some sources, matching columns by name and axis value.
//
// `options` is a `predict_options` document, or NULL. Gives a stream of one record batch, and in `notes` a JSON array
// of what the user should be told.
OutfoldStatus outfold_model_predict(struct OutfoldModel model,
                                    const char *options,
                                    const struct OutfoldInput *inputs,
                                    size_t inputs_len,
                                    struct ArrowArrayStream *out,
                                    char **notes,
                                    char **error);

// Predicts each row of a matrix whose columns are in the model's order. `threads` is 0 for one on each core.
//
// Writes to `values`, row after row, a number for each target or a probability for each class. `classes` is NULL, or
// for a classifier takes the index of each row's predicted class. Neither may overlap the view.
OutfoldStatus outfold_model_predict_matrix(struct OutfoldModel model,
                                           const struct OutfoldMatrixView *view,
                                           size_t threads,
                                           double *values,
                                           size_t values_len,
                                           uint32_t *classes,
                                           size_t classes_len,
                                           char **error);

// Starts to explain a model, and returns at once. Drive it with outfold_run_next.
//
// `options` is an `explain_options` document, or NULL. The inputs are none, new data, or the training data with its
// labels. The run's summary is an `explanation`, which lists its tables.
OutfoldStatus outfold_model_explain(struct OutfoldModel model,
                                    const char *options,
                                    const struct OutfoldInput *inputs,
                                    size_t inputs_len,
                                    struct OutfoldRun *out,
                                    char **error);

// The JSON Schema of a contract. With a NULL `name`, a JSON array of every contract's `name` and `context`.
OutfoldStatus outfold_contract_schema(const char *name, char **out, char **error);

// Validates a JSON document, alone or against a JSON `context`, which may be NULL.
//
// Gives the document's fingerprint as a JSON string, or JSON null if its contract has none.
OutfoldStatus outfold_contract_validate(const char *name,
                                        const char *content,
                                        const char *context,
                                        char **out,
                                        char **error);

// Solves a `plan_request`. Gives a JSON object with the `envelope`, the materialization `request` for all of it, and
// the `adapters` for outfold_adapters_fit, which are null if the plan uses any that is not built in.
OutfoldStatus outfold_data_plan(const char *request, char **out, char **error);

// Fuses the blocks of a `fusion` document into `observation_id`, `sample_id` and a column for each feature.
OutfoldStatus outfold_fuse(const char *fusion, struct ArrowArray *array, struct ArrowSchema *schema, char **error);

// Collates `{"feature_block": ...}` or `{"fusion": ...}` under a `collation_policy`, or NULL for the default.
//
// The labels are `feature_set_id`, `representation_id`, `observation_ids`, `sample_ids` and `feature_names`.
OutfoldStatus outfold_collate(const char *features,
                              const char *policy,
                              OutfoldElement element,
                              struct OutfoldTensor *out,
                              char **error);

// Applies a `reduction` to a row of values for each of its observations. The labels are `unit_ids`.
OutfoldStatus outfold_reduce(const char *relations,
                             const char *reduction,
                             const struct OutfoldMatrixView *view,
                             struct OutfoldTensor *out,
                             char **error);

// Checks the files in a run's folder against each other, and writes what an `export_request` document asks for.
//
// It replaces nothing. Gives a JSON object with the `path` that it wrote, the `run_id` and the `bundle_id`.
OutfoldStatus outfold_provenance_export(const char *request, char **out, char **error);

// Builds a provider for an `envelope`. `targets` is a JSON array of `target_table` documents, or NULL.
OutfoldStatus outfold_provider_new(const char *envelope,
                                   const char *targets,
                                   const struct OutfoldBuffer *buffers,
                                   size_t buffers_len,
                                   struct OutfoldProvider *out,
                                   char **error);

// A JSON array with each buffer's manifest, or with each buffer's binding to `data` if that is not 0.
OutfoldStatus outfold_provider_buffers(struct OutfoldProvider provider, uint64_t data, char **out, char **error);

// As outfold_collate, for the features of a view that a `feature_selector` chooses. Each cell is copied once.
OutfoldStatus outfold_provider_collate(struct OutfoldProvider provider,
                                       uint64_t view,
                                       const char *selector,
                                       const char *policy,
                                       OutfoldElement element,
                                       struct OutfoldTensor *out,
                                       char **error);

// An owned function table over a provider. It counts as a live handle, and keeps the provider alive, until `destroy`.
OutfoldStatus outfold_provider_vtable(struct OutfoldProvider provider, struct OutfoldDataProvider *out, char **error);

// Fits an `adapter_plan`. Pass training rows only, or held-out rows leak into what is learned.
OutfoldStatus outfold_adapters_fit(const char *plan,
                                   const struct OutfoldSourceView *sources,
                                   size_t sources_len,
                                   struct OutfoldAdapters *out,
                                   char **error);

// Adapts the sources, and puts them side by side in the order given. The labels are their `widths`.
OutfoldStatus outfold_adapters_apply(struct OutfoldAdapters adapters,
                                     const struct OutfoldSourceView *sources,
                                     size_t sources_len,
                                     struct OutfoldTensor *out,
                                     char **error);

// A JSON object with the `plan`, its portable `manifest`, and the text of the `payloads` by URI.
OutfoldStatus outfold_adapters_save(struct OutfoldAdapters adapters, char **out, char **error);

// The reverse of outfold_adapters_save. Each payload is checked against the manifest.
OutfoldStatus outfold_adapters_load(const char *saved, struct OutfoldAdapters *out, char **error);

// An empty store.
OutfoldStatus outfold_adapter_store_new(struct OutfoldAdapterStore *out, char **error);

// Adds a `fitted_adapter_ref`, and gives its number in this store.
OutfoldStatus outfold_adapter_store_register(struct OutfoldAdapterStore store,
                                             const char *reference,
                                             uint64_t *out,
                                             char **error);

// The number of a registered adapter, if it was fitted with the given parameters.
OutfoldStatus outfold_adapter_store_materialize(struct OutfoldAdapterStore store,
                                                const char *adapter_id,
                                                const char *params_fingerprint,
                                                uint64_t *out,
                                                char **error);

// Removes one adapter from the store.
OutfoldStatus outfold_adapter_store_release(struct OutfoldAdapterStore store, const char *adapter_id, char **error);

// Stands for all the sources and targets of a host's provider, as a `provided_data` document describes them.
//
// Give it to a run, a plan or a prediction as the only input. Nothing is read before then. `target_arrow` and
// `feature_arrow` may be NULL if those calls have no need of them.
OutfoldStatus outfold_table_from_provider(const struct OutfoldDataProvider *provider,
                                          const char *description,
                                          struct OutfoldTable *out,
                                          char **error);

// Makes the call through the host's function tables, on this thread. How that went shows in outfold_run_next.
OutfoldStatus outfold_request_serve(struct OutfoldRequest request, char **error);

// Answers a request's tasks, in their order, without a call of `invoke`. Other requests may be open meanwhile.
//
// The results are copied and their Arrow structs moved, so `release_bytes` is not called.
OutfoldStatus outfold_request_complete(struct OutfoldRequest request,
                                       struct OutfoldResult *results,
                                       size_t results_len,
                                       char **error);

// Answers all of a request's tasks as a callback would that returned this status and message, which may be NULL.
OutfoldStatus outfold_request_fail(struct OutfoldRequest request,
                                   OutfoldStatus status,
                                   const char *message,
                                   char **error);

// Adds a host's controllers to the built-in operators. `options` is a JSON object, or NULL.
//
// Its `adapters` lists programs, each an `adapter_spec`. They describe themselves before this returns.
// With `"allow_code": true`, models may be saved and loaded in formats that can run code, such as pickle.
//
// Either store may be NULL. Runs and models keep their runtime alive, so its handle may be released first.
OutfoldStatus outfold_runtime_new(const struct OutfoldController *const *controllers,
                                  size_t controllers_len,
                                  const struct OutfoldArtifactStore *artifact_store,
                                  const struct OutfoldPredictionCache *prediction_cache,
                                  const char *options,
                                  struct OutfoldRuntime *out,
                                  char **error);

// All of a task but its numbers, as a `node_task` document.
OutfoldStatus outfold_task_json(const struct OutfoldTask *task, char **out, char **error);

// Starts what a `replay_request` document asks for, and returns at once. Drive it with outfold_run_next.
//
// Its summary is a `replay_report`. PREDICT and EXPLAIN give the table "result", and REFIT gives a model.
OutfoldStatus outfold_replay_start(struct OutfoldRuntime runtime,
                                   const char *request,
                                   const struct OutfoldInput *inputs,
                                   size_t inputs_len,
                                   struct OutfoldRun *out,
                                   char **error);

// The `bundle` document: the manifest of the model's file.
OutfoldStatus outfold_model_bundle(struct OutfoldModel model, char **out, char **error);

// Ranks `scored_candidates` under a `selection_policy`. Gives a JSON array with a `selection_decision` for each group.
OutfoldStatus outfold_select(const char *policy, const char *candidates, char **out, char **error);

// Checks a `predictions` document, alone or as a cache of a `bundle`, which may be NULL. Then exports its blocks.
//
// Fills whichever of `tensor` and `table` is not NULL. The tensor's labels are a `prediction_tensor_metadata`.
OutfoldStatus outfold_predictions_export(const char *predictions,
                                         const char *bundle,
                                         OutfoldOrder order,
                                         struct OutfoldTensor *tensor,
                                         struct ArrowArrayStream *table,
                                         char **error);

// Joins out-of-fold predictions into the features of a stack, and refuses any that could leak.
//
// `predictions` has the columns `producer`, `fold`, `sample` or `observation`, and numbers. `folds` has `sample` and
// `fold`, or is NULL if the `oof_join_request` has a `fold_set`. A NULL `request` is the default one.
// Gives a row for each sample, in the order of the fold set. The labels name the `columns`.
OutfoldStatus outfold_oof_join(const char *request,
                               struct ArrowArrayStream *folds,
                               struct ArrowArrayStream *predictions,
                               struct OutfoldTensor *out,
                               char **error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OUTFOLD_H */
