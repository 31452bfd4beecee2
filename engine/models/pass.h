/* The inside of a pass, and the ways to run one. */
#ifndef CLR_MODELS_PASS_H
#define CLR_MODELS_PASS_H

#include "devices/choice.h"
#include "models/network.h"

typedef enum {
    CLR_TRAINING,   /* recorded, with dropout and the batch's statistics */
    CLR_TUNING,     /* the same with the stored statistics */
    CLR_PROBING,    /* recorded, and otherwise as in evaluation */
    CLR_EVALUATION, /* not recorded, with no dropout and the stored statistics */
} clr_mode;

/* What a pass does at sites, as flags. A block has those of its sites. */
enum {
    CLR_HOOKED = 1,
    CLR_HOOKED_ONCE = 2, /* and the hook may not be called a second time */
    CLR_KEPT = 4,
};

typedef struct {
    unsigned char *sites, *blocks;
} clr_site_flags;

typedef struct clr_memo {
    const char *name;
    clr_tensor *value;
    const struct clr_memo *next;
} clr_memo;

typedef struct clr_describer clr_describer;

struct clr_pass {
    const clr_network *network;
    clr_engine *engine;
    clr_tensor *weights, *backbone_weights;
    clr_tensor *statistics; /* the flat weights whose stored statistics serve */
    clr_mode mode;
    bool is_recorded, is_replay;
    int examples;

    /* Its caller's part. `flags.sites` is NULL if it asks for no site. */
    clr_site_flags flags;
    clr_tensor *(*hook)(clr_pass *pass, const clr_site *site, clr_tensor *x);
    void (*pause)(const clr_pass *pass); /* between the pieces of an evaluation; may be NULL, and may fail */
    void *owner;
    const struct clr_batch *batch;
    const clr_image_box
        *boxes;        /* or NULL: the part of each example that goes straight to the prepared size */
    clr_tensor **kept; /* [sites] */
    clr_tensor *features, *logits;
    const clr_memo *block_memos, *lasting_memos;
    bool memos_last; /* those made now, although a block is running */

    /* Within a call of the model's function. */
    int first_block, end_block, next_block;
    int next_call, end_call; /* equal where no layer may be asked for */
    bool in_blocks, trains;
    clr_describer *describer; /* only while the structure is being learnt */
};

/* Whether a recorded row takes its gradient by other slices than these, as a strategy's own parameters do. */
bool clr_has_other_layout(const clr_layout *layout, const clr_tensor *row);
/* `weights`, which may be any copy or be derived by ops, with that layout. */
clr_tensor *clr_laid_out(const clr_layout *layout, clr_tensor *weights, clr_mode mode);
/* In scratch memory. */
clr_pass *clr_pass_new(const clr_network *network, clr_tensor *weights, clr_mode mode, int examples);
/* Adds `flag` to the sites and to their blocks. */
void clr_flag_sites(const clr_structure *structure, clr_site_flags flags, clr_sites sites, int flag);

/* A body is the backbone, always as in evaluation, and then the trained stages. The first gives a row for
 * each example. */
clr_tensor *clr_run_backbone(clr_pass *pass, clr_tensor *inputs);
clr_tensor *clr_run_trained_stages(clr_pass *pass, clr_tensor *x);
/* Whether the pass asks for a site of the backbone, or for the inputs. */
bool clr_enters_backbone(const clr_pass *pass);
/* Row i goes through the head heads[i], a host array; or all through heads[0] if they `share` it. */
clr_tensor *clr_run_heads(clr_pass *pass, clr_tensor *features, const int *heads, bool share);

/* Evaluation takes as many examples at a time as give their largest activation this many values: few enough
 * for a CPU's cache, or enough to fill a GPU. Bits depend on it there, so no cap on memory may change it. */
enum { CLR_EVALUATED_VALUES = 1 << 22, CLR_EVALUATED_VALUES_ON_GPU = 1 << 26 };
int clr_evaluated_values(const clr_engine *engine);
/* At most `wanted` examples, and few enough for the backbone's outputs to be evaluated together. */
int clr_evaluated_rows(const clr_engine *engine, const clr_network *network, int wanted);

/* Between this folder's files. */

/* These run the blocks from `first` to before `end`. This one keeps every activation. */
clr_tensor *clr_run_blocks(clr_pass *pass, int first, int end, clr_tensor *x);
/* Keeps none, and takes a few examples at a time. Nothing may be tracked. */
clr_tensor *clr_evaluate_blocks(clr_pass *pass, int first, int end, clr_tensor *x);
/* Keeps each block's output, and computes the rest again in the backward pass. */
clr_tensor *clr_recompute_blocks(clr_pass *pass, int first, int end, clr_tensor *x);

/* The flags of those blocks together. */
int clr_block_flags(const clr_pass *pass, int first, int end);
/* A view of `x` with rows of that shape, or `x` itself if it has them. */
clr_tensor *clr_with_rows_of(clr_tensor *x, clr_shape row);
/* The model's next request, which must be of that kind. `function` is the public one that asks. */
const clr_request *clr_next_request(clr_pass *pass, clr_request_kind kind, const char *function);

static inline bool clr_is_asked_for(const clr_pass *pass, const clr_site *site)
{
    return pass->flags.sites && site && pass->flags.sites[site->index];
}

clr_tensor *clr_serve_site(clr_pass *pass, const clr_site *site, clr_tensor *x);

/* What goes on from a site. */
static inline clr_tensor *clr_visit(clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    return clr_is_asked_for(pass, site) ? clr_serve_site(pass, site, x) : x;
}

/* The network's own first block, if network->preparation has anything to do. */
clr_tensor *clr_prepare_inputs(clr_pass *pass, clr_tensor *x);

#endif
