/* What the backbone makes of each example, computed once.
 *
 * The cache is a sparse file with a checksum after each row, which runs share if it has a folder. Examples
 * are always computed in the same groups, so a row's bits do not depend on what was cached before. A pass in
 * which a strategy asks for one of the backbone's sites does not use it. */
#ifndef CLR_LEARNER_FEATURE_CACHE_H
#define CLR_LEARNER_FEATURE_CACHE_H

#include "batches/feed.h"
#include "models/pass.h"

typedef struct clr_feature_cache clr_feature_cache;

/* When it is full. 0 means no cache: there is no backbone, or its outputs would be too large. */
double clr_feature_cache_bytes(const clr_stream *stream, const clr_network *network);
/* NULL if there is none. It starts in memory. */
clr_feature_cache *clr_feature_cache_new(clr_feed *feed, const clr_network *network);
/* Moves it to a file in `folder`, if that can be opened. `build` tells programs apart whose bits may differ.
 */
void clr_share_feature_cache(clr_feature_cache *cache, const char *folder, const char *build);
clr_tensor *clr_cached_features(clr_feature_cache *cache, const clr_batch *batch);

#endif
