#include "results/shards.h"

#include "base/files.h"
#include "base/hash.h"

#include <fnmatch.h>
#include <unistd.h>

#define ENDING "-shards"
#define SHARD "shard-*.db"

const char *clr_shards_folder(clr_context *context, const char *database, const char *experiment)
{
    return clr_format(context, "%s" ENDING "/%.8s", database, clr_hash_text((clr_hash){""}, experiment).hex);
}

clr_names clr_shard_databases(clr_context *context, const char *database, const char *experiment)
{
    const char *folder = clr_shards_folder(context, database, experiment);
    clr_names names = {0}, paths = {0};
    if (clr_list_folder(context, folder, &names.items, &names.count) != 0)
        return paths;
    for (int i = 0; i < names.count; i++)
        if (fnmatch(SHARD, names.items[i], 0) == 0)
            clr_names_add(context, &paths, clr_format(context, "%s/%s", folder, names.items[i]));
    return paths;
}

bool clr_is_used_by_jobs(clr_context *context, const char *database)
{
    return fnmatch("*" ENDING "/*/" SHARD, database, 0) == 0 ||
           access(clr_format(context, "%s" ENDING, database), F_OK) == 0;
}
