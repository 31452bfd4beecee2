/* An experiment file and the command line's overrides, as methods and seeds. */
#ifndef CLR_CONFIG_EXPERIMENT_H
#define CLR_CONFIG_EXPERIMENT_H

#include "config/sweep.h"
#include "modules/modules.h"

enum { CLR_MOST_SEEDS = 10000, CLR_MOST_RUNS = 100000 };

/* A method at one point of its grid. */
typedef struct {
    const char *label, *title; /* the second names the grid's values too */
    int position;              /* of the method in the file */
    const clr_combination *candidates;
    int candidate_count;
    int trial_seeds;      /* 0 unless it is tuned */
    bool leaves_protocol; /* overrides change the settings that its published figure is for */
} clr_method;

typedef struct {
    const char *name;
    clr_store *store; /* has the methods' settings, and takes their runs */
    clr_method *methods;
    int method_count;
    int *seeds;
    int seed_count;
    bool is_whole; /* no method of the file is left out */
    clr_names warnings;
} clr_experiment;

/* `overrides` are KEY=VALUE texts. `only` is a comma-separated list of method labels, or NULL. The
 * modules that the file names are added to `modules`. `access` is as in clr_resolve_run. */
clr_experiment clr_experiment_load(clr_context *context, clr_modules *modules, const char *path,
                                   clr_names overrides, const char *only, const clr_data_access *access);
/* The same with the text of `copy`. The name, relative paths and messages still go by `path`. */
clr_experiment clr_experiment_load_copy(clr_context *context, clr_modules *modules, const char *copy,
                                        const char *path, clr_names overrides, const char *only,
                                        const clr_data_access *access);
/* One run's resolved settings. `yaml` is the inside of a flow mapping. */
const clr_value *clr_settings_with(clr_context *context, const clr_registry *registry, const char *yaml,
                                   clr_names overrides);

#endif
