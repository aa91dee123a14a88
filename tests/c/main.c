// Trains, saves and replays through all four function tables, in the current folder.
//
//   host train | held | replay | refit    Prints the predictions of that job.
//   host imports                          Offers tables that are wrong, old and new.
//   host sweep STRIDE                     Plants each fault at each callback of each job, or every STRIDE-th such pair.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define SEARCH(steps)                                                                                                  \
  "{\"threads\": 2, \"nested\": false, \"pipeline\": {\"text\": \"[{split: {class: KFold, params: {n_splits: 3}}},"    \
  " Centre, " steps "]\"}}"
#define REPLAY(phase) "{\"threads\": 2, \"bundle\": \"stack.outfold\", \"phase\": \"" phase "\"}"

typedef struct {
  const char *name, *document, *model_file;
  bool is_replay, gives_model;
} Job;

static const Job JOBS[] = {
    {"train", SEARCH("{branch: [[{model: Slopes}], [{model: Ridge}]]}, {merge: predictions}, {model: Ridge}"),
     "stack.outfold", false, true},
    {"held", SEARCH("{model: {class: Slopes, params: {shrink: {_or_: [0, 1, 2]}}}}"), "held.outfold", false, true},
    {"replay", REPLAY("PREDICT"), NULL, true, false},
    {"refit", REPLAY("REFIT"), NULL, true, true},
};
static const Job *const END = JOBS + sizeof JOBS / sizeof *JOBS;

static bool prints;
// The descriptor of the call that failed.
static char *failure;

#define TRY(function, ...) (failure == NULL && (function)(__VA_ARGS__, &failure) == OUTFOLD_OK)

static void release(uint64_t id) { REQUIRE(id == 0 || outfold_release(id, NULL) == OUTFOLD_OK); }

// Answers as a host with its own workers would, without a call of `invoke`.
static void complete(const OutfoldEvent *event) {
  static Party party = CONTROLLER;
  OutfoldResult results[2] = {0};
  char *messages[2] = {0};
  REQUIRE(event->tasks_len <= 2);
  for (size_t at = 0; at < event->tasks_len; at++) {
    results[at].status = answer(&party, &event->tasks[at], &results[at], &messages[at]);
    results[at].message = messages[at];
  }
  // The request may hold the last use of the controller, but a borrowed one is never destroyed.
  REQUIRE(outfold_request_complete(event->request, results, event->tasks_len, NULL) == OUTFOLD_OK);
  for (size_t at = 0; at < event->tasks_len; at++) {
    free_result(&party, &results[at]);
    if (messages[at] != NULL) {
      release_text(&party, messages[at]);
    }
  }
}

// Whether the run succeeded. An abandoned one is released while a request is still open.
static bool drive(OutfoldRun *run) {
  OutfoldEvent event = {0};
  ledger.run = *run;
  while (run->id != 0 && event.kind != OUTFOLD_EVENT_DONE && TRY(outfold_run_next, *run, 1000, &event)) {
    if (event.kind != OUTFOLD_EVENT_REQUEST) {
      continue;
    }
    if (ledger.fault == ABANDON && ledger.struck != NULL) {
      release(run->id);
      run->id = 0;
    }
    if (event.tasks_len > 0 && !ledger.owned) {
      complete(&event);
    } else {
      REQUIRE(outfold_request_serve(event.request, NULL) == OUTFOLD_OK);
    }
  }
  ledger.run.id = 0;
  return event.kind == OUTFOLD_EVENT_DONE;
}

static void print_predictions(struct ArrowArrayStream *stream) {
  struct ArrowArray batch;
  REQUIRE(stream->get_next(stream, &batch) == 0 && batch.length == SAMPLES);
  const int32_t *starts = batch.children[0]->buffers[1];
  const char *ids = batch.children[0]->buffers[2];
  const double *values = batch.children[1]->buffers[1];
  for (int row = 0; prints && row < SAMPLES; row++) {
    printf("%.*s %.17g\n", starts[row + 1] - starts[row], ids + starts[row], values[row]);
  }
  batch.release(&batch);
  stream->release(stream);
}

// Handles are released as early as they may be, so the run and the model must keep the host's tables alive.
static void run_job(const Job *job) {
  const OutfoldController controller = controller_table();
  const OutfoldController *controllers[] = {&controller};
  const OutfoldArtifactStore store = store_table();
  const OutfoldPredictionCache cache = cache_table();
  const OutfoldDataProvider provider = provider_table();
  OutfoldRuntime runtime = {0};
  OutfoldInput input = {.role = OUTFOLD_SOURCE};
  OutfoldRun run = {0};
  REQUIRE(TRY(outfold_runtime_new, controllers, 1, &store, &cache, NULL, &runtime));
  REQUIRE(TRY(outfold_table_from_provider, &provider, provider_description(), &input.table));
  REQUIRE(TRY(job->is_replay ? outfold_replay_start : outfold_run_start, runtime, job->document, &input, 1, &run));
  release(runtime.id);

  OutfoldModel model = {0};
  struct ArrowArrayStream stream;
  const bool done = drive(&run);
  if (done && job->gives_model) {
    REQUIRE(TRY(outfold_run_model, run, &model));
  } else if (done && TRY(outfold_run_table, run, "result", &stream)) {
    print_predictions(&stream);
  }
  release(run.id);
  char *notes = NULL;
  if (model.id != 0 && (job->model_file == NULL || TRY(outfold_model_save, model, job->model_file)) &&
      TRY(outfold_model_predict, model, "{\"threads\": 2}", &input, 1, &stream, &notes)) {
    print_predictions(&stream);
  }
  outfold_string_free(notes);
  release(input.table.id);
  release(model.id);
}

