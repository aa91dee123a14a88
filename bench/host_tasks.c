// Times a search whose host model does no work, so all of the time is outfold's.
//
//   host_tasks MAX_TASKS CANDIDATES
//
// Prints the number of tasks, and the seconds of the fastest of five searches.

#define _POSIX_C_SOURCE 200809L // NOLINT(bugprone-reserved-identifier)

#include <time.h>

#include "../examples/c/check.h"

enum { ROWS = 100, COLUMNS = 17, REPEATS = 5 };

static OutfoldStatus invoke(void *user_data, const OutfoldTask *task, OutfoldResult *result, char **error) {
  static const double zeroes[ROWS];
  (void)error;
  ++*(long *)user_data;
  result->lineage = task->lineage;
  if (task->action == OUTFOLD_FIT) {
    result->backend = "raw";
    result->payload = (const uint8_t *)zeroes;
    result->payload_len = 1;
  } else if (task->input.partition != NULL) {
    const size_t rows = task->input.count;
    result->values = (OutfoldMatrixView){
        .version = OUTFOLD_MATRIX_VIEW_VERSION, .rows = rows, .columns = 1, .values = zeroes, .values_len = rows};
  }
  return OUTFOLD_OK;
}

static OutfoldStatus invoke_batch(void *user_data, const OutfoldTask *tasks, OutfoldResult *results, size_t count,
                                  char **error) {
  for (size_t at = 0; at < count; at++) {
    invoke(user_data, &tasks[at], &results[at], error);
  }
  return OUTFOLD_OK;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static OutfoldTable made_up_table(void) {
  static double cells[ROWS * COLUMNS];
  for (int at = 0; at < ROWS * COLUMNS; at++) {
    cells[at] = (at * at % 1009) / 1009.0 + at * 1e-6;
  }
  const OutfoldMatrixView view = {.version = OUTFOLD_MATRIX_VIEW_VERSION,
                                  .rows = ROWS,
                                  .columns = COLUMNS,
                                  .values = cells,
                                  .values_len = sizeof cells / sizeof *cells};
  const char *names = "[\"y\", \"1\", \"2\", \"3\", \"4\", \"5\", \"6\", \"7\", \"8\", \"9\", \"10\", \"11\", \"12\","
                      " \"13\", \"14\", \"15\", \"16\"]";
  OutfoldTable table;
  CHECK(outfold_table_from_matrix, &view, names, &table);
  return table;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: host_tasks MAX_TASKS CANDIDATES\n");
    return 2;
  }
  char manifests[512];
  snprintf(manifests, sizeof manifests,
           "[{\"schema_version\": 1, \"controller_id\": \"idle\", \"controller_version\": \"1\", \"max_tasks\": %s,"
           " \"operator_kind\": \"regressor\", \"supported_phases\": [\"FIT_CV\", \"REFIT\", \"PREDICT\"],"
           " \"capabilities\": [\"emits_predictions\", \"emits_artifacts\"]}]",
           argv[1]);
  char job[512];
  snprintf(job, sizeof job,
           "{\"data\": {\"target\": \"y\"}, \"nested\": false, \"pipeline\": {\"text\": \"[{split: {class: KFold,"
           " params: {n_splits: 10}}}, {model: {class: Idle, params: {k: {_range_: [1, %s]}}}}]\"}}",
           argv[2]);
  long tasks = 0;
  const OutfoldController controller = {.version = OUTFOLD_CONTROLLER_VERSION,
                                        .size = sizeof controller,
                                        .user_data = &tasks,
                                        .manifests = manifests,
                                        .invoke = invoke,
                                        .invoke_batch = invoke_batch};
  const OutfoldController *controllers[] = {&controller};
  OutfoldRuntime runtime;
  CHECK(outfold_runtime_new, controllers, 1, NULL, NULL, NULL, &runtime);
  const OutfoldInput input = {.role = OUTFOLD_SOURCE, .table = made_up_table()};

  double least = 1e9;
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    const double started = seconds();
    OutfoldRun run;
    CHECK(outfold_run, runtime, job, &input, 1, &run);
    const double taken = seconds() - started;
    least = taken < least ? taken : least;
    CHECK(outfold_release, run.id);
  }
  printf("%ld %f\n", tasks / REPEATS, least);
  CHECK(outfold_release, input.table.id);
  CHECK(outfold_release, runtime.id);
  return 0;
}
