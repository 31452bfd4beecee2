/* What clrun needs to know of Slurm: sbatch's options, and the cluster's limits. */
#ifndef CLR_HOST_SLURM_H
#define CLR_HOST_SLURM_H

#include "options/names.h"

/* A user's options for sbatch, and the variables that stand for them, by the jobs that they are for. */
typedef struct {
    clr_names for_shards, for_merges; /* as typed, without the next three */
    const char *indices, *throttle;   /* the parts of --array around its %; each may be NULL */
    const char *dependency;           /* or NULL */
    clr_names unset_for_merges;       /* variables */
    const char *clusters;             /* or NULL */
} clr_sbatch_options;

clr_sbatch_options clr_read_sbatch_options(clr_context *context, clr_names words);
/* The most tasks in an array that counts from 0. It is Slurm's default if scontrol does not tell. */
int clr_largest_array(clr_context *context, const clr_sbatch_options *options);

#endif