static void expect_failure(const char *words) {
  if (failure != NULL && (words == NULL || strstr(failure, words) == NULL)) {
    fprintf(stderr, "%s\n", failure);
  }
  REQUIRE(words == NULL ? failure == NULL : failure != NULL && strstr(failure, words) != NULL);
  outfold_string_free(failure);
  failure = NULL;
}

static void run_cleanly(const Job *job, bool owned) {
  open_books((Ledger){.owned = owned});
  run_job(job);
  expect_failure(NULL);
  close_books();
  // The features are fetched once for each reading of the data, unless only the host's operators read them.
  REQUIRE(ledger.feature_exports == (job == &JOBS[1] ? 0 : 1 + job->gives_model));
  REQUIRE(job != &JOBS[1] || !owned || ledger.batches > 0);
}

static void run_with_fault(const Job *job, Ledger settings) {
  const Fault fault = settings.fault;
  open_books(settings);
  run_job(job);
  REQUIRE(ledger.struck != NULL);
  const char *const causes[] = {"the planted fault", "the planted fault", "unknown_host_status", "cancelled", NULL};
  // A refusal may cost only a candidate, and a cancellation may come after the run.
  const bool may_pass = fault == REFUSE || (fault == CANCEL && !ledger.cancelled);
  expect_failure(may_pass && failure == NULL ? NULL : causes[fault]);
  close_books();
  printf("%s %d %s\n", job->name, (int)fault, ledger.struck);
}

static void sweep(long stride) {
  for (const Job *job = JOBS; job < END; job++) {
    for (int owned = 0; owned < 2; owned++) {
      run_cleanly(job, owned);
      // Borrowed tables meet one fault at each callback, and owned ones meet all.
      const long callbacks = ledger.callbacks;
      const long faults = owned ? FAULTS : 1;
      for (long trial = 0; trial < callbacks * faults; trial += stride) {
        run_with_fault(job, (Ledger){.owned = owned, .fault = trial % FAULTS, .fault_at = 1 + trial / faults});
      }
    }
    // A refusal may have saved another model.
    if (job == JOBS) {
      run_cleanly(job, true);
    }
  }
}

static void offer(const char *options, OutfoldController first, const char *refusal) {
  const OutfoldController second = controller_table();
  const OutfoldController *controllers[] = {&first, &second};
  const OutfoldArtifactStore store = store_table();
  const OutfoldPredictionCache cache = cache_table();
  OutfoldRuntime runtime = {0};
  outfold_runtime_new(controllers, 2, &store, &cache, options, &runtime, &failure);
  expect_failure(refusal);
  release(runtime.id);
  close_books();
}

static OutfoldController idle_controller(void) {
  OutfoldController table = controller_table();
  table.manifests = "[]";
  return table;
}

static void check_imports(void) {
  open_books((Ledger){.owned = true});
  offer(NULL, controller_table(), "duplicate_controller");
  offer("{\"colour\": 1}", idle_controller(), "unknown_field");
  OutfoldController table = idle_controller();
  table.version = 99;
  offer(NULL, table, "version 99");
  table = idle_controller();
  table.size = offsetof(OutfoldController, invoke);
  offer(NULL, table, "has no `invoke`");
  table = idle_controller();
  table.size = offsetof(OutfoldController, invoke_batch);
  offer(NULL, table, NULL);

  struct {
    OutfoldDataProvider known;
    void (*added_later)(void);
  } newer = {provider_table(), abort};
  newer.known.size = sizeof newer;
  OutfoldTable data;
  outfold_table_from_provider(&newer.known, "{}", &data, &failure);
  expect_failure("missing field `schema`");
  close_books();
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "sweep") == 0) {
    sweep(strtol(argv[2], NULL, 10));
    return 0;
  }
  if (argc == 2 && strcmp(argv[1], "imports") == 0) {
    check_imports();
    return 0;
  }
  for (const Job *job = JOBS; argc == 2 && job < END; job++) {
    if (strcmp(argv[1], job->name) == 0) {
      run_cleanly(job, false);
      prints = true;
      run_cleanly(job, true);
      return 0;
    }
  }
  fprintf(stderr, "usage: host train | held | replay | refit | imports | sweep STRIDE\n");
  return 2;
}
