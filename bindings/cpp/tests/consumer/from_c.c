#include <outfold.h>

size_t handles_seen_from_c(void) { return outfold_live_handles(); }
