/* Random crops, mirrors and zooms of a batch's images. */
#include "autograd/images.h"
#include "base/random.h"
#include "batches/feed.h"

CLR_TABLE(clr_augment_options, clr_augment_settings, CLR_AUGMENT_FIELDS);

const struct clr_augment_settings *clr_augmentation_for(clr_context *context, const clr_value *settings,
                                                        const clr_dataset *data)
{
    const struct clr_augment_settings *augment = clr_bind(context, clr_augment_options, settings);
    if (!augment->crop && !augment->flip && augment->zoom == 0)
        return NULL;
    if (!data->channels)
        CLR_REJECT(context, settings, "needs images, and the examples of %s are vectors", data->name);
    if (augment->crop >= CLR_MIN(data->height, data->width))
        CLR_REJECT(context, clr_value_get(settings, "crop"),
                   "is the padding on each side, such as 4, and must be less than the images' %d x %d",
                   data->height, data->width);
    return augment;
}

static const clr_batch *in_view(const clr_batch *batch, int view)
{
    clr_batch *viewed = CLR_HOST_SCRATCH(batch->feed->engine, clr_batch, 1);
    int32_t *views = CLR_HOST_SCRATCH(batch->feed->engine, int32_t, batch->rows);
    for (int i = 0; i < batch->rows; i++)
        views[i] = view;
    *viewed = *batch;
    viewed->views = views;
    return viewed;
}

const clr_batch *clr_batch_view(const clr_batch *batch, int number)
{
    CLR_REQUIRE_GIVEN(batch);
    if (number < 0)
        clr_fail(batch->feed->engine->context, CLR_FAILED,
                 "clr_batch_view: there is no view %d; they count from 0, and clr_batch_plain gives plain "
                 "examples",
                 number);
    return in_view(batch, number);
}

const clr_batch *clr_batch_plain(const clr_batch *batch)
{
    CLR_REQUIRE_GIVEN(batch);
    return in_view(batch, CLR_PLAIN_VIEW);
}

/* The number of the row's view, or CLR_PLAIN_VIEW. */
static int view_of(const clr_batch *batch, int row)
{
    int view = batch->views ? batch->views[row] : CLR_USUAL_VIEW;
    return view != CLR_USUAL_VIEW ? view : batch->feed->augment ? 0 : CLR_PLAIN_VIEW;
}

bool clr_is_augmented(const clr_batch *batch)
{
    for (int i = 0; batch->feed->view_augment && i < batch->rows; i++)
        if (view_of(batch, i) != CLR_PLAIN_VIEW)
            return true;
    return false;
}

/* Keyed by the step, the example and the view, so that a teacher sees what its student does. */
static clr_frame draw_frame(const clr_feed *feed, clr_example example, int view)
{
    _Static_assert(CLR_MOST_EXAMPLES <= 1 << 27, "an example's index takes 27 bits");
    const struct clr_augment_settings *augment = feed->view_augment;
    const clr_dataset *data = feed->stream->data;
    clr_random random = clr_random_stream(feed->engine->seed, "augmentation",
                                          (uint64_t)feed->engine->step << 27 |
                                              (uint64_t)clr_serial_of(feed->stream, example.index));
    random.drawn = (uint64_t)view << 32; /* each view has its own stretch of the stream */
    double side =
        augment->zoom > 0 ? sqrt(augment->zoom + (1 - augment->zoom) * clr_random_uniform(&random)) : 1;
    double corner[2];
    for (int i = 0; i < 2; i++) {
        corner[i] = (1 - side) * (i ? data->width : data->height) * clr_random_uniform(&random);
        corner[i] += (double)(clr_random_below(&random, 2 * augment->crop + 1) - augment->crop);
    }
    bool mirrored = augment->flip && clr_random_below(&random, 2);
    return (clr_frame){(float)corner[0], (float)(corner[1] + (mirrored ? side * data->width : 0)),
                       (float)side, (float)(mirrored ? -side : side)};
}

clr_tensor *clr_augment(const clr_batch *batch, const clr_tensor *inputs)
{
    const clr_feed *feed = batch->feed;
    const clr_dataset *data = feed->stream->data;
    clr_frame *frames = CLR_HOST_SCRATCH(feed->engine, clr_frame, batch->rows);
    for (int i = 0; i < batch->rows; i++) {
        int view = view_of(batch, i);
        frames[i] =
            view == CLR_PLAIN_VIEW ? (clr_frame){0, 0, 1, 1} : draw_frame(feed, batch->examples[i], view);
    }
    int depth = CLR_MAX(data->depth, 1);
    clr_window same = {{{.in = depth, .out = depth},
                        {.in = data->height, .out = data->height},
                        {.in = data->width, .out = data->width}},
                       data->channels,
                       data->channels,
                       1};
    /* A stored zero becomes its channel's shift. */
    return clr_resample(inputs, &same, clr_stage(feed->engine, frames, (size_t)batch->rows * sizeof *frames),
                        feed->placed.gather.shift);
}
