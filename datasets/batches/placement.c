#include "batches/placement.h"

/* `former` is an earlier copy of as many bytes, or NULL. */
static const void *place(clr_device *device, const void *former, const void *host, size_t bytes)
{
    if (!host)
        return NULL;
    if (!former || !device->remote)
        return device->share(device, host, bytes);
    device->upload(device, (void *)former, host, bytes);
    return former;
}

void clr_place_scaling(clr_placement *placed, clr_device *device, const clr_scaling *scaling)
{
    clr_gather_args *gather = &placed->gather;
    size_t features = (size_t)scaling->values->features;
    gather->uniform = scaling->uniform;
    gather->scale = place(device, gather->scale, scaling->scale, features * sizeof(float));
    gather->shift = place(device, gather->shift, scaling->shift, features * sizeof(float));
    gather->guards = place(device, gather->guards, scaling->guards, features * sizeof *scaling->guards);
}

void clr_place_maps(clr_placement *placed, clr_device *device, const clr_stream *stream)
{
    placed->gather.maps =
        place(device, NULL, stream->maps,
              (size_t)stream->task_count * (size_t)stream->data->features * sizeof *stream->maps);
}

void clr_place_examples(clr_placement *placed, clr_device *device, const clr_dataset *data)
{
    if (clr_is_one_block(data))
        device->cache(device, clr_example_at(data, 0), (size_t)data->count * clr_example_bytes(data),
                      &placed->examples);
}
