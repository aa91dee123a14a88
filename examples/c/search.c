// Runs a search for `fat`, saves the winner, loads it again and prints its predictions as CSV.
//
//   search examples/tecator/tecator.csv fat.outfold

#include <inttypes.h>

#include "check.h"

static const char JOB[] = "{\"data\": {\"target\": \"fat\"}, \"pipeline\": {\"text\": \"["
                          "{_or_: [null, SNV]},"
                          "{model: {class: PLSRegression, params: {n_components: {_range_: [1, 10]}}}}"
                          "]\"}}";

// No host operators.
static const OutfoldRuntime BUILT_IN = {0};

static void train(const OutfoldInput *input, const char *model_path) {
  OutfoldRun run;
  CHECK(outfold_run_start, BUILT_IN, JOB, input, 1, &run);
  OutfoldEvent event;
  do {
    CHECK(outfold_run_next, run, 1000, &event);
    if (event.kind == OUTFOLD_EVENT_PROGRESS) {
      fprintf(stderr, "%s %" PRIu64 "/%" PRIu64 "\n", event.phase, event.done, event.total);
    }
  } while (event.kind != OUTFOLD_EVENT_DONE);

  char *summary;
  CHECK(outfold_run_summary, run, &summary);
  fprintf(stderr, "%s\n", summary);
  outfold_string_free(summary);

  OutfoldModel model;
  CHECK(outfold_run_model, run, &model);
  CHECK(outfold_model_save, model, model_path);
  CHECK(outfold_release, model.id);
  CHECK(outfold_release, run.id);
}

static void predict(const OutfoldInput *input, const char *model_path) {
  OutfoldModel model;
  CHECK(outfold_model_load, BUILT_IN, model_path, &model);
  struct ArrowArrayStream predictions;
  char *notes;
  CHECK(outfold_model_predict, model, NULL, input, 1, &predictions, &notes);
  fprintf(stderr, "notes: %s\n", notes);
  outfold_string_free(notes);
  CHECK(outfold_release, model.id);

  OutfoldBytes csv;
  CHECK(outfold_csv_to_bytes, &predictions, &csv); // This releases the stream.
  fwrite(csv.data, 1, csv.len, stdout);
  outfold_bytes_free(&csv);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: search DATA MODEL\n");
    return 2;
  }
  if (outfold_abi_version() != OUTFOLD_ABI_VERSION) {
    fprintf(stderr, "outfold %s does not match this header\n", outfold_version());
    return 1;
  }
  OutfoldInput input = {.role = OUTFOLD_SOURCE};
  CHECK(outfold_table_read, argv[1], 0, &input.table);
  train(&input, argv[2]);
  predict(&input, argv[2]);
  CHECK(outfold_release, input.table.id);
  return outfold_live_handles() == 0 ? 0 : 1;
}
